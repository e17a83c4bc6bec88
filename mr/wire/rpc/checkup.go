package rpc

import "mrnode/mr/wire"

// Checkups has every node that can be reached examine itself and try all the others. It needs no leader.
const Checkups Method[None, []wire.Checkup] = "/nodes/checkups"
