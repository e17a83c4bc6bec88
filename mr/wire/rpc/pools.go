package rpc

import "mrnode/mr/wire"

// The calls about pools. Each is passed to the leader, and describes the pools afterwards.
const (
	// Pools changes nothing.
	Pools Method[None, wire.Sharing] = "/pools/list"
	// SetPool makes a pool or changes its settings, all or none.
	SetPool Method[PoolChange, wire.Sharing] = "/pools/set"
	// RemovePool forgets a pool's settings, if it has any. Its jobs go on.
	RemovePool Method[string, wire.Sharing] = "/pools/remove"
)

// PoolChange is the request of [SetPool].
type PoolChange struct {
	Name    string       `msgpack:"name"`
	Changes []wire.Param `msgpack:"changes"`
}
