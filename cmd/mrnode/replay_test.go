package main

import (
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func TestReplayOfAnotherPlatformsJobPointsToProgram(t *testing.T) {
	err := new(replayFlags).equip(replayCommand(), &wire.Job{Spec: wire.JobSpec{Platforms: []string{"plan9/386"}}})
	if err == nil || !strings.Contains(err.Error(), "built for plan9/386") || !strings.Contains(wire.AsError(err).Remedy, "--program") {
		t.Errorf("got %+v", err)
	}
}
