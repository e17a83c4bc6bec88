package wire

import (
	"errors"
	"slices"
)

// Missing says what a job does about a node that is away while its own files are still to be read.
type Missing uint8

// The choices of --missing.
const (
	WaitForMissing Missing = iota // for [Settings.Await], and then fail
	FailOnMissing
	SkipMissing // leave out all of that node's files, even those that were already mapped
)

// Unended says what a job does with a last record that lacks its end, in a node's own file that may still have a writer.
type Unended uint8

// The choices of the setting "unended".
const (
	RefuseUnended Unended = iota
	ReadUnended
	SkipUnended
)

var unendedNames = []string{"refuse", "read", "skip"}

func (u *Unended) parse(value string) error {
	i := slices.Index(unendedNames, value)
	if i < 0 {
		return errors.New("refuse, read or skip")
	}
	*u = Unended(i)
	return nil
}

func (u Unended) String() string { return unendedNames[min(u, SkipUnended)] }

func parseHidden(read *bool, value string) error {
	if value != "skip" && value != "read" {
		return errors.New("skip or read")
	}
	*read = value == "read"
	return nil
}

// Listing is what a list task found on its node.
type Listing struct {
	Files  int   `msgpack:"files"  json:"files"`
	Bytes  int64 `msgpack:"bytes"  json:"bytes"`
	Detail Blob  `msgpack:"detail" json:"-"` // the files and a sample of their keys, which only the plan task reads; [ForControl]

	Listed     bool `msgpack:"listed,omitempty" json:"-"`                              // tells a node with no files from one that has yet to say
	Unfinished int  `msgpack:"unfinished,omitempty" json:"unfinished_lines,omitempty"` // last records left out because they were still being written
	Unverified int  `msgpack:"unverified,omitempty" json:"unverified_lines,omitempty"` // last records that lack their end and were read, though the node could not rule out a writer
	Hidden     int  `msgpack:"hidden,omitempty" json:"hidden_names,omitempty"`         // names that were left out for beginning with _ or .
}

// Coverage is one node's share of a job's [Each] inputs. Nodes go by name here,
// since one that is wiped and joined again still has its files.
type Coverage struct {
	Node    string `msgpack:"node" json:"node"`
	Listing `msgpack:",inline"`
	Skipped bool `msgpack:"skipped" json:"skipped,omitempty"`
}

// Plus adds what another stage has read on the same node.
func (c Coverage) Plus(other Coverage) Coverage {
	c.Files, c.Bytes, c.Unfinished = c.Files+other.Files, c.Bytes+other.Bytes, c.Unfinished+other.Unfinished
	c.Unverified, c.Hidden = c.Unverified+other.Unverified, c.Hidden+other.Hidden
	c.Listed, c.Skipped = c.Listed || other.Listed, c.Skipped || other.Skipped
	return c
}

// Place says where the input of a range of maps lies. The range ends where the next place begins.
// With neither a node nor an owner, they may run anywhere.
type Place struct {
	First int    `msgpack:"first"`
	Node  string `msgpack:"node,omitempty"`  // the only node that has it
	Owner *Owner `msgpack:"owner,omitempty"` // the stripe that holds most of it
}

// PlaceOf gives the place of a map.
func (p *Plan) PlaceOf(index int) Place {
	next, _ := slices.BinarySearchFunc(p.Places, index+1, func(place Place, first int) int { return place.First - first })
	if next == 0 {
		return Place{}
	}
	return p.Places[next-1]
}
