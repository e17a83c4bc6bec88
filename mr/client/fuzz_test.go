package client

import (
	"testing"

	"mrnode/mr/wire"
)

func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"logs/*.gz", "each:/var//log/..", "shared:/mnt", "mr:a/b", "s3://bucket/a//b", "hdfs://x", "sites=mr:sites", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseInput(text); err != nil && !wire.HasCode(err, wire.Misused) {
			t.Errorf("%q is refused with %v", text, err)
		}
		location, err := ParseLocation(text)
		if err != nil {
			return
		}
		if again, err := ParseLocation(location.String()); err != nil || again != location {
			t.Errorf("%q is %+v, and then %+v, %v", text, location, again, err)
		}
	})
}
