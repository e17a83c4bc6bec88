// Package client submits jobs to a cluster, follows them and brings their output back.
//
//	c, err := client.Connect(client.Target{})
//	...
//	defer c.Close()
//	job, err := c.Run(ctx, client.Request{Program: "./wordcount", Inputs: []string{"logs"}, Output: "counts"})
//	...
//	fmt.Println(job.Counter("words", "misspelt"))
//
// Errors wrap a [wire.Error], which has a code and a remedy. For a program that loops over jobs, see [Series],
// or package mrnode/mr/driver, which needs no cluster.
//
// Most programs need only [Connect], [Request] and the methods of [Client] that take those or a job's ID. [Job],
// [Program] and the functions that parse are the separate steps, for a tool that shows each, as the mrnode command does.
//
// A client talks to one node at a time and moves to another when that one dies, freezes or loses
// touch with the leader. Until the cluster has answered once, it gives up within seconds. After that
// it has work in hand, and waits for the cluster to return for as long as the call's context lasts.
package client

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/trust"
)

// Config says how to reach a cluster.
type Config struct {
	Addrs  []string                      // any of its nodes; the client learns of the others
	Tokens []trust.Token                 // any one that a node accepts will do
	Reread func() ([]trust.Token, error) // if set, gives the tokens anew when a node refuses them, as after a rotation
	Notice func(message string)          // if set, is told of each outage that the client waits out, and of whatever else a user should know
}

// Client is a user's connection to a cluster. It is safe for concurrent use.
type Client struct {
	rpc    *rpc.Client
	route  route
	limits limits
	notice func(string)

	served  atomic.Bool // the cluster has answered, so an outage is waited out
	waiting atomic.Bool // the present outage has been announced
}

// New makes a client. It connects at the first call.
func New(config Config) (*Client, error) {
	if len(config.Addrs) == 0 {
		return nil, wire.Errorf(wire.Invalid, "no node's address was given").Fix("Give one as HOST or HOST:PORT.")
	}
	credentials, err := trust.NewCredentials(config.Tokens...)
	if err != nil {
		return nil, err
	}
	var addrs []string
	for _, addr := range config.Addrs {
		addrs = append(addrs, trust.WithDefaultPort(addr))
	}
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := credentials.DialClient(ctx, addr)
		if wire.HasCode(err, wire.Denied) && config.Reread != nil {
			if tokens, unread := config.Reread(); unread == nil && credentials.Replace(tokens) == nil {
				return credentials.DialClient(ctx, addr)
			}
		}
		return conn, err
	}
	return newClient(dial, addrs, config.Notice), nil
}

// Embedded makes a client of a node in this process.
func Embedded(dial func(context.Context) (net.Conn, error)) *Client {
	return newClient(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }, []string{"embedded"}, nil)
}

func newClient(dial func(context.Context, string) (net.Conn, error), addrs []string, notice func(string)) *Client {
	if notice == nil {
		notice = func(string) {}
	}
	c := &Client{rpc: rpc.NewClient(dial), limits: defaultLimits(), notice: notice}
	c.route.learn(addrs)
	return c
}

// Close drops the client's connections. Jobs go on.
func (c *Client) Close() { c.rpc.Close() }

// route is the nodes that a client knows of, and the one that it uses.
type route struct {
	search  sync.Mutex // held while looking for a node, so that concurrent calls share what is found
	mu      sync.Mutex
	addrs   []string // in the order in which to try them
	current string
}

func (r *route) learn(addrs []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, addr := range addrs {
		if !slices.Contains(r.addrs, addr) {
			r.addrs = append(r.addrs, addr)
		}
	}
}

func (r *route) view() (current string, addrs []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current, slices.Clone(r.addrs)
}

func (r *route) use(addr string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = addr
}

// avoid makes addr the last resort.
func (r *route) avoid(addr string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addrs = append(slices.DeleteFunc(r.addrs, func(a string) bool { return a == addr }), addr)
	if r.current == addr {
		r.current = ""
	}
}
