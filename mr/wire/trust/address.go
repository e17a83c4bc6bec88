package trust

import (
	"net"
	"strconv"
	"strings"
)

// DefaultPort is where a node listens unless told otherwise, for both TCP and UDP.
const DefaultPort = 7450

// WithDefaultPort adds [DefaultPort] to a host name or IP address that has no port.
func WithDefaultPort(addr string) string {
	addr = strings.TrimSpace(addr)
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host = strings.TrimSuffix(strings.TrimPrefix(addr, "["), "]")
	} else if port != "" {
		return addr
	}
	return net.JoinHostPort(host, strconv.Itoa(DefaultPort))
}
