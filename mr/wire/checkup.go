package wire

import "time"

// Checkup is what a node finds of itself and of its ways to the others.
type Checkup struct {
	Node     NodeID        `msgpack:"node"`
	Version  string        `msgpack:"version"`
	Patience time.Duration `msgpack:"patience"`
	Tokens   []string      `msgpack:"tokens"` // fingerprints, of the one in use first
	Disks    []Disk        `msgpack:"disks"`
	Trouble  string        `msgpack:"trouble"` // why its disks can take no work
	Short    bool          `msgpack:"short"`   // some chunk that it holds lacks a copy
	Links    []Link        `msgpack:"links"`
}

// Disk is the room in one of a node's directories.
type Disk struct {
	Path  string `msgpack:"path"`
	Space Space  `msgpack:"space"`
}

// Link is how one node reaches another.
type Link struct {
	To       NodeID `msgpack:"to"`
	TCPFault string `msgpack:"tcp_fault,omitempty"` // why a new connection failed
	UDP      bool   `msgpack:"udp"`                 // a packet got there, and its answer back
}
