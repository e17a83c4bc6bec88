//go:build linux

package chaos

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"

	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// gauge is something that a node uses, and by how much that may grow between two rests.
type gauge struct {
	name     string
	slack    float64
	share    float64 // of the first reading, on top of slack
	perJob   float64 // for each job by which the history was short of full at the first reading
	lifelong bool    // a restart resets it, so it is judged only on spared nodes
}

// The tolerances are small beside an hour's thousands of jobs and hundreds of faults: one goroutine, descriptor
// or mapping lost for each election is caught, and so are 2 KiB for each job.
var gauges = []gauge{
	// Which jobs are remembered differs, and maps keep the size of their busiest moment.
	{name: "live heap KiB", slack: 2048, share: 0.1, perJob: 16, lifelong: true},
	// The heap is twice what is live, and Go gives the rest back slowly.
	{name: "memory KiB", slack: 16 << 10, share: 0.25, perJob: 32, lifelong: true},
	// Raft keeps a few connections to each peer for good, and gossip's come and go.
	{name: "goroutines", slack: 12, lifelong: true},
	{name: "descriptors", slack: 12, lifelong: true},
	{name: "mapped files", lifelong: true},
	{name: "processes"},
	// All but Raft's and the logs of remembered jobs.
	{name: "files"},
	// Raft's file keeps the size of its longest log, which depends on when snapshots were taken.
	{name: "disk KiB", slack: 4 << 10, share: 0.5, perJob: 32},
}

// usage is each host's reading of each gauge.
type usage map[*lab.Host]map[string]float64

func (s *soak) measure() usage {
	s.elect(s.spared[0]) // a busy machine may have caused an election
	u := usage{}
	for _, h := range s.Hosts {
		memory, err := h.Memory()
		must(s.t, err)
		u[h] = s.scrape(h)
		u[h]["memory KiB"] = float64(memory.Own >> 10)
		u[h]["mapped files"] = float64(s.mappedFiles(h))
		u[h]["processes"] = float64(len(h.Processes()))
		files, size := s.filesOf(h)
		u[h]["files"], u[h]["disk KiB"] = float64(len(files)), float64(size>>10)
		for _, g := range gauges {
			if u[h][g.name] == 0 && g.name != "processes" {
				s.t.Errorf("%s has no %s, so that gauge could show no leak", h.Name, g.name)
			}
		}
	}
	return u
}

// scrape reads a node's metrics until that has made it collect garbage three times, which empties its pools
// of buffers. It gives the lowest readings, so what only passes does not count.
func (s *soak) scrape(h *lab.Host) map[string]float64 {
	web := &http.Client{Transport: &http.Transport{}, Timeout: timeLimit}
	defer web.CloseIdleConnections()
	lowest := map[string]float64{"live heap KiB": math.Inf(1), "goroutines": math.Inf(1), "descriptors": math.Inf(1)}
	for first := math.Inf(1); ; {
		response, err := web.Get("http://" + s.metrics[h] + "/metrics")
		must(s.t, err)
		text, err := io.ReadAll(response.Body)
		response.Body.Close()
		must(s.t, err)
		metric := func(name string) float64 {
			_, rest, _ := bytes.Cut(text, []byte("\n"+name+" "))
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			value, err := strconv.ParseFloat(string(line), 64)
			must(s.t, err)
			return value
		}
		for name, value := range map[string]float64{
			"live heap KiB": math.Round(metric("go_memstats_next_gc_bytes") / 2 / 1024), // the next collection is at twice what is live
			"goroutines":    metric("go_goroutines"),
			"descriptors":   metric("process_open_fds"),
		} {
			lowest[name] = min(lowest[name], value)
		}
		collections := metric("go_gc_duration_seconds_count")
		if first = min(first, collections); collections >= first+3 {
			return lowest
		}
	}
}

// mappedFiles includes shared memory, which stays mapped when its descriptor is closed.
func (s *soak) mappedFiles(h *lab.Host) int {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", h.PID()))
	must(s.t, err)
	return bytes.Count(table, []byte(" /"))
}

// filesOf lists what a node's directory holds that no amount of work should add to, and gives the size of all of it.
func (s *soak) filesOf(h *lab.Host) (files []string, size int64) {
	_ = filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err != nil || syscall.Lstat(path, &stat) != nil {
			return nil // the node has removed it
		}
		size += stat.Blocks * 512
		name := strings.TrimPrefix(path, h.Dir+"/")
		if log, isLog := strings.CutPrefix(name, "logs/"); isLog && (!entry.IsDir() || s.remembers(log)) {
			return nil
		}
		if !strings.HasPrefix(name, "state/raft/") || strings.HasSuffix(name, ".tmp") {
			files = append(files, name)
		}
		return nil
	})
	return files, size
}

func (s *soak) remembers(job string) bool {
	id, err := wire.ParseJobID(job)
	if err == nil {
		_, err = s.Client.Status(limited(s.t), id)
	}
	return err == nil
}

// excesses describes what has grown by more than it may.
func (s *soak) excesses(before, after usage, unfilled int) (found []string) {
	for _, h := range s.Hosts {
		for _, g := range gauges {
			was, is := before[h][g.name], after[h][g.name]
			if limit := was*(1+g.share) + g.slack + g.perJob*float64(unfilled); is > limit && (!g.lifelong || slices.Contains(s.spared, h)) {
				found = append(found, fmt.Sprintf("%s: %s went from %.0f to %.0f, and the limit is %.0f", h.Name, g.name, was, is, limit))
			}
		}
		if left := h.Processes(); len(left) > 0 {
			found = append(found, fmt.Sprintf("%s has the processes %v", h.Name, left))
		}
		if files, _ := s.filesOf(h); float64(len(files)) > before[h]["files"] {
			found = append(found, fmt.Sprintf("%s has the files %v", h.Name, files))
		}
	}
	return found
}

func (s *soak) table(before, after usage) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, h := range s.Hosts {
		if fmt.Fprint(w, "\t", h.Name); slices.Contains(s.spared, h) {
			fmt.Fprint(w, " (never killed)")
		}
	}
	for _, g := range gauges {
		fmt.Fprint(w, "\n", g.name)
		for _, h := range s.Hosts {
			fmt.Fprintf(w, "\t%.0f -> %.0f", before[h][g.name], after[h][g.name])
		}
	}
	w.Flush()
	return text.String()
}
