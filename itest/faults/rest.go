//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// quiet is how long a cluster is given to tidy up after its last job, whose program it keeps for 10 s.
const quiet = 15 * time.Second

// settled is long enough for that, and for Raft's heartbeats to slow down.
const settled = time.Minute + quiet

// stamps describes every file and directory of the nodes, so that any write shows, one through a mapping included.
func (r *rig) stamps() (map[string]string, error) {
	stamps := map[string]string{}
	for _, h := range r.Hosts {
		err := filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			content, _ := os.ReadFile(path) // a directory has none
			stamps[path] = fmt.Sprint(info.ModTime().UnixNano(), xxh3.Hash(content))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return stamps, nil
}

// traffic gives the bytes that each node has sent and received.
func (r *rig) traffic() (map[*lab.Host]int64, error) {
	bytes := map[*lab.Host]int64{}
	for _, h := range r.Hosts {
		sent, received, err := h.Traffic()
		if err != nil {
			return nil, err
		}
		bytes[h] = sent + received
	}
	return bytes, nil
}

// idle watches a cluster that has run a job.
func idle(r *rig) ([]row, error) {
	id, err := r.submit(slots(), slots())
	if err == nil {
		err = r.finish(id)
	}
	if err != nil {
		return nil, err
	}
	r.Client.Close()
	time.Sleep(settled)
	filesBefore, err1 := r.stamps()
	bytesBefore, err2 := r.traffic()
	time.Sleep(r.idle)
	bytesAfter, err3 := r.traffic()
	filesAfter, err4 := r.stamps()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}

	var written []string
	for path, stamp := range filesAfter {
		if filesBefore[path] != stamp {
			written = append(written, strings.TrimPrefix(path, r.Dir+"/"))
		}
	}
	daily := func(hosts ...*lab.Host) string {
		var sum int64
		for _, h := range hosts {
			sum += bytesAfter[h] - bytesBefore[h]
		}
		return humanize.Bytes(uint64(float64(sum) / float64(len(hosts)) * float64(24*time.Hour) / float64(r.idle)))
	}
	leader := r.Leader()
	return []row{
		{fmt.Sprintf("files that idle nodes write in %v", r.idle), "0", strings.Join(append([]string{fmt.Sprint(len(written))}, written...), " "), len(written) == 0},
		{"an idle node's bytes a day, sent and received, with headers", "stated", fmt.Sprintf("%s for a voter, %s for the leader", daily(r.Others(leader)...), daily(leader)), true},
	}, nil
}

// footprint is the most that any node takes.
type footprint struct {
	memory, disk int64
	restart      time.Duration // of a follower, until it is back at work
}

// manyJobs compares a cluster after all its jobs with the same after a fifth of them, by when its history is full.
func manyJobs(r *rig) ([]row, error) {
	input, err := r.NewInput(1, 10)
	if err != nil {
		return nil, err
	}
	// Until the end no leader restarts, so whatever it leaks adds up.
	first := max(r.jobs/5, min(2*wire.History, r.jobs/2))
	var prints [2]footprint
	for i, count := range []int{first, r.jobs - first} {
		var jobs errgroup.Group
		jobs.SetLimit(slots())
		for range count {
			jobs.Go(func() error { _, err := r.run(r.Trial(input, 1)); return err })
		}
		if err := jobs.Wait(); err != nil {
			return nil, err
		}
		if prints[i], err = r.footprint(); err != nil {
			return nil, err
		}
	}
	a, b := prints[0], prints[1]
	what := fmt.Sprintf(" after %s jobs, against %s", humanize.Comma(int64(r.jobs)), humanize.Comma(int64(first)))
	size := func(name string, early, late int64) row {
		return row{name + what, "flat (1.25x)", humanize.IBytes(uint64(late)) + " against " + humanize.IBytes(uint64(early)), late <= early*5/4}
	}
	return []row{
		size("a node's memory", a.memory, b.memory),
		size("a node's disk", a.disk, b.disk),
		// The leader calls a node only at its next tick.
		{"a node's restart" + what, "flat (within 0.25 s)", seconds(b.restart) + " against " + seconds(a.restart), b.restart <= a.restart+250*time.Millisecond},
	}, nil
}

func (r *rig) footprint() (f footprint, _ error) {
	time.Sleep(quiet) // also for a snapshot that is due
	for _, h := range r.Hosts {
		memory, err := h.Memory()
		if err != nil {
			return f, err
		}
		var disk int64
		for _, path := range fleet.Files(h.Dir) {
			if info, err := os.Stat(path); err == nil {
				disk += info.Size()
			}
		}
		f.memory, f.disk = max(f.memory, memory.Own), max(f.disk, disk)
	}
	follower := r.Others(r.Leader())[0]
	var times []time.Duration
	for range r.runs {
		began := time.Now()
		if err := r.revive(follower); err != nil {
			return f, err
		}
		times = append(times, time.Since(began))
	}
	f.restart = median(times)
	return f, nil
}
