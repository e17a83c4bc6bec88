package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// Series is the jobs of a program that runs one after another, as in a loop until convergence. It keeps each
// round's output and status under the round's name. So a program that is killed and started again gets those of its
// finished rounds at once, and follows the round that it left running. It is not safe for concurrent use.
type Series struct {
	c       *Client
	shelf   shelf
	basis   string
	start   seriesStart
	started bool              // its start is on the shelf
	records map[string]string // for each finished round, the name of its record on the shelf
}

// seriesVersion is the version of the format of a series' records.
const seriesVersion = 1

// seriesStart is the record without which whatever else is on a shelf is rubbish.
type seriesStart struct {
	Nonce string `msgpack:"nonce"` // in each job's key, so that a later series of the same name has jobs of its own
	Basis string `msgpack:"basis"`
}

// A record's name is that of its round, recordMark and something random: a writer that is killed holds a dataset's name for a minute.
const (
	recordMark = ".done-"
	startName  = "_start"
)

// Series opens the series of that name, which lives in the cluster as the datasets mr:NAME/...
// basis is any text that changes when finished rounds are no longer valid; see [Series.Stale].
func (c *Client) Series(ctx context.Context, name, basis string) (*Series, error) {
	if err := wire.CheckDatasetName(name); err != nil {
		return nil, err
	}
	return c.openSeries(ctx, datasetShelf{c, name + "/"}, basis)
}

// SeriesIn is [Client.Series] for the embedded node, which keeps no datasets. It lives in the directory dir, which it locks.
func (c *Client) SeriesIn(ctx context.Context, dir, basis string) (*Series, error) {
	shelf, err := openDirShelf(dir)
	if err != nil {
		return nil, err
	}
	s, err := c.openSeries(ctx, shelf, basis)
	if err != nil {
		shelf.close()
	}
	return s, err
}

func (c *Client) openSeries(ctx context.Context, shelf shelf, basis string) (*Series, error) {
	names, err := shelf.list(ctx)
	if err != nil {
		return nil, err
	}
	s := &Series{c: c, shelf: shelf, basis: basis, records: make(map[string]string)}
	for _, name := range names {
		if round, _, ok := strings.Cut(name, recordMark); ok {
			s.records[round] = name
		}
	}
	if s.start, s.started, err = readRecord[seriesStart](ctx, s, startName); err != nil {
		return nil, err
	}
	return s, nil
}

// Close leaves the series as it is, for the next time that it is opened.
func (s *Series) Close() { s.shelf.close() }

// String says where the series is kept.
func (s *Series) String() string { return s.shelf.locate("").String() }

// Finished counts the rounds that need not run again.
func (s *Series) Finished() int {
	if !s.started {
		return 0
	}
	return len(s.records) - 1
}

// Stale reports whether the series was begun on another basis. Its rounds count all the same, until [Series.Clear].
func (s *Series) Stale() bool { return s.started && s.start.Basis != s.basis }

// Output gives where the series keeps a round's output. As text, it is an input for a [Request].
func (s *Series) Output(round string) wire.Location { return s.shelf.locate(round) }

// Run is [Client.Run] for one round, unless that has succeeded before: then it only gives the status.
// If the request has no output, the round writes to [Series.Output].
func (s *Series) Run(ctx context.Context, round string, r Request) (Status, error) {
	if status, done, err := s.Recall(ctx, round); done || err != nil {
		return status, err
	}
	job, err := s.c.prepare(ctx, r)
	if err != nil {
		return Status{}, err
	}
	if r.Output == "" {
		job.Spec.Output = s.Output(round)
	}
	id, err := s.Submit(ctx, round, job)
	if err != nil {
		return Status{}, err
	}
	status, err := s.c.Finish(ctx, id, r.Progress, nil)
	if err != nil {
		return status, err
	}
	return status, s.Remember(ctx, round, status)
}

// Recall gives the status that was remembered for a round, if one was.
func (s *Series) Recall(ctx context.Context, round string) (status Status, done bool, err error) {
	if err := checkRoundName(round); err != nil || !s.started {
		return status, false, err
	}
	return readRecord[Status](ctx, s, round)
}

// Remember durably notes that a round has succeeded. The cluster itself forgets old jobs.
func (s *Series) Remember(ctx context.Context, round string, status Status) error {
	status.Failures = nil
	return writeRecord(ctx, s, round, status)
}

