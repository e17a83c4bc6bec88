package s3store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
	"mrnode/node/location/s3store/s3test"
)

// job is a job that writes an output.
type job struct {
	Output
	t        *testing.T
	dir      string
	attempts uint64
	manifest wire.Manifest
	contents []string
}

// stage stages a job and a winning part for each content.
func stage(t *testing.T, store *Store, dir string, id wire.JobID, contents ...string) *job {
	t.Helper()
	j := &job{Output: Output{Store: store, Path: inBucket(dir), Cluster: "c", Job: id}, t: t, dir: dir, contents: contents}
	must(t, j.Stage(t.Context()))
	for i, content := range contents {
		part, err := j.attempt(t.Context(), i, content)
		must(t, err)
		j.manifest.Parts = append(j.manifest.Parts, part)
	}
	return j
}

func (j *job) attempt(ctx context.Context, partition int, content string) (wire.Part, error) {
	j.attempts++
	part := wire.Part{Name: wire.PartName(partition), Size: int64(len(content)), Attempt: wire.AttemptID{Seq: j.attempts}}
	err := j.Upload(ctx, &part, strings.NewReader(content), noPulse)
	return part, err
}

func (j *job) publish() error { return j.Publish(j.t.Context(), j.manifest, nil) }

// by gives the job's output as a node has it that goes through a proxy.
func (j *job) by(choose func(*http.Request) s3test.Mishap) Output {
	o := j.Output
	o.Store = storeAt(server.Proxy(j.t, choose), patience)
	return o
}

func (j *job) visible() []string {
	return slices.DeleteFunc(server.Names(j.t, j.dir), func(name string) bool { return strings.HasPrefix(name, markerStart) })
}

// wantPublished checks that the output is this job's winners and their manifest, and that nothing else is left.
func (j *job) wantPublished() {
	j.t.Helper()
	names := []string{wire.ManifestName}
	for i, content := range j.contents {
		if names = append(names, wire.PartName(i)); server.Get(j.t, j.dir+"/"+wire.PartName(i)) != content {
			j.t.Errorf("part %d is not the winner's", i)
		}
	}
	j.wantOnly(names...)
	var m wire.Manifest
	must(j.t, json.Unmarshal([]byte(server.Get(j.t, j.dir+"/"+wire.ManifestName)), &m))
	if m.Version != wire.ManifestVersion || m.Job != j.Job || len(m.Parts) != len(j.contents) {
		j.t.Errorf("the manifest is %+v", m)
	}
}

func (j *job) wantOnly(names ...string) {
	j.t.Helper()
	if got, uploads := server.Names(j.t, j.dir), server.Uploads(j.t, j.dir); !slices.Equal(got, names) || len(uploads) > 0 {
		j.t.Errorf("got %q and uploads of %q, want only %q", got, uploads, names)
	}
}

func TestOnlyWinnersAppear(t *testing.T) {
	j := stage(t, needServer(t), "winners/né w", 1, randomText(2*minPieceSize+1, 5), "", "small")
	for partition, content := range []string{"", "a loser", "a later loser"} {
		_, err := j.attempt(t.Context(), partition, content)
		must(t, err)
	}
	if visible, uploads := j.visible(), server.Uploads(t, j.dir); len(visible) > 0 || len(uploads) != 4 {
		t.Fatalf("before publishing there are %q and uploads of %q", visible, uploads)
	}
	must(t, j.publish())
	j.wantPublished()

	_, err := j.attempt(t.Context(), 2, "too late")
	wantError(t, err, wire.Conflict, "has lost its marker")
	must(t, errors.Join(j.publish(), j.Discard(t.Context())))
	wantError(t, j.Stage(t.Context()), wire.Conflict, "already exists")
	j.wantPublished()

	// What one job wrote, the next can read.
	listed, err := j.Store.List(t.Context(), j.Path, nil, noPulse)
	must(t, err)
	r := j.Store.NewReader(memoryHost{})
	defer r.Close()
	wantRange(t, r, Range{listed[0], minPieceSize - 10, 20}, j.contents[0])
}

