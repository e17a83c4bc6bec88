//go:build linux

package lab

import (
	"bufio"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Event is a line of a node's log.
type Event struct {
	Host    *Host
	Time    time.Time // to the millisecond
	Level   string
	Message string
	Fields  map[string]string
}

// eventLog is as much of a log as has been read.
type eventLog struct {
	offset int64
	events []Event
}

var field = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|\S*)`)

// Events gives what the node has logged over all its runs, oldest first.
func (h *Host) Events() []Event { return h.eventsWith("") }

// eventsWith parses and remembers only the lines that hold that text, since an hour's log is long.
func (h *Host) eventsWith(text string) []Event {
	log := h.logs[text]
	defer func() { h.logs[text] = log }()
	file, err := os.Open(h.LogFile)
	if err != nil {
		return nil // it has never run
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, log.offset, 1<<62)); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return log.events
		}
		log.offset += int64(len(line))
		if !strings.Contains(line, text) {
			continue
		}
		fields := map[string]string{}
		for _, match := range field.FindAllStringSubmatch(line, -1) {
			if fields[match[1]], err = strconv.Unquote(match[2]); err != nil {
				fields[match[1]] = match[2]
			}
		}
		if at, err := time.Parse(time.RFC3339, fields["time"]); err == nil {
			log.events = append(log.events, Event{Host: h, Time: at, Level: fields["level"], Message: fields["msg"], Fields: fields})
		}
	}
}

// The messages that tell what a cluster has decided.
const (
	Leading   = "leading"                // term
	LostTouch = "lost touch with a node" // node: its name
	Assigned  = "assigned"               // job, task, attempt, node: its ID
	Ended     = "attempt ended"          // job, task, attempt, ending
)

// Events gives the lines with that message that any node has logged since then, oldest first.
func (c *Cluster) Events(message string, since time.Time) (events []Event) {
	since = since.Truncate(time.Millisecond)
	for _, h := range c.Hosts {
		for _, event := range h.eventsWith(message) {
			if event.Message == message && !event.Time.Before(since) {
				events = append(events, event)
			}
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events
}

// Leader gives the host that was elected last, whether or not it still runs. It asks nobody, so it never waits.
func (c *Cluster) Leader() (leader *Host) {
	newest := 0
	for _, event := range c.Events(Leading, time.Time{}) {
		if term, _ := strconv.Atoi(event.Fields["term"]); term > newest {
			leader, newest = event.Host, term
		}
	}
	return leader
}

// KeepLogs copies the nodes' logs to a directory that outlasts the lab, and says where in a sentence.
func (c *Cluster) KeepLogs(name string) string {
	dir, err := os.MkdirTemp("", "mrnode-"+name+"-")
	for _, h := range c.Hosts {
		if err == nil {
			err = steps([]string{"cp", h.LogFile, dir})
		}
	}
	if err != nil {
		return "the nodes' logs could not be kept: " + err.Error()
	}
	return "the nodes' logs are in " + dir
}
