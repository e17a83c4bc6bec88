//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

func TestTwoNodesWhoseLinkIsCut(t *testing.T) {
	t.Parallel()
	c := start(t, lab.Shape{Nodes: 2, Network: true})
	voter := c.Leader()
	standby := c.Others(voter)[0]
	awaitNode(t, c, standby, func(n wire.NodeStatus) bool { return n.Role == wire.Standby })
	near, err := c.NewClient(limited(t), voter)
	must(t, err)
	far, err := c.NewClient(limited(t), standby)
	must(t, err)

	cut := time.Now()
	liftOne, err := voter.Filter("drop", standby)
	must(t, err)
	liftOther, err := standby.Filter("drop", voter)
	must(t, err)
	ctx := limited(t)
	must(t, fleet.Until(ctx, func() error {
		status, err := far.Nodes(ctx)
		if err == nil && (status.Headless == nil || !strings.Contains(status.Headless.Remedy, "mrnode recover")) {
			return fmt.Errorf("the standby says %+v", status)
		}
		return err
	}))
	input := newInput(t, c, 100)
	newJob(t, c, input).shareOutput().submitThrough(near).finish()

	must(t, errors.Join(liftOne(), liftOther()))
	awaitNode(t, c, standby, func(n wire.NodeStatus) bool { return n.State == wire.NodeAlive })
	newJob(t, c, input).shareOutput().submitThrough(far).finish()
	for _, event := range standby.Events() {
		if event.Message == lab.Leading && event.Time.After(cut) {
			t.Errorf("%s led too", standby.Name)
		}
	}
}
