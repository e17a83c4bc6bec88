package wire

import "time"

// JobState is where a job is in its life.
type JobState string

// The states of a job.
const (
	JobUploading JobState = "uploading" // has its ID, but is not yet acknowledged or listed
	JobQueued    JobState = "queued"
	JobRunning   JobState = "running"
	JobSucceeded JobState = "succeeded"
	JobFailed    JobState = "failed"
	JobKilled    JobState = "killed"
)

// Ended reports whether the job will do no more unless it is retried.
func (s JobState) Ended() bool { return s == JobSucceeded || s == JobFailed || s == JobKilled }

// JobStatus is a job as users see it.
type JobStatus struct {
	ID        JobID         `msgpack:"id"`
	Name      string        `msgpack:"name"`
	Key       string        `msgpack:"key"`
	State     JobState      `msgpack:"state"`
	User      string        `msgpack:"user"`
	Pool      string        `msgpack:"pool"` // that it is in now; empty once it has ended
	Settings  Settings      `msgpack:"settings"`
	Inputs    []Location    `msgpack:"inputs"`
	Output    Location      `msgpack:"output"`
	Submitted time.Time     `msgpack:"submitted"` // by the leader's clock: for show only
	Elapsed   time.Duration `msgpack:"elapsed"`
	Maps      PhaseStatus   `msgpack:"maps"` // these and the counters are sums over a pipeline's stages
	Reduces   PhaseStatus   `msgpack:"reduces"`
	Waiting   string        `msgpack:"waiting"` // why nothing of the job is running, if so
	Backlog   string        `msgpack:"backlog"` // while some of its tasks run, why others do not: a whole clause
	Awaited   []string      `msgpack:"awaited"` // the nodes that are away while their own files are still to be read
	Error     *Error        `msgpack:"error"`   // why it failed

	Retryable   bool `msgpack:"retryable"`        // it failed or was killed, and its finished work is still kept
	Staged      bool `msgpack:"staged,omitempty"` // staged parts may still lie beside its output
	Uncollected bool `msgpack:"uncollected"`      // its output waits in the cluster for a client

	// A listing of all jobs leaves these out.
	Counters []Counter       `msgpack:"counters"` // sorted
	Running  []AttemptStatus `msgpack:"running"`
	Failures []FailureStatus `msgpack:"failures"` // the latest few, oldest first
	Omitted  []Omission      `msgpack:"omitted"`
	Coverage []Coverage      `msgpack:"coverage"`
	Hidden   int             `msgpack:"hidden,omitempty"` // as [Listing.Hidden], of all its inputs
	Stages   []StageStatus   `msgpack:"stages"`           // in order; none unless it is a pipeline
}

// StageStatus is one stage of a pipeline.
type StageStatus struct {
	Job     JobID       `msgpack:"job"` // names the stage to commands about its tasks
	Name    string      `msgpack:"name"`
	After   []string    `msgpack:"after"` // the stages that it reads
	State   JobState    `msgpack:"state"`
	Maps    PhaseStatus `msgpack:"maps"`
	Reduces PhaseStatus `msgpack:"reduces"`
}

// PhaseStatus counts a job's maps or its reduces.
type PhaseStatus struct {
	Total    int     `msgpack:"total"`
	Running  int     `msgpack:"running"`
	Done     int     `msgpack:"done"`
	Fraction float64 `msgpack:"fraction"` // of the work, with that of running tasks
	Failed   int64   `msgpack:"failed"`   // attempts
	Killed   int64   `msgpack:"killed"`
}

// AttemptStatus is a running attempt.
type AttemptStatus struct {
	Job      JobID         `msgpack:"job"` // of its stage
	Task     TaskID        `msgpack:"task"`
	Attempt  AttemptID     `msgpack:"attempt"`
	Node     string        `msgpack:"node"` // its name
	Elapsed  time.Duration `msgpack:"elapsed"`
	Fraction float64       `msgpack:"fraction"`
	Status   string        `msgpack:"status"` // the task's own words
}

// FailureStatus is a failed attempt.
type FailureStatus struct {
	Job     JobID     `msgpack:"job"` // of its stage
	Task    TaskID    `msgpack:"task"`
	Attempt AttemptID `msgpack:"attempt"`
	Node    string    `msgpack:"node"` // its name
	Failure Failure   `msgpack:"failure"`
}

// NodeState is how a node is doing.
type NodeState string

// The states of a node.
const (
	NodeAlive    NodeState = "alive"
	NodeSuspect  NodeState = "suspect" // gossip hears it but the leader does not
	NodeDead     NodeState = "dead"
	NodeDraining NodeState = "draining"
)

// Role is a node's seat in Raft.
type Role string

// The roles of a node.
const (
	Leader  Role = "leader"
	Voter   Role = "voter"
	Standby Role = "standby" // follows the log, ready to take a voter's seat
	Worker  Role = "worker"
)

// NodeStatus is a node as users see it.
type NodeStatus struct {
	ID       NodeID    `msgpack:"id"`
	Name     string    `msgpack:"name"`
	Addr     string    `msgpack:"addr"`
	State    NodeState `msgpack:"state"`
	Role     Role      `msgpack:"role"`
	Platform string    `msgpack:"platform"`
	Labels   []Label   `msgpack:"labels"`
	Slots    int       `msgpack:"slots"`
	Running  int       `msgpack:"running"`
	Memory   int64     `msgpack:"memory"`
	Disk     Space     `msgpack:"disk"`
	Drained  bool      `msgpack:"drained"` // it holds nothing that the cluster needs, and can be stopped
	Notes    []string  `msgpack:"notes"`   // why it takes no work, a wrong clock, and the like
}

// ClusterStatus is the nodes and what their loss would mean.
type ClusterStatus struct {
	Nodes    []NodeStatus `msgpack:"nodes"` // by name
	Term     Term         `msgpack:"term"`
	Margin   string       `msgpack:"margin"`   // in sentences: which losses the cluster can bear
	Headless *Error       `msgpack:"headless"` // set if there is no leader, so that this is one node's own view
}
