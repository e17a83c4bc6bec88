package s3store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/node/location/s3store/s3test"
)

func TestPatternsNameWhatTheyWouldOnDisk(t *testing.T) {
	store, dir := needServer(t), t.TempDir()
	objects := map[string]string{}
	for i, name := range []string{
		"a.log", "a.log.1", "a/b.log", "a/_tmp/c.log", "a/.d.log", "a/deep/er/e.txt", "a-b/f.log", "ab/g.log", "_under/h.log", "_under/_i",
		"with space+plus%25/né &<é>.log", "x[1]/y[2].log", "x[1]/y2.log", "x1/y2.log", "q?.txt", "qq.txt", "quiet/_SUCCESS",
		"quiet/_A/side", "a/" + markerStart + "0123456789abcdef-7.open",
	} {
		objects["tree/"+name] = strings.Repeat("x", i)
		must(t, os.MkdirAll(filepath.Dir(dir+"/tree/"+name), 0o777))
		must(t, os.WriteFile(dir+"/tree/"+name, []byte(objects["tree/"+name]), 0o666))
	}
	server.Put(t, objects)
	for _, pattern := range []string{
		"", "a", "a/", "a.log", "a.lo", "a.log.1", "a.log.1/", "a*", "a*/", "*", "*/*", "*.log", "*/*.log", "*/deep", "*/deep/*/e.txt", "*/b.log", "*/none", "a/.d.log", "a/.*",
		"a/_tmp", "_*", "_under/*", "with*/*", "with space+plus%25/né &<é>.log", "x[1]", "x[1]/*", "x[1]/y[2].log", "x*/y[2].log", "x[0-9]", `x\[*`, "q?.txt", "q*.txt", "quiet", "quiet/*", "a[", "none/*",
		"**", "**/", "**/*", "**/*.log", "a/**/*.txt", "**/deep", "**/**/e.txt", "a*/**/.*", "**/none", "none/**", "a.log/**",
	} {
		for _, settings := range []wire.Settings{{}, {ReadHidden: true}} {
			diskSieve, sieve := files.NewSieve(settings), files.NewSieve(settings)
			onDisk, diskErr := files.List(dir+"/tree/"+pattern, diskSieve)
			listed, err := store.List(t.Context(), inBucket("tree/"+pattern), sieve, noPulse)
			var got, want []string
			for _, f := range onDisk {
				want = append(want, fmt.Sprint(strings.TrimPrefix(f.Path, dir), f.Size))
			}
			for _, o := range listed {
				got = append(got, fmt.Sprint(strings.TrimPrefix(o.Path, s3test.Bucket), o.Size))
			}
			if !slices.Equal(got, want) || fmt.Sprint(err) != strings.Replace(fmt.Sprint(diskErr), dir, "s3://"+s3test.Bucket, 1) {
				t.Errorf("%q: got %q and %v, want %q and %v", pattern, got, err, want, diskErr)
			}
			if sieve.Hidden() != diskSieve.Hidden() {
				t.Errorf("%q: %d names are hidden, want %d", pattern, sieve.Hidden(), diskSieve.Hidden())
			}
		}
	}
}

