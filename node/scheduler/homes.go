package scheduler

import "mrnode/mr/wire"

// Host is a member that can run a job, whether or not it can now.
type Host struct {
	ID    wire.NodeID
	Slots int
	Fit   bool // it takes the job's work now
}

// Homes says which node gathers each partition while the maps run; none if no host is fit.
//
// Partitions are dealt over all the hosts' slots, and only those that fall to an unfit host are dealt
// again. So a loss moves no other partition, and a new leader arrives at the same homes.
func Homes(job wire.JobID, partitions int, hosts []Host) []wire.NodeID {
	var all, fit []Host
	for slot, dealt := 0, true; dealt; slot++ {
		dealt = false
		for _, host := range hosts {
			if slot >= host.Slots {
				continue
			}
			dealt, all = true, append(all, host)
			if host.Fit {
				fit = append(fit, host)
			}
		}
	}
	homes := make([]wire.NodeID, partitions)
	if len(fit) == 0 {
		return homes
	}
	moved := 0
	for p := range homes {
		// Starting at the job's ID keeps jobs with one reducer from all choosing the same node.
		host := all[(int(job%wire.JobID(len(all)))+p)%len(all)]
		if !host.Fit {
			host = fit[moved%len(fit)]
			moved++
		}
		homes[p] = host.ID
	}
	return homes
}
