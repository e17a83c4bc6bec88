package mr

import "mrnode/mr/internal/engine"

// Generic code is compiled in the job's own package, where a method of the engine can be inlined only if this package
// has inlined it too. These are called for each record.
func init() {
	_ = func(a *engine.Attempt, g *engine.Group, out *engine.Output) bool {
		a.Stage(nil)
		g.Tick()
		out.EndLine()
		return a.EmitErr() != nil || a.Trying() || a.TrialOver()
	}
}
