package sim

import (
	"slices"

	"mrnode/gossip"
	"mrnode/mr/wire"
)

// spreadRumours brings what gossip tells each leader closer to the truth. In a storm it is late, and sometimes wrong.
func (w *world) spreadRumours() {
	for _, r := range w.reigns() {
		before := slices.Clone(r.peers)
		r.hearRumours()
		if !slices.Equal(before, r.peers) {
			r.after(0, func() { r.step(r.observe) })
		}
	}
}

func (r *reign) hearRumours() {
	w := r.w
	for _, b := range w.boxes {
		if !slices.ContainsFunc(r.peers, func(p gossip.Peer) bool { return p.ID == b.profile.ID }) {
			r.peers = append(r.peers, gossip.Peer{ID: b.profile.ID, Name: b.profile.Name, Addr: b.profile.Name + ":7450"})
		}
	}
	for i := range r.peers {
		switch peer := &r.peers[i]; {
		case !w.stormy || w.chance(50):
			peer.Alive = r.seemsAlive(peer.ID)
		case w.chance(5):
			peer.Alive = !peer.Alive
		}
	}
}

func (r *reign) seemsAlive(id wire.NodeID) bool {
	b := r.w.boxOf(id)
	return b != nil && b.awake() && !r.w.drops[b.index][r.host.index]
}