func TestLongListingsSurviveFaults(t *testing.T) {
	direct := needServer(t)
	const count = 1050
	objects := map[string]string{}
	for i := range count {
		objects[fmt.Sprintf("many/%04d", i)] = ""
	}
	server.Put(t, objects)
	secondPage := func(r *http.Request) string {
		if query := r.URL.Query(); query.Has("continuation-token") {
			return "delimiter " + query.Get("delimiter")
		}
		return ""
	}
	store := storeAt(server.Proxy(t, once(t, 2, secondPage, s3test.CutBody, s3test.Apologize, s3test.Fail)), patience)
	for _, pattern := range []string{"many", "many/*"} {
		listed, err := store.List(t.Context(), inBucket(pattern), nil, noPulse)
		if must(t, err); len(listed) != count || len(slices.Compact(listed)) != count {
			t.Errorf("%s: got %d objects, want %d", pattern, len(listed), count)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	if listed, err := direct.List(ctx, inBucket("many"), nil, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled listing gave %d objects and %v", len(listed), err)
	}
}

// stored puts an object, and gives it as a plan would fix it.
func stored(t *testing.T, key, content string) Object {
	t.Helper()
	server.Put(t, map[string]string{key: content})
	listed, err := storeAt(server.URL, patience).List(t.Context(), inBucket(key), nil, noPulse)
	must(t, err)
	return listed[0]
}

// read reads a range as a task does.
func read(t *testing.T, r *Reader, wanted Range) (string, error) {
	t.Helper()
	data := make([]byte, wanted.Length)
	for offset := wanted.Offset; offset < wanted.end(); {
		file, extent, err := r.Open(t.Context(), wanted.Object, offset)
		if err != nil {
			return "", err
		}
		if held := sizeOf(r.ahead) + sizeOf(r.kept); held > aheadBytes+keptBytes {
			t.Fatalf("the reader holds %d bytes", held)
		}
		end := min(wanted.end(), extent.Offset+extent.Length)
		_, err = file.ReadAt(data[offset-wanted.Offset:end-wanted.Offset], extent.At+offset-extent.Offset)
		must(t, err)
		offset = end
	}
	return string(data), nil
}

func wantRange(t *testing.T, r *Reader, wanted Range, content string) {
	t.Helper()
	got, err := read(t, r, wanted)
	if must(t, err); got != content[wanted.Offset:wanted.end()] {
		t.Fatalf("%+v has the wrong bytes", wanted)
	}
}

func TestReadsFetchLittleMoreThanIsWanted(t *testing.T) {
	needServer(t)
	content := randomText(6*windowSize+123, 1)
	object := stored(t, "read/large", content)
	var requests, fetched atomic.Int64
	store := storeAt(server.Proxy(t, func(r *http.Request) s3test.Mishap {
		var first, last int64
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		requests.Add(1)
		fetched.Add(last + 1 - first)
		return s3test.None
	}), patience)
	var samples []Range
	for offset := int64(1); offset < object.Size-8<<10; offset += 1 << 20 {
		samples = append(samples, Range{object, offset, 8 << 10})
	}
	for name, c := range map[string]struct {
		expected, read          []Range
		mostRequests, mostBytes int64
	}{
		"a split":        {[]Range{{object, 100_000, 5 * windowSize}}, []Range{{object, 99_999, 5*windowSize + 1000}}, 7, 5*windowSize + 2*margin + firstDetour},
		"samples":        {samples, samples, int64(len(samples)), int64(len(samples)) * (8<<10 + 2*margin)},
		"samples passed": {samples, samples[len(samples)-2:], aheadWindows + 3, 1 << 20},
		"a long record":  {[]Range{{object, 0, 10}}, []Range{{object, 0, object.Size}}, 13, object.Size},
	} {
		requests.Store(0)
		fetched.Store(0)
		r := store.NewReader(memoryHost{})
		for _, next := range c.expected {
			r.Expect(next)
		}
		for _, wanted := range c.read {
			wantRange(t, r, Range{object, 0, 4}, content) // for a byte order mark
			wantRange(t, r, wanted, content)
		}
		r.Close()
		if requests.Load() > c.mostRequests+1 || fetched.Load() > c.mostBytes+firstDetour {
			t.Errorf("%s took %d requests for %d bytes", name, requests.Load(), fetched.Load())
		}
	}
}

func TestSmallObjectsAreFetchedTogether(t *testing.T) {
	needServer(t)
	var ranges []Range
	for i := range 8 {
		ranges = append(ranges, Range{stored(t, fmt.Sprint("small/", i), fmt.Sprint(i)), 0, 1})
	}
	var asked atomic.Int64
	all, release := context.WithCancel(t.Context())
	r := storeAt(server.Proxy(t, func(*http.Request) s3test.Mishap {
		if asked.Add(1) == int64(len(ranges)) {
			release()
		}
		<-all.Done()
		return s3test.None
	}), patience).NewReader(memoryHost{})
	defer r.Close()
	for _, next := range ranges {
		r.Expect(next)
	}
	for i, wanted := range ranges {
		wantRange(t, r, wanted, fmt.Sprint(i))
	}
	if asked.Load() != int64(len(ranges)) {
		t.Errorf("%d objects took %d requests", len(ranges), asked.Load())
	}
}

func TestReadsResumeAfterFaults(t *testing.T) {
	needServer(t)
	content := randomText(windowSize+100_000, 2)
	whole := Range{stored(t, "resume/a", content), 0, int64(len(content))}
	var starts sync.Map
	window := func(r *http.Request) string {
		start, end, _ := strings.Cut(r.Header.Get("Range"), "-")
		starts.Store(start, true)
		return end
	}
	r := storeAt(server.Proxy(t, once(t, 2, window, s3test.Fail, s3test.CutBody, s3test.Stall, s3test.LoseReply, s3test.StallBody)), hasty).NewReader(memoryHost{})
	defer r.Close()
	r.Expect(whole)
	wantRange(t, r, whole, content)
	if _, resumed := starts.Load(fmt.Sprint("bytes=", windowSize/2)); !resumed {
		t.Error("a reply that was cut was not resumed where it ended")
	}

	cut := storeAt(server.Proxy(t, func(*http.Request) s3test.Mishap { return s3test.CutBody }), patience).NewReader(memoryHost{})
	defer cut.Close()
	_, err := read(t, cut, Range{whole.Object, whole.Size - 4, 4})
	if wantError(t, err, wire.Denied, "keeps being cut"); !isFault(err) {
		t.Errorf("%v is not the node's fault", err)
	}
}

func TestObjectsAreFixedWhenListed(t *testing.T) {
	store := needServer(t)
	for how, change := range map[string]func(key string){
		"replaced": func(key string) { server.Put(t, map[string]string{key: randomText(2*firstDetour, 4)}) },
		"deleted": func(key string) {
			must(t, server.Client.RemoveObject(t.Context(), s3test.Bucket, key, minio.RemoveObjectOptions{}))
		},
	} {
		content := randomText(2*firstDetour, 3)
		object := stored(t, "fixed/"+how, content)
		r := store.NewReader(memoryHost{})
		wantRange(t, r, Range{object, 0, 10}, content)
		change("fixed/" + how)
		_, err := read(t, r, Range{object, object.Size - 10, 10})
		wantError(t, err, wire.Conflict, fmt.Sprintf(`"s3://data/fixed/%s" was replaced or deleted after`, how))
		r.Close()
	}

	// With no ETag to go by, the size still tells.
	object := stored(t, "fixed/grown", "longer")
	r := store.NewReader(memoryHost{})
	defer r.Close()
	_, err := read(t, r, Range{Object{Path: object.Path, Size: 4}, 0, 4})
	wantError(t, err, wire.Conflict, "was replaced")
}
