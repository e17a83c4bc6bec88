package proctree

import (
	"os"
	"os/exec"
	"testing"

	"mrnode/mr/wire/offheap"
)

func TestStartingACommandDoesNotDoubleAProcess(t *testing.T) {
	const held = 64 << 20
	data, err := offheap.Map(held) // on the heap, as much garbage would gather beside it
	if err != nil {
		t.Fatal(err)
	}
	defer offheap.Unmap(data)
	for i := 0; i < held; i += os.Getpagesize() {
		data[i] = 1
	}
	alone := Memory(os.Getpid(), Proportional)
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 200 && err == nil; i++ {
			err = exec.CommandContext(t.Context(), "true").Run()
		}
		done <- err
	}()
	var most int64
	for len(done) == 0 {
		most = max(most, Memory(os.Getpid(), Proportional))
	}
	if err := <-done; err != nil || alone < held || most > alone+held/2 {
		t.Errorf("%d MiB alone and %d MiB while starting commands: %v", alone>>20, most>>20, err)
	}
}
