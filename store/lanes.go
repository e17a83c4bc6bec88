package store

import "mrnode/mr/wire"

// lanes are the instances of a job that take writes. Badger copies values on one goroutine
// for each instance, so writers that coincide are given different ones.
type lanes struct {
	turns chan struct{} // holds a token for each write under way
	free  []*instance   // guarded by the store's lock
}

// write stores a value in one of a job's instances, and gives the caller a reference to that.
func (s *Store) write(job wire.JobID, key, value []byte) (*instance, error) {
	l, err := s.lanesOf(job)
	if err != nil {
		return nil, err
	}
	l.turns <- struct{}{}
	defer func() { <-l.turns }()
	// Where there are other disks, a write that fails goes on to the next lane or the next disk.
	retries := (len(s.scratch) - 1) * (s.limits.lanes + 1)
	for {
		in := s.takeLane(l)
		if in == nil {
			in, err = s.createInstance(job, len(value))
		}
		if in != nil {
			var stored bool
			stored, err = in.write(key, value)
			if stored || retries == 0 && wire.HasCode(err, wire.DiskFault) { // a refusal for lack of room leaves it usable
				s.mu.Lock()
				l.free = append(l.free, in)
				s.mu.Unlock()
			}
			if stored {
				return in, nil
			}
			err = in.disk.fail(err)
			s.release(in)
		}
		if err == nil {
			continue
		}
		if retries--; retries < 0 || !wire.HasCode(err, wire.DiskFault) {
			return nil, err
		}
	}
}

// explain adds to a refusal for lack of room how much the job has here already.
func (s *Store) explain(job wire.JobID, err error) error {
	if !wire.HasCode(err, wire.DiskFault) {
		return err
	}
	var size int64
	s.mu.Lock()
	for in := range s.instances {
		if in.job == job {
			size += in.claim.size()
		}
	}
	s.mu.Unlock()
	if size == 0 {
		return err
	}
	refusal := wire.AsError(err)
	return wire.Errorf(wire.DiskFault, "job %s needs room for more than its %s of map output here, and %s", job, sizeText(size), refusal.Message).
		Fix("%s", refusal.Remedy)
}

func (s *Store) lanesOf(job wire.JobID) (*lanes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(job); err != nil {
		return nil, err
	}
	if s.lanes[job] == nil {
		s.lanes[job] = &lanes{turns: make(chan struct{}, s.limits.lanes)}
	}
	return s.lanes[job], nil
}

// takeLane gives a reference to the instance written last, or nil if none is free.
func (s *Store) takeLane(l *lanes) *instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(l.free) > 0 {
		in := l.free[len(l.free)-1]
		l.free = l.free[:len(l.free)-1]
		if in.refs > 0 {
			in.refs++
			return in
		}
	}
	return nil
}
