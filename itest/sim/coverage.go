package sim

import "mrnode/raftfsm"

// Case is a situation that some seeds have to reach, or a clean run would prove little.
type Case string

// Coverage counts how often each case was reached.
type Coverage map[Case]int

const (
	adoption              Case = "running attempts adopted"
	backup                Case = "backup started"
	cleanLeave            Case = "node left after a short drain"
	cleanedUp             Case = "staged parts discarded"
	committedAfterDeposal Case = "proposal of a deposed leader committed"
	copiedOutput          Case = "map output copied"
	deposedLeaderAssigned Case = "deposed leader gave out work"
	doubledCommands       Case = "commands committed twice"
	fragileJob            Case = "job reached its third epoch"
	jobRetried            Case = "job retried"
	jobKilled             Case = "job killed"
	jobSucceeded          Case = "job succeeded"
	jobWaits              Case = "job waits for a node that is gone"
	killedTask            Case = "task killed by a user"
	mapOnlySucceeded      Case = "map-only job succeeded"
	pipelineSucceeded     Case = "pipeline succeeded"
	pipelineRetried       Case = "pipeline resumed after its first stage"
	preemptedTwice        Case = "task preempted twice"
	jobHeld               Case = "job held back by a pause or a limit"
	poolRefused           Case = "impossible pool refused"
	omission              Case = "job succeeded with omissions"
	proposalLost          Case = "proposal lost"
	publishedTwice        Case = "publish repeated"
	recovered             Case = "cluster recovered by hand"
	removedNode           Case = "node removed"
	repeatedKey           Case = "submission repeated"
	restoredSnapshot      Case = "snapshot restored"
	staleCallRefused      Case = "old leader refused"
	starvedReduce         Case = "reduce starved"
	voidedReduce          Case = "finished reduce voided"

	failedAttempts  Case = "job failed: out of attempts"
	failedHopeless  Case = "job failed: hopeless"
	failedCounters  Case = "job failed: too many counters"
	failedKillsNode Case = "job failed: task kills nodes"
)

// Cases lists those that even the quick set of seeds must reach.
func Cases() []Case {
	cases := []Case{
		adoption, backup, cleanLeave, cleanedUp, committedAfterDeposal, copiedOutput, deposedLeaderAssigned, doubledCommands,
		fragileJob, jobRetried, jobKilled, jobSucceeded, jobWaits, killedTask, omission, proposalLost, publishedTwice, recovered,
		removedNode, repeatedKey, restoredSnapshot, staleCallRefused, starvedReduce, voidedReduce,
		mapOnlySucceeded, pipelineSucceeded, pipelineRetried, preemptedTwice, jobHeld, poolRefused,
		failedAttempts, failedHopeless, failedCounters, failedKillsNode,
	}
	for move := raftfsm.AddStandby; move <= raftfsm.HandOver; move++ {
		cases = append(cases, Case(move.String()))
	}
	return cases
}

func (w *world) reach(c Case) { w.reached[c]++ }
