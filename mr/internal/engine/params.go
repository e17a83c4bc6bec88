package engine

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
)

// Params matches the parameters that a job was given with those that its program declares.
type Params struct {
	given    []wire.Param
	declared []string
	misuse   *wire.Error
}

// NewParams starts with none declared.
func NewParams(given []wire.Param) *Params { return &Params{given: given} }

// Declare adds a name, and gives its value if there is one.
func (p *Params) Declare(name string) (value string, given bool) {
	if !slices.Contains(p.declared, name) {
		p.declared = append(p.declared, name)
	}
	i := slices.IndexFunc(p.given, func(p wire.Param) bool { return p.Name == name })
	if i < 0 {
		return "", false
	}
	return p.given[i].Value, true
}

// Declared lists the names so far.
func (p *Params) Declared() []string { return p.declared }

// Refuse notes why the job cannot run with these parameters, unless there is an earlier reason.
func (p *Params) Refuse(why *wire.Error) { p.misuse = cmp.Or(p.misuse, why) }

// Misuse gives that reason, if there is one.
func (p *Params) Misuse() *wire.Error { return p.misuse }