func TestPublishingResumesFromAnyPoint(t *testing.T) {
	store := needServer(t)
	for allowed := int64(0); ; allowed++ {
		j := stage(t, store, fmt.Sprint("resumed/", allowed), 1, "a", "", "c")
		_, err := j.attempt(t.Context(), 0, "a loser")
		must(t, err)
		var writes atomic.Int64
		err = j.by(func(r *http.Request) s3test.Mishap {
			if r.Method != http.MethodGet && r.Method != http.MethodHead && writes.Add(1) > allowed {
				return s3test.Refuse
			}
			return s3test.None
		}).Publish(t.Context(), j.manifest, nil)
		if visible := j.visible(); slices.Contains(visible, wire.ManifestName) != (err == nil) || err == nil && len(visible) != 4 {
			t.Fatalf("after %d writes there are %q, and publishing gave %v", allowed, visible, err)
		}
		must(t, j.publish())
		j.wantPublished()
		if writes.Load() <= allowed {
			return
		}
	}
}

func TestPublishersMayOverlap(t *testing.T) {
	store := needServer(t)
	for round := range 3 {
		j := stage(t, store, fmt.Sprint("overlap/", round), 1, "a", randomText(100_000, 6), "", "d")
		var group errgroup.Group
		for range 3 {
			group.Go(j.publish)
		}
		must(t, group.Wait())
		j.wantPublished()
	}
}

func TestWritesSurviveFaults(t *testing.T) {
	needServer(t)
	kind := func(r *http.Request) string {
		switch query := r.URL.Query(); {
		case query.Has("uploadId") && r.Method != http.MethodDelete:
			return r.Method + " upload " + query.Get("partNumber")
		case r.Method == http.MethodPut && !strings.Contains(r.URL.Path, markerStart):
			return path.Base(r.URL.Path)
		}
		return ""
	}
	// Two pieces, their listing and completion, the empty part and the manifest.
	store := storeAt(server.Proxy(t, once(t, 6, kind, s3test.Fail, s3test.LoseReply)), patience)
	j := stage(t, store, "faults", 1, randomText(minPieceSize+1, 7), "")
	must(t, j.publish())
	j.wantPublished()
}

