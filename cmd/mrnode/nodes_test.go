package main

import (
	"regexp"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func TestUnknownCapacityIsNotShownAsNone(t *testing.T) {
	var text strings.Builder
	err := writeNodes(&text, wire.ClusterStatus{Nodes: []wire.NodeStatus{{Name: "a", Role: wire.Voter}, {Name: "b", Slots: 2, Memory: 1 << 30}}})
	if err != nil || !regexp.MustCompile(`\na +voter +- +-\nb +0/2 +1`).MatchString(text.String()) {
		t.Errorf("got %v and\n%s", err, &text)
	}
}
