package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"mrnode/itest/fleet"
	"mrnode/mr/wire/offheap"
)

const memoryPoll = 50 * time.Millisecond

// sample is what one run cost.
type sample struct {
	seconds float64
	peak    int64 // bytes of memory; 0 if the run was too short to tell
}

// samples are the runs of one job on one system.
type samples []sample

func (s samples) times() (seconds []float64) {
	for _, one := range s {
		seconds = append(seconds, one.seconds)
	}
	return seconds
}

func (s samples) median() float64 { return median(s.times()) }

func (s samples) peak() (most int64) {
	for _, one := range s {
		most = max(most, one.peak)
	}
	return most
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// watch times do, and meanwhile samples the memory of those processes and their descendants, all together.
func watch(pids []int, do func() error) (sample, error) {
	stop, peak := make(chan struct{}), make(chan int64, 1)
	go func() {
		for most := int64(0); ; {
			select {
			case <-stop:
				peak <- most
				return
			case <-time.After(memoryPoll):
			}
			var sum int64
			for _, pid := range pids {
				sum += fleet.TreeMemory(pid)
			}
			most = max(most, sum)
		}
	}()
	began := time.Now()
	err := do()
	seconds := time.Since(began).Seconds()
	close(stop)
	return sample{seconds, <-peak}, err
}

// watchCommand runs a command, whose memory counts with that of the other processes.
func watchCommand(cmd *exec.Cmd, others ...int) (sample, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return sample{}, err
	}
	starting := time.Since(began)
	s, err := watch(append(others, cmd.Process.Pid), cmd.Wait)
	if err != nil {
		return s, fmt.Errorf("%v: %w\n%s", cmd.Args, err, &stderr)
	}
	s.seconds += starting.Seconds()
	return s, nil
}

// level gives every run the same start: its input in the page cache, no earlier writes pending, and free memory at hand.
func level(input string) error {
	size, err := readAll(input)
	if syscall.Sync(); err != nil {
		return err
	}
	if *rest > 0 {
		time.Sleep(*rest)
		return nil
	}
	return warmMemory(int(min(3*size, mostWarmed)))
}

// The host takes warmed memory back within seconds, which favours the shorter of two runs. After a rest neither has any.
var rest = flag.Duration("rest", 0, "stay idle so long before each run, in place of warming memory for it")

const mostWarmed = min(3<<30, math.MaxInt/4)

// warmMemory uses memory and frees it. A virtual machine may return idle memory to its host, and then take seconds
// for each GB that it wants back, which would fall on whichever run came first.
func warmMemory(size int) error {
	memory, err := offheap.Map(size + 1)
	if err != nil {
		return err
	}
	defer offheap.Unmap(memory)
	offheap.PreferHugePages(memory)
	for i := 0; i < size; i += os.Getpagesize() {
		memory[i] = 1
	}
	return nil
}

// timeLevel gives the seconds that do takes, after [level].
func timeLevel(input string, do func() error) (float64, error) {
	if err := level(input); err != nil {
		return 0, err
	}
	began := time.Now()
	err := do()
	return time.Since(began).Seconds(), err
}

// readAll reads a file, or all those in a directory, and gives their size.
func readAll(root string) (size int64, err error) {
	buffer := make([]byte, 256<<10)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		// The wrappers hide the shortcuts by which a copy would not use the buffer.
		n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{file}, buffer)
		size += n
		return err
	})
	return size, err
}

// floor times what no job can leave out: one thread reads the input, then writes and syncs as many bytes as the output has.
func (b *bench) floor(input string, outputSize int64) (sample, error) {
	file, err := os.CreateTemp(b.data, "floor")
	if err != nil {
		return sample{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	block := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // never fails
	seconds, err := timeLevel(input, func() error {
		_, err := readAll(input)
		for left := outputSize; left > 0 && err == nil; left -= int64(len(block)) {
			_, err = file.Write(block[:min(left, int64(len(block)))])
		}
		if err != nil {
			return err
		}
		return file.Sync()
	})
	return sample{seconds: seconds}, err
}
