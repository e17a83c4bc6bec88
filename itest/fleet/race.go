package fleet

import (
	"context"
	"fmt"
	"os/exec"
)

// DetectRaces builds mrnode again, with the race detector. It needs a C compiler.
func (b Binaries) DetectRaces(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-race", "-buildvcs=false", "-ldflags=-s -w", "-o", b.Mrnode(), "mrnode/cmd/mrnode")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build -race: %w\n%s", err, output)
	}
	return nil
}
