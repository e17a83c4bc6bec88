package node

import (
	"log/slog"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// Grants are the settings that can change while a node runs, as in [Config].
type Grants struct {
	Tokens            []trust.Token
	Allow, AllowWrite []string
}

// Reload gives the node the grants that read returns, all or none, and logs which. Calls must not overlap.
func (n *Node) Reload(read func() (Grants, error)) {
	grants, err := read()
	if err == nil {
		err = n.grant(grants)
	}
	if n.reloadFailed.Store(err != nil); err != nil {
		LogError(n.config.Log, "could not reload, and changed nothing", err)
		return
	}
	n.config.Log.Info("reloaded", "tokens", n.checkup().Tokens, "allow", n.allowed.Allow, "allow_write", n.allowed.AllowWrite)
}

func (n *Node) grant(g Grants) (err error) {
	if g.Allow, err = absoluteDirs("--allow", g.Allow); err != nil {
		return err
	}
	if g.AllowWrite, err = absoluteDirs("--allow-write", g.AllowWrite); err != nil {
		return err
	}
	if err := n.cluster.Rotate(g.Tokens); err != nil {
		return err
	}
	if !slices.Equal(g.Allow, n.allowed.Allow) || !slices.Equal(g.AllowWrite, n.allowed.AllowWrite) {
		n.worker.Runner.Allow(g.Allow, g.AllowWrite)
		n.worker.Allow(g.Allow, g.AllowWrite)
	}
	n.allowed = g
	return nil
}

// LogError logs a failure with its remedy.
func LogError(log *slog.Logger, message string, err error) {
	worded := wire.AsError(err)
	log.Error(message, "reason", worded.Message, "remedy", worded.Remedy)
}
