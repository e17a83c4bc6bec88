package membership

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

const rejoinRemedy = `Empty this node's --dir, then run "mrnode join" to add it as a new member.`

// Identity says who a node is, and in which cluster.
type Identity struct {
	ID      wire.NodeID
	Name    string
	Cluster string
	Epoch   uint64 // from 1
	// Founders are the first Raft voters. The list is set only on those nodes, and is the same on each.
	Founders []wire.NodeID
}

// charter describes a cluster. Every member keeps it whole, for a founder who comes late.
type charter struct {
	Cluster  string        `json:"id" msgpack:"cluster"`
	Epoch    uint64        `json:"epoch" msgpack:"epoch"`
	Reviver  wire.NodeID   `json:"reviver,omitempty" msgpack:"reviver"`
	Founders []wire.NodeID `json:"founders,omitempty" msgpack:"founders"`
}

// record is the content of the identity file.
type record struct {
	ID      wire.NodeID `json:"id"`
	Name    string      `json:"name"`
	Charter charter     `json:"cluster,omitzero"` // zero until the node is a member
	Pledge  pledge      `json:"pledge,omitzero"`  // its part in the founding, until then

	Listen    string   `json:"listen"`
	Advertise string   `json:"advertise,omitempty"`
	Seeds     []string `json:"seeds,omitempty"`
	Expect    int      `json:"expect,omitempty"`

	Bound netip.AddrPort `json:"bound"` // what Listen came to at the last start
	Addr  string         `json:"addr"`  // and what was advertised
}

func (r record) member() bool { return r.Charter.Cluster != "" }

func (r record) identity() Identity {
	identity := Identity{ID: r.ID, Name: r.Name, Cluster: r.Charter.Cluster, Epoch: r.Charter.Epoch}
	if slices.Contains(r.Charter.Founders, r.ID) {
		identity.Founders = slices.Clone(r.Charter.Founders)
	}
	return identity
}

// with gives the record after the settings that c gives anew.
func (r record) with(c Config) record {
	r.ID = cmp.Or(r.ID, wire.NodeID(randomID()))
	r.Name = cmp.Or(c.Name, r.Name)
	r.Listen = cmp.Or(c.Listen, r.Listen, trust.WithDefaultPort(""))
	r.Advertise = cmp.Or(c.Advertise, r.Advertise)
	if len(c.Seeds) > 0 {
		r.Seeds = c.Seeds
	}
	if !r.member() {
		r.Expect = cmp.Or(c.Expect, r.Expect)
	}
	return r
}

func randomID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// readRecord gives the zero record for a directory that no node has used.
func (d *stateDir) readRecord() (record, error) {
	stored, err := load[record](d, identityFile)
	switch {
	case err != nil:
		return record{}, err
	case stored != nil && stored.ID == "":
		return record{}, d.damaged(identityFile, "it names no node")
	case stored != nil:
		return *stored, nil
	}
	// A new ID must not inherit the votes and the log of an old one.
	entries, _ := os.ReadDir(d.path)
	for _, entry := range entries {
		if inner, _ := os.ReadDir(d.file(entry.Name())); len(inner) > 0 {
			return record{}, d.damaged(identityFile, "it is missing, though the node's other state is there")
		}
	}
	return record{}, nil
}

// readMember is readRecord for a directory that must belong to a cluster.
func (d *stateDir) readMember() (record, error) {
	stored, err := d.readRecord()
	if err == nil && !stored.member() {
		err = wire.Errorf(wire.NotFound, "%q holds no member of a cluster", d.nodeDir()).
			Fix(`Check --dir. A node gets there through "mrnode start" or "mrnode join".`)
	}
	return stored, err
}

// HoldsMember reports whether dir is the state directory of a cluster's member.
func HoldsMember(dir string) bool {
	_, err := (&stateDir{path: dir}).readMember()
	return err == nil
}

// RaiseEpoch begins a new epoch of a stopped node's cluster, with that node as its only member.
// It calls during with the old identity while it holds the directory, and changes nothing if that fails.
func RaiseEpoch(dir string, during func(Identity) error) (Identity, error) {
	d := &stateDir{path: dir}
	if _, err := d.readMember(); err != nil { // words a wrong path better than locking would
		return Identity{}, err
	}
	if err := d.acquire(); err != nil {
		return Identity{}, err
	}
	defer d.release() //nolint:errcheck // nothing was written through the lock
	stored, err := d.readMember()
	if err != nil {
		return Identity{}, err
	}
	if err := during(stored.identity()); err != nil {
		return Identity{}, err
	}
	stored.Charter = charter{Cluster: stored.Charter.Cluster, Epoch: stored.Charter.Epoch + 1, Reviver: stored.ID}
	if err := save(d, identityFile, stored); err != nil {
		return Identity{}, err
	}
	return stored.identity(), save(d, peersFile, map[wire.NodeID]listing{})
}