func TestKilledAttemptLeavesNothing(t *testing.T) {
	j := stage(t, needServer(t), "killed", 1)
	staged := server.Names(t, j.dir)
	for _, at := range []string{"uploads", "partNumber"} {
		ctx, kill := context.WithCancel(t.Context())
		j.Output = j.by(func(r *http.Request) s3test.Mishap {
			if r.URL.Query().Has(at) {
				kill()
			}
			return s3test.None
		})
		if _, err := j.attempt(ctx, 0, "a"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		j.wantOnly(staged...)
	}
}

func TestNothingIsReplaced(t *testing.T) {
	store := needServer(t)
	for i, name := range []string{"part-00000", "part-00001", "part-00002", wire.ManifestName, "notes"} {
		for _, late := range []bool{false, true} {
			if late && name == "notes" {
				continue
			}
			j := stage(t, store, fmt.Sprint("kept/", i, late), 1, "a", "", "c")
			// A late object comes just before the write that would replace it.
			err := j.by(func(r *http.Request) s3test.Mishap {
				if late && r.Header.Get("If-None-Match") != "" && path.Base(r.URL.Path) == name || !late && r.URL.Query().Get("prefix") == j.dir+"/" {
					server.Put(t, map[string]string{j.dir + "/" + name: "theirs"})
				}
				return s3test.None
			}).Publish(t.Context(), j.manifest, nil)
			wantError(t, err, wire.Conflict, fmt.Sprintf("already exists: it holds %q", name))
			must(t, j.Discard(t.Context()))
			if j.wantOnly(name); server.Get(t, j.dir+"/"+name) != "theirs" {
				t.Errorf("%s was replaced", name)
			}
		}
	}
}

func TestJobsWithOneOutputLeaveEachOtherAlone(t *testing.T) {
	store := needServer(t)
	failed := stage(t, store, "rivals", 1, "1a", "1b")
	winner := stage(t, store, "rivals", 10, "10a", "10b")
	second := stage(t, store, "rivals", 11, "11a", "11b")
	must(t, failed.Discard(t.Context()))
	must(t, winner.publish())
	wantError(t, second.publish(), wire.Conflict, "already exists")
	must(t, second.Discard(t.Context()))
	winner.wantPublished()
}

func TestLostUploadIsNamed(t *testing.T) {
	j := stage(t, needServer(t), "lost", 1, "a", "b")
	must(t, server.Client.AbortMultipartUpload(t.Context(), s3test.Bucket, "lost/part-00001", j.manifest.Parts[1].Upload))
	wantError(t, j.publish(), wire.Conflict, "has lost the upload of part-00001")
	must(t, j.Discard(t.Context()))
	j.wantOnly()
}

func TestAnyPartFitsInTheStoresLimits(t *testing.T) {
	for _, size := range []int64{1, minPieceSize * maxPieces, minPieceSize*maxPieces + 1, 5 << 40} {
		if piece := pieceSize(size); piece < 5<<20 || piece > 5<<30 || piece*maxPieces < size {
			t.Errorf("%d bytes go in pieces of %d", size, piece)
		}
	}
}

// chunks is a [Source] of parts by their names.
type chunks struct {
	t        *testing.T
	contents map[string]string
}

func (c chunks) CopyPart(_ context.Context, part wire.Part, w io.Writer) error {
	_, err := io.WriteString(w, c.contents[part.Name])
	return err
}

func (c chunks) Spool() (*os.File, error) { return os.CreateTemp(c.t.TempDir(), "") }

func (chunks) Pulse() {}

func TestExtrasAndPartsThatThePublisherCopies(t *testing.T) {
	store := needServer(t)
	for _, discarded := range []bool{false, true} {
		j := stage(t, store, fmt.Sprint("extras/", discarded), 1, "staged")
		extra := wire.Part{Name: "_side/part-00000", Size: 4}
		must(t, j.Upload(t.Context(), &extra, strings.NewReader("side"), noPulse))
		source := chunks{t, map[string]string{"_logs/skip/map-0": "tiny", "part-00001": "", "part-00002": randomText(maxPut+1, 1)}}
		j.manifest.Parts = append(j.manifest.Parts, extra)
		for name, content := range source.contents {
			j.manifest.Parts = append(j.manifest.Parts, wire.Part{Name: name, Size: int64(len(content)), Chunked: true})
		}
		if discarded {
			err := j.by(func(r *http.Request) s3test.Mishap {
				if r.Method == http.MethodPut && path.Base(r.URL.Path) == wire.ManifestName {
					return s3test.Refuse
				}
				return s3test.None
			}).Publish(t.Context(), j.manifest, source)
			if err == nil || len(j.visible()) != 5 {
				t.Fatalf("there are %q, and publishing gave %v", j.visible(), err)
			}
			must(t, j.Discard(t.Context()))
			j.wantOnly()
			continue
		}
		must(t, errors.Join(j.Publish(t.Context(), j.manifest, source), j.Publish(t.Context(), j.manifest, source)))
		j.wantOnly(wire.ManifestName, "_logs/skip/map-0", extra.Name, "part-00000", "part-00001", "part-00002")
		for name, content := range source.contents {
			if server.Get(t, j.dir+"/"+name) != content {
				t.Errorf("%s has other bytes", name)
			}
		}
		if listed, err := j.Store.List(t.Context(), j.Path, nil, noPulse); err != nil || len(listed) != 3 {
			t.Errorf("a reader finds %v and %v", listed, err)
		}
	}
}
