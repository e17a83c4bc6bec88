package sim

import "time"

const maxBoxes = 7

// network says what gets from one box to another. Both tables go by sender, then receiver.
type network struct {
	drops   [maxBoxes][maxBoxes]bool // every packet
	refuses [maxBoxes][maxBoxes]bool // new connections only, as a firewall does
}

// connects reports whether from could open a connection to a process on to, and get an answer.
func (n *network) connects(from, to *box) bool {
	return to.awake() && !n.refuses[from.index][to.index] && !n.drops[from.index][to.index] && !n.drops[to.index][from.index]
}

// latency is how long a message takes: mostly little, but in a storm sometimes long enough for much to happen meanwhile.
func (w *world) latency() time.Duration {
	if w.stormy && w.chance(5) {
		return w.upTo(400 * time.Millisecond)
	}
	return time.Millisecond + w.upTo(10*time.Millisecond)
}
