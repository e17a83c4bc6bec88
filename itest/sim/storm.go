package sim

import "time"

// storm has users work while things break. Each seed has only a few kinds of fault, since a run that has all of them gets little done.
func (w *world) storm() {
	w.stormy = true
	length := 5*time.Second + w.upTo(20*time.Second)
	fury := oneOf(w.dice, 1, 1, 1, 3) // how many times the usual length, work and trouble
	length *= time.Duration(fury)
	during := func(times int, happen func()) {
		for range times * fury {
			w.after(w.upTo(length), happen)
		}
	}
	for range (1 + w.IntN(3)) * fury {
		w.after(w.upTo(length/2), func() { w.submit(w.newProgram()) })
	}
	during(w.IntN(6), w.meddle)
	if w.chance(60) {
		w.after(3*time.Second, w.hastenPreemption)
		during(w.IntN(5), w.reshare)
	}
	faults := []func(*box){
		w.crash, w.cutPower, w.blackOut, w.terminate, w.freeze, w.wipe, w.isolate, w.split, w.dropOneWay, w.firewall,
		w.breakStream, w.campaign, w.fillDisk, w.corrupt, w.rot, w.slowDown, w.makeFlaky, w.administer,
	}
	for range fury + w.IntN(4) {
		fault := oneOf(w.dice, faults...)
		during(1+w.IntN(5), func() { fault(w.victim()) })
	}
	w.pass(length)
	w.stormy = false
}

// victim picks a box, with a leaning toward the leader.
func (w *world) victim() *box {
	if w.raft.leader != nil && w.chance(25) {
		return w.raft.leader.host.box
	}
	return oneOf(w.dice, w.boxes...)
}

// downtime is how long a fault lasts: from less than any timeout to more than a voter's grace period.
func (w *world) downtime() time.Duration {
	return 500*time.Millisecond + w.upTo(oneOf(w.dice, time.Second, 6*time.Second, 18*time.Second))
}

// forAWhile sets a flag, and clears it later.
func (w *world) forAWhile(flag *bool, span time.Duration) {
	*flag = true
	w.after(span, func() { *flag = false })
}

func (w *world) crash(b *box)    { b.stop(crash, w.downtime()) }
func (w *world) cutPower(b *box) { b.stop(powerLoss, w.downtime()) }

func (w *world) blackOut(*box) {
	for _, b := range w.boxes {
		b.stop(powerLoss, 500*time.Millisecond+w.upTo(2*time.Second))
	}
}

func (w *world) terminate(b *box) {
	if p := b.process; p != nil {
		w.note("%s is told to stop", b)
		p.do(p.leave)
	}
}

func (w *world) freeze(b *box) {
	if p := b.process; b.awake() {
		w.note("%s freezes", b)
		p.frozen = true
		w.after(w.downtime(), p.thaw)
	}
}

func (w *world) wipe(b *box) {
	w.note("%s is wiped", b)
	b.stop(oneOf(w.dice, crash, powerLoss), w.downtime())
	b.wipe()
	w.ledger.seatsRetired = true
}

func (w *world) isolate(b *box) { w.partition(1 << b.index) }
func (w *world) split(*box)     { w.partition(w.IntN(1 << len(w.boxes))) }

// partition parts the boxes whose bits are set in side from the rest.
func (w *world) partition(side int) {
	span := w.downtime()
	w.note("boxes %07b are cut off for %s", side, span)
	for from := range w.boxes {
		for to := range w.boxes {
			if side>>from&1 != side>>to&1 {
				w.forAWhile(&w.drops[from][to], span)
			}
		}
	}
}

func (w *world) dropOneWay(b *box) { w.blockOneWay(b, &w.drops) }
func (w *world) firewall(b *box)   { w.blockOneWay(b, &w.refuses) }

// blockOneWay blocks the way to a box, or else from it, for most others.
func (w *world) blockOneWay(b *box, table *[maxBoxes][maxBoxes]bool) {
	span, inward := w.downtime(), w.chance(50)
	w.note("%s is blocked one way for %s (inward: %t)", b, span, inward)
	for other := range w.boxes {
		switch {
		case other == b.index || w.chance(25):
		case inward:
			w.forAWhile(&table[other][b.index], span)
		default:
			w.forAWhile(&table[b.index][other], span)
		}
	}
}

func (w *world) breakStream(b *box) {
	if b.process != nil && b.process.stream != nil {
		w.note("the stream to %s breaks", b)
		s := b.process.stream
		oneOf(w.dice, &s.down, &s.up).broken = true
	}
}

func (w *world) fillDisk(b *box) {
	w.note("the disk of %s fills", b)
	w.ledger.diskFilled = true
	w.forAWhile(&b.disk.full, 3*w.downtime())
}

func (w *world) corrupt(b *box) {
	for i := range b.disk.outputs {
		b.disk.outputs[i].corrupt = b.disk.outputs[i].corrupt || w.chance(50)
	}
}

// rot goes on corrupting what a box stores.
func (w *world) rot(b *box) {
	for range 20 {
		w.after(w.upTo(8*time.Second), func() { w.corrupt(b) })
	}
}

func (w *world) slowDown(b *box) {
	b.slowness = 10
	w.after(w.downtime(), func() { b.slowness = 1 })
}

func (w *world) makeFlaky(b *box) { w.forAWhile(&b.flaky, w.downtime()) }
