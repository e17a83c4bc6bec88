package membership

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

const (
	defaultPatience = 500 * time.Millisecond

	// A name and an address must fit together in gossip's 512 bytes.
	maxName = 100
	maxHost = 253
)

// Config says how a node finds its cluster. The directory remembers Listen,
// Advertise, Name, Seeds and Expect, so an empty one means "as last time".
type Config struct {
	Dir       string // the node's state directory
	Listen    string
	Advertise string
	Name      string
	Tokens    []trust.Token // nil: those in Dir, or a new one when founding
	Found     bool          // found a cluster if Dir is in none and there are no seeds
	Seeds     []string
	Expect    int  // found a cluster with the seeds once this many nodes agree
	NoVote    bool // be a founder only if no other node can
	Patience  time.Duration
	Log       *slog.Logger
}

// normalized checks the settings and fills in the ports and defaults that need no stored state.
func (c Config) normalized() (Config, error) {
	c.Patience = cmp.Or(c.Patience, defaultPatience)
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	switch {
	case c.Dir == "":
		return c, wire.Errorf(wire.Invalid, "the node has no directory").Fix("Give one with --dir.")
	case c.Patience < time.Millisecond:
		return c, wire.Errorf(wire.Invalid, "a patience of %v is too short", c.Patience).Fix("Give --patience a time such as 500ms or 2s.")
	case c.Expect < 0:
		return c, wire.Errorf(wire.Invalid, "cannot expect %d nodes", c.Expect).Fix("Give --expect the number of nodes that found the cluster.")
	case len(c.Name) > maxName || !plain(c.Name):
		return c, wire.Errorf(wire.Invalid, "%.120q cannot be a node's name", c.Name).
			Fix("Give --name up to %d printable characters without spaces.", maxName)
	}

	if c.Listen != "" {
		c.Listen = trust.WithDefaultPort(c.Listen)
		if _, _, ok := splitAddr(c.Listen); !ok {
			return c, wire.Errorf(wire.Invalid, "cannot listen on %.300q: it is not an address", c.Listen).Fix("Give --listen as HOST:PORT or :PORT.")
		}
	}
	if c.Advertise != "" && !reachable(trust.WithDefaultPort(c.Advertise)) {
		return c, wire.Errorf(wire.Invalid, "cannot advertise %.300q: no peer could connect to it", c.Advertise).
			Fix("Give --advertise the HOST or HOST:PORT at which other nodes reach this one.")
	}

	var seeds []string
	for _, seed := range strings.FieldsFunc(strings.Join(c.Seeds, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if _, err := trust.ParseToken(seed); err == nil {
			return c, wire.Errorf(wire.Invalid, "a token was given in place of a peer").Fix("The token goes in MRNODE_TOKEN or --token-file.")
		}
		addr := trust.WithDefaultPort(seed)
		if !reachable(addr) {
			return c, wire.Errorf(wire.Invalid, "%.300q is not a peer's address", seed).Fix("Name a peer as HOST or HOST:PORT.")
		}
		seeds = append(seeds, addr)
	}
	slices.Sort(seeds)
	c.Seeds = slices.Compact(seeds)
	return c, nil
}

// plain reports whether text is one printable word.
func plain(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

func splitAddr(addr string) (host string, port uint16, ok bool) {
	host, digits, err := net.SplitHostPort(addr)
	if err != nil || len(host) > maxHost || !plain(host) || strings.Contains(host, "/") {
		return "", 0, false
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	return host, uint16(number), err == nil
}

func joinAddr(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// reachable reports whether addr names one host and one port.
func reachable(addr string) bool {
	host, port, ok := splitAddr(addr)
	return ok && host != "" && port != 0 && !net.ParseIP(host).IsUnspecified()
}

// defaultName tells apart the nodes of one machine by their ports.
func defaultName(port uint16) string {
	host, err := os.Hostname()
	if err != nil || host == "" || !plain(host) {
		host = "node"
	}
	if port == trust.DefaultPort {
		return host
	}
	return fmt.Sprintf("%s-%d", host, port)
}
