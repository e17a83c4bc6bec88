package membership

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// resolve looks up all the endpoints of HOST:PORT, those of IPv4 first.
func resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	if literal, err := netip.ParseAddrPort(addr); err == nil {
		return []netip.AddrPort{literal}, nil
	}
	host, port, _ := splitAddr(addr)
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, wire.Errorf(wire.Unavailable, "cannot resolve %q: %v", host, err).Fix("Check the name, or give an IP address.")
	}
	var endpoints []netip.AddrPort
	for _, ip := range ips {
		endpoints = append(endpoints, netip.AddrPortFrom(ip.Unmap(), port))
	}
	slices.SortFunc(endpoints, netip.AddrPort.Compare)
	return slices.Compact(endpoints), nil
}

// endpoint resolves the node's own address, since gossip's packets need an IP address.
func (m *Member) endpoint(ctx context.Context) (netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience*m.patience)
	defer cancel()
	endpoints, err := resolve(ctx, m.Addr())
	if err != nil {
		return netip.AddrPort{}, wire.Errorf(wire.Invalid, "cannot advertise %s: %v", m.Addr(), err).
			Fix("Give --advertise an IP address, or a name that resolves on every node.")
	}
	routable := slices.IndexFunc(endpoints, func(e netip.AddrPort) bool { return !e.Addr().IsLoopback() })
	return endpoints[max(routable, 0)], nil
}

// advertised gives the address that a node should tell its peers, some of which are at the addresses in toward.
func advertised(ctx context.Context, setting string, bound netip.AddrPort, toward []string) string {
	if setting = strings.TrimSpace(setting); setting != "" {
		if _, _, complete := splitAddr(setting); complete {
			return setting
		}
		host, _, _ := splitAddr(trust.WithDefaultPort(setting))
		return joinAddr(host, bound.Port())
	}
	ip := bound.Addr()
	if ip.IsUnspecified() {
		var routed bool
		if ip, routed = sourceToward(ctx, toward); !routed {
			ip = bestOwn(ownAddrs())
		}
	}
	return netip.AddrPortFrom(ip, bound.Port()).String()
}

// sourceToward gives the local address by which this machine would reach one of addrs.
func sourceToward(ctx context.Context, addrs []string) (source netip.Addr, ok bool) {
	for _, addr := range addrs {
		endpoints, _ := resolve(ctx, addr)
		for _, endpoint := range endpoints {
			conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(endpoint)) // picks a route and sends nothing
			if err != nil {
				continue
			}
			local := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
			conn.Close()
			if !local.IsLoopback() {
				return local, true
			}
			// A machine's own name often resolves to loopback there, which says nothing of where its peers are.
			if host, _, _ := splitAddr(addr); !ok && (host == "localhost" || net.ParseIP(host) != nil) {
				source, ok = local, true
			}
		}
	}
	return source, ok
}

// ownAddrs lists the addresses of the interfaces that are running.
func ownAddrs() []netip.Addr {
	var own []netip.Addr
	interfaces, _ := net.Interfaces()
	for _, each := range interfaces {
		if each.Flags&net.FlagRunning == 0 {
			continue
		}
		addrs, _ := each.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				own = append(own, prefix.Addr())
			}
		}
	}
	return own
}

// bestOwn prefers IPv4 to IPv6 and a private address to a public one. Loopback is the last resort.
func bestOwn(own []netip.Addr) netip.Addr {
	for _, suits := range []func(netip.Addr) bool{
		func(ip netip.Addr) bool { return ip.Is4() && ip.IsPrivate() },
		func(ip netip.Addr) bool { return ip.Is4() && ip.IsGlobalUnicast() },
		netip.Addr.IsPrivate,
		netip.Addr.IsGlobalUnicast,
	} {
		if i := slices.IndexFunc(own, suits); i >= 0 {
			return own[i]
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
