package raftfsm

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"mrnode/mr/wire"
)

// Move is a way to change one node's seat.
type Move uint8

// The moves.
const (
	AddStandby Move = iota + 1
	Promote         // from standby to voter
	Demote          // from voter to standby
	Unseat
	HandOver // make that voter the leader
)

func (m Move) String() string {
	return [...]string{"none", "add standby", "promote", "demote", "unseat", "hand over"}[m]
}

// SeatChange is one change to Raft's configuration.
type SeatChange struct {
	Move Move
	Node wire.NodeID
}

// Seats gives the latest configuration that this node knows, each list sorted.
func (l *Log) Seats() (voters, standbys []wire.NodeID) {
	for _, server := range l.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			voters = append(voters, wire.NodeID(server.ID))
		} else {
			standbys = append(standbys, wire.NodeID(server.ID))
		}
	}
	slices.Sort(voters)
	slices.Sort(standbys)
	return voters, standbys
}

// ChangeSeat makes a change and waits until it is committed.
func (l *Log) ChangeSeat(ctx context.Context, change SeatChange) error {
	id, address, timeout := raft.ServerID(change.Node), raft.ServerAddress(change.Node), 10*l.patience
	switch change.Move {
	case AddStandby:
		return await(ctx, l.raft.AddNonvoter(id, address, 0, timeout))
	case Promote:
		return await(ctx, l.raft.AddVoter(id, address, 0, timeout))
	case Demote:
		return await(ctx, l.raft.DemoteVoter(id, 0, timeout))
	case Unseat:
		return await(ctx, l.raft.RemoveServer(id, 0, timeout))
	case HandOver:
		return await(ctx, l.raft.LeadershipTransferToServer(id, address))
	}
	return fmt.Errorf("unknown move %d", change.Move)
}
