package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Visit takes one file of a location. content is valid during the call.
type Visit func(name string, content io.Reader) error

// ReadLocal visits the files on this machine that a job would read for pattern, in order.
func ReadLocal(pattern string, visit Visit) error {
	return files.Walk(files.OS{}, pattern, nil, func(f files.File, file *os.File) error { return visit(f.Path, file) })
}

// Read visits the files that a job would read at l, in order. Only nodes with all the labels in on read for it.
func (c *Client) Read(ctx context.Context, l wire.Location, on []wire.Label, visit Visit) error {
	switch l.Scheme {
	case wire.Client:
		return ReadLocal(l.Path, visit)
	case wire.Stored:
		dataset, index, err := c.open(ctx, l.Path)
		if err != nil {
			return err
		}
		return c.unpack(ctx, dataset, index.Packs, func(name string, content io.Reader) error { return visit(l.String()+"/"+name, content) })
	}
	cluster, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	if cluster.Headless != nil {
		return cluster.Headless // without the roster there is no telling which nodes are missing
	}
	nodes := selectNodes(cluster.Nodes, on)
	if len(nodes) == 0 {
		return wire.Errorf(wire.NotFound, "no node has the labels %v", on).Fix(`"mrnode nodes" shows each node's labels.`)
	}
	if l.Scheme == wire.Each {
		return c.readOnAll(ctx, nodes, l, visit)
	}
	return c.readOnAny(ctx, nodes, l, visit)
}

func isAway(n wire.NodeStatus) bool { return n.State == wire.NodeDead || n.State == wire.NodeSuspect }

func (c *Client) readOnAll(ctx context.Context, nodes []wire.NodeStatus, l wire.Location, visit Visit) error {
	if i := slices.IndexFunc(nodes, isAway); i >= 0 {
		return wire.Errorf(wire.Unavailable, "node %s is away, so its files cannot be read", nodes[i].Name).
			Fix("Bring it back, or choose nodes with --on.")
	}
	total := 0
	for _, n := range nodes {
		seen, err := c.view(ctx, n, l, func(name string, content io.Reader) error { return visit(n.Name+":"+name, content) })
		if err != nil {
			return err
		}
		if total += seen; seen == 0 {
			c.notice("node " + n.Name + " has no file that matches " + l.String())
		}
	}
	if total == 0 {
		return wire.NoMatch(l, 0)
	}
	return nil
}

// readOnAny uses the first node that may and can reach l.
func (c *Client) readOnAny(ctx context.Context, nodes []wire.NodeStatus, l wire.Location, visit Visit) error {
	var refusal error
	for _, n := range slices.DeleteFunc(nodes, isAway) {
		seen, err := c.view(ctx, n, l, visit)
		if seen > 0 || !wire.HasCode(err, wire.Denied) && !wire.HasCode(err, wire.Unavailable) {
			return err
		}
		refusal = cmp.Or(refusal, err)
	}
	if refusal == nil {
		return wire.Errorf(wire.Unavailable, "no node that could read %s is up", l).Fix(`"mrnode nodes" shows which are.`)
	}
	return refusal
}

// view has one node read l, and gives the number of files that were begun. It moves to
// another way into the cluster only before the first, since what was visited cannot be taken back.
func (c *Client) view(ctx context.Context, n wire.NodeStatus, l wire.Location, visit Visit) (seen int, ending error) {
	request := wire.Marshal(rpc.ViewRequest{Node: n.ID, Location: l})
	err := c.persist(ctx, math.MaxInt64, func(ctx context.Context, addr string) error {
		reply, err := c.rpc.Stream(ctx, addr, rpc.ViewPath, request)
		if err != nil {
			return err
		}
		defer reply.Close()
		r := &excerptReader{reply: reply, node: n.Name}
		for ending = r.skip(); ending == nil && !r.current.End; ending = r.skip() {
			name := r.current.Name
			r.current, seen = rpc.Excerpt{}, seen+1
			if ending = visit(name, r); ending != nil {
				break
			}
		}
		return nil
	})
	return seen, cmp.Or(err, context.Cause(ctx), ending)
}

// excerptReader reads a node's reply up to the start of the next file.
type excerptReader struct {
	reply   io.Reader
	node    string
	current rpc.Excerpt
}

func (r *excerptReader) Read(p []byte) (int, error) {
	for len(r.current.Data) == 0 {
		switch {
		case r.current.Error != nil:
			return 0, r.current.Error
		case r.current.End || r.current.Name != "":
			return 0, io.EOF
		}
		var err error
		if r.current, err = wire.ReadFrame[rpc.Excerpt](r.reply); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			r.current.Error = wire.Errorf(wire.Unavailable, "node %s stopped before it had sent everything: %v", r.node, err).Fix("Try again.")
		}
	}
	n := copy(p, r.current.Data)
	r.current.Data = r.current.Data[n:]
	return n, nil
}

// skip passes over what is left of a file.
func (r *excerptReader) skip() error {
	_, err := io.Copy(io.Discard, r)
	return err
}
