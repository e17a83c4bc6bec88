package node

import (
	"testing"

	"mrnode/mr/wire"
)

func TestAMajorityNeedNotWaitForTheRest(t *testing.T) {
	for want, cases := range map[bool][][]wire.NodeID{
		true:  {{"aye"}, {"aye", "silent", "aye"}, {"no", "aye", "silent", "aye", "aye"}},
		false: {{}, {"no"}, {"aye", "no"}, {"aye", "no", "no"}, {"aye", "aye", "no", "no"}},
	} {
		for _, voters := range cases {
			got := majority(voters, func(id wire.NodeID) bool {
				if id == "silent" {
					<-t.Context().Done()
				}
				return id == "aye"
			})
			if got != want {
				t.Errorf("%v gives %v", voters, got)
			}
		}
	}
}
