package rpc

import (
	"time"

	"mrnode/mr/wire"
)

// None is the request or the reply of a call that needs none.
type None struct{}

// The calls that users make. Any node takes them and passes them to the leader. While there is no
// leader it waits a few seconds for one, then answers [wire.Unavailable] and names the missing voters.
const (
	// Reserve checks a job's shared locations, gives it an ID, reserves its output and takes a lease
	// for its uploads. If a job has that key already it is returned instead, in whatever state it is.
	Reserve Method[wire.JobSpec, wire.JobStatus] = "/jobs/reserve"
	// Survey says what a job would read, on any node that it would read from, and changes nothing.
	Survey Method[wire.JobSpec, wire.Survey] = "/jobs/survey"
	// Renew extends the lease of a job that is uploading by [Lease].
	Renew Method[wire.JobID, None] = "/jobs/renew"
	// Abandon drops a job that is still uploading.
	Abandon Method[wire.JobID, None] = "/jobs/abandon"
	// Describe has a node ask a reserved job's program for its blueprint, and checks the job against that.
	// The payload needs only its programs and resources.
	Describe Method[Submission, wire.Blueprint] = "/jobs/describe"
	// Submit queues a reserved job. The reply is its acknowledgement.
	Submit Method[Submission, None] = "/jobs/submit"
	// JobsAfter lists the jobs that come after an ID, oldest first, a page at a time.
	JobsAfter Method[wire.JobID, JobPage] = "/jobs/after"
	// Status describes one job.
	Status Method[wire.JobID, wire.JobStatus] = "/jobs/status"
	// Wait is Status, answered when the job ends or the time is up.
	Wait Method[WaitRequest, wire.JobStatus] = "/jobs/wait"
	// Kill stops a job, unless it has ended or its output is sealed, and describes it afterwards.
	Kill Method[KillRequest, wire.JobStatus] = "/jobs/kill"
	// KillTask stops a task's running attempts, which does not count against it. The task runs again.
	KillTask Method[KillTaskRequest, None] = "/jobs/kill-task"
	// Set changes live settings of a job that has not succeeded, all or none, and describes it afterwards.
	Set Method[SetRequest, wire.JobStatus] = "/jobs/set"
	// Retry resumes a failed or killed job. On a job that is running it does nothing.
	Retry Method[wire.JobID, wire.JobStatus] = "/jobs/retry"
	// Result lists the parts of a job whose output waits for a client.
	Result Method[wire.JobID, wire.Manifest] = "/jobs/result"
	// Collect says that the client has the output safe, so the cluster may delete it.
	Collect Method[wire.JobID, None] = "/jobs/collect"

	// BeginPut reserves a dataset's name, and gives the ID that owns its chunks. [Renew] and [Abandon] take that ID.
	BeginPut Method[PutRequest, wire.JobID] = "/datasets/begin"
	// FinishPut makes a dataset visible.
	FinishPut Method[PutResult, None] = "/datasets/finish"
	// Datasets lists the datasets, by name.
	Datasets Method[None, []wire.Dataset] = "/datasets/list"
	// FindDataset gives the dataset of that name.
	FindDataset Method[string, wire.Dataset] = "/datasets/find"
	// RemoveDataset frees the name of the dataset with that ID. Its chunks go once no job reads them.
	RemoveDataset Method[wire.JobID, None] = "/datasets/remove"

	// Nodes describes the cluster. With no leader it still answers, and says so.
	Nodes Method[None, wire.ClusterStatus] = "/nodes/list"
	// Drain starts or undoes a drain. The node shows as drained once it is safe to stop.
	Drain Method[DrainRequest, wire.NodeID] = "/nodes/drain"
	// Remove forgets a dead node, given by name or ID.
	Remove Method[string, None] = "/nodes/remove"
	// Addresses gives the addresses of the live nodes, for a client to fall back on. It needs no leader.
	Addresses Method[None, []string] = "/nodes/addresses"
)

// Lease is how long a job may stay uploading without a call to [Renew].
const Lease = time.Minute

// Submission is the request of [Describe] and, with the reply to that, of [Submit].
type Submission struct {
	Job       wire.JobID     `msgpack:"job"`
	Payload   wire.Payload   `msgpack:"payload"`
	Blueprint wire.Blueprint `msgpack:"blueprint"`
}

// JobPage is the reply of [JobsAfter].
type JobPage struct {
	Jobs []wire.JobStatus `msgpack:"jobs"`
	More bool             `msgpack:"more"` // others follow the last of these
}

// SetRequest is the request of [Set].
type SetRequest struct {
	Job     wire.JobID   `msgpack:"job"`
	Changes []wire.Param `msgpack:"changes"`
}

// PutRequest is the request of [BeginPut].
type PutRequest struct {
	Name string `msgpack:"name"`
	Key  string `msgpack:"key"` // random, so that the call is safe to repeat
}

// PutResult is the request of [FinishPut].
type PutResult struct {
	ID       wire.JobID    `msgpack:"id"`
	Contents wire.Contents `msgpack:"contents"`
}

// WaitRequest is the request of [Wait].
type WaitRequest struct {
	Job    wire.JobID    `msgpack:"job"`
	AtMost time.Duration `msgpack:"at_most"`
}

// KillRequest is the request of [Kill].
type KillRequest struct {
	Job     wire.JobID `msgpack:"job"`
	Discard bool       `msgpack:"discard"` // also give up at once whatever is kept for a retry or for a client
}

// KillTaskRequest is the request of [KillTask].
type KillTaskRequest struct {
	Job  wire.JobID  `msgpack:"job"`
	Task wire.TaskID `msgpack:"task"`
}

// DrainRequest is the request of [Drain].
type DrainRequest struct {
	Node string `msgpack:"node"` // a name or an ID
	Undo bool   `msgpack:"undo"`
}