// Submit gives the job of a round that is not remembered: one that an earlier run left running, or did
// not see succeed, or else a new one. The series chooses its key.
func (s *Series) Submit(ctx context.Context, round string, job Job) (JobID, error) {
	if err := checkRoundName(round); err != nil {
		return 0, err
	}
	if err := s.begin(ctx); err != nil {
		return 0, err
	}
	// The cluster refuses a key that comes back with another setting, as that of a round that failed well may.
	job.Spec.Key = ""
	asked := job.Spec
	asked.Platforms = nil
	key := fmt.Sprintf("%s/%s/%016x", s.start.Nonce, round, xxh3.Hash(wire.Marshal(asked)))

	var succeeded JobID // an earlier job, which counts if its output is still in the way
	cleared := false
	for try := 0; ; {
		job.Spec.Key = fmt.Sprintf("%s/%d", key, try)
		id, repeat, err := s.c.submit(ctx, job)
		switch inTheWay := wire.HasCode(err, wire.Conflict); {
		case inTheWay && succeeded != 0:
			return succeeded, nil
		case inTheWay && !cleared && job.Spec.Output == s.Output(round): // of a job that is forgotten, or had other settings
			if err := cmp.Or(s.Stop(ctx, round), s.Remove(ctx, round)); err != nil {
				return 0, err
			}
			cleared = true
			continue
		case err != nil || !repeat:
			return id, err
		}
		earlier, err := s.c.Status(ctx, id)
		switch {
		case err != nil || !earlier.State.Ended() || earlier.Uncollected:
			return id, err
		case earlier.State == wire.JobSucceeded:
			succeeded = id
		default:
			if err := s.c.Release(ctx, id); err != nil {
				return 0, err
			}
		}
		try++
	}
}

func (s *Series) begin(ctx context.Context) error {
	if s.started {
		return nil
	}
	if err := s.Clear(ctx); err != nil {
		return err
	}
	s.start = seriesStart{Nonce: rand.Text(), Basis: s.basis}
	err := writeRecord(ctx, s, startName, s.start)
	s.started = err == nil
	return err
}

// Read visits the parts of a round's output.
func (s *Series) Read(ctx context.Context, round string, visit Visit) error {
	location := s.Output(round)
	if location.Scheme == wire.InPlace {
		return ReadLocal(location.Path, visit)
	}
	return s.c.Read(ctx, location, nil, visit)
}

// TellSkipped tells notice of each record that a round skipped.
func (s *Series) TellSkipped(ctx context.Context, round string, notice func(message string)) error {
	location := s.Output(round)
	if location.Scheme == wire.InPlace {
		return TellSkipped(location.Path, notice)
	}
	dataset, index, err := s.c.open(ctx, location.Path)
	if err != nil {
		return err
	}
	return s.c.unpack(ctx, dataset, index.Extras, func(name string, content io.Reader) error {
		if !wire.Within(name, wire.SkipDir) {
			return nil
		}
		return tellLines(notice, content)
	})
}

// Remove deletes a round's output, if it has one. The round stays finished.
func (s *Series) Remove(ctx context.Context, round string) error {
	if err := checkRoundName(round); err != nil {
		return err
	}
	return s.shelf.remove(ctx, round)
}

// Clear deletes all that the series has kept, and stops any job that writes to it. The next round begins it anew.
func (s *Series) Clear(ctx context.Context) error {
	if start, ok := s.records[startName]; ok { // first, so that a series that is half deleted is none
		if err := s.shelf.remove(ctx, start); err != nil {
			return err
		}
	}
	s.started = false
	clear(s.records)
	if err := s.Stop(ctx, ""); err != nil {
		return err
	}
	names, err := s.shelf.list(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.shelf.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// Stop discards the jobs that may yet write a round's output, or with no round named any round's.
func (s *Series) Stop(ctx context.Context, round string) error {
	jobs, err := s.c.Jobs(ctx)
	if err != nil {
		return err
	}
	place := s.shelf.locate(round)
	for _, job := range jobs {
		ours := job.Output == place || round == "" && job.Output == s.shelf.locate(path.Base(job.Output.Path))
		if ours && (job.Retryable || !job.State.Ended()) {
			if err := s.c.Release(ctx, job.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRoundName allows what is safe both as a file's name and in a dataset's.
func checkRoundName(round string) error {
	isWordy := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
	isOdd := func(r rune) bool { return !isWordy(r) && r != '-' && r != '_' }
	if strings.IndexFunc(round, isWordy) != 0 || strings.ContainsFunc(round, isOdd) || utf8.RuneCountInString(round) > 100 {
		return wire.Errorf(wire.Invalid, "%q cannot name a round", round).Fix("Give up to 100 letters, digits, hyphens and underscores, the first a letter or digit.")
	}
	return nil
}

// A record is a byte of version, then msgpack.
func writeRecord[T any](ctx context.Context, s *Series, round string, content T) error {
	name := round + recordMark + rand.Text()[:8]
	if err := s.shelf.save(ctx, name, append([]byte{seriesVersion}, wire.Marshal(content)...)); err != nil {
		return err
	}
	s.records[round] = name
	return nil
}

func readRecord[T any](ctx context.Context, s *Series, round string) (content T, found bool, err error) {
	name, ok := s.records[round]
	if !ok {
		return content, false, nil
	}
	var data []byte
	err = s.Read(ctx, name, func(_ string, r io.Reader) (err error) {
		data, err = io.ReadAll(r)
		return err
	})
	switch {
	case err != nil || len(data) == 0: // it was being removed
		return content, false, err
	case data[0] != seriesVersion:
		return content, false, wire.Errorf(wire.Invalid, "%v has format version %d, and this release reads version %d", s.Output(name), data[0], seriesVersion).
			Fix("Use the release that wrote it, or delete it.")
	}
	if content, err = wire.Unmarshal[T](data[1:]); err != nil {
		return content, false, wire.Errorf(wire.Invalid, "%v is damaged: %v", s.Output(name), err).Fix("Delete it, and its work is done again.")
	}
	return content, true, nil
}
