package node

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCgroupLimit(t *testing.T) {
	for name, c := range map[string]struct {
		groups, file, text string
		want               int64
	}{
		"no limit":              {"0::/a\n", "a/memory.max", "max\n", math.MaxInt64},
		"a container":           {"0::/\n", "memory.max", "1000\n", 1000},
		"a service":             {"0::/a/b\n", "a/b/memory.max", "1000\n", 1000},
		"the slice above it":    {"0::/a/b\n", "a/memory.max", "1000\n", 1000},
		"another service":       {"0::/a/b\n", "a/c/memory.max", "1000\n", math.MaxInt64},
		"a version 1 container": {"5:cpu:/x\n4:memory:/docker/x\n", "memory/memory.limit_in_bytes", "1000\n", 1000},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "sys/fs/cgroup/" + c.file: {Data: []byte(c.text)}}
		if got := cgroupLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
