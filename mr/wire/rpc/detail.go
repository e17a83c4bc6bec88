package rpc

import "mrnode/mr/wire"

// Detail is [Status] with the job's timeline.
const Detail Method[wire.JobID, wire.JobDetail] = "/jobs/detail"
