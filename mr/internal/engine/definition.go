package engine

import (
	"cmp"

	"mrnode/mr/wire"
)

// Definition is a stage whose output has pairs of K and V, with all that it reads. It is a recipe, since the job's
// parameters may shape it, and it hides that from the user who holds it. Copies of it are the same stage.
type Definition[K, V any] struct{ recipe *recipe[K, V] }

type recipe[K, V any] struct {
	identity identity
	draft    func(*Builder) Draft[K, V]
}

// identity tells recipes apart by its address.
type identity byte

// Draft is a stage whose format may still change.
type Draft[K, V any] struct {
	Stage Stage // less the function that writes its parts

	// Either Map or Reduce emits the stage's output.
	Map    func(a *Attempt, in *Feed, emit func(K, V)) error
	Reduce func(a *Attempt, in *Group, emit func(K, V)) error

	Start func(*Output) func(K, V) // begins a part
}

// Define wraps a recipe, which is followed once for each [Engine].
func Define[K, V any](draft func(*Builder) Draft[K, V]) Definition[K, V] {
	return Definition[K, V]{&recipe[K, V]{draft: draft}}
}

// Draft follows the recipe.
func (d Definition[K, V]) Draft(b *Builder) Draft[K, V] {
	if d.recipe == nil {
		return Draft[K, V]{}
	}
	return d.recipe.draft(b)
}

// Changed gives another stage, which is d with a change.
func (d Definition[K, V]) Changed(change func(*Builder, *Draft[K, V])) Definition[K, V] {
	return Define(func(b *Builder) Draft[K, V] {
		draft := d.Draft(b)
		change(b, &draft)
		return draft
	})
}

// Builder collects a program.
type Builder struct {
	Params *Params

	program program
	placed  map[*identity]int
	err     error
}

// Refuse makes every task of the job fail with err, unless that is nil or there is an earlier reason.
func (b *Builder) Refuse(err error) { b.err = cmp.Or(b.err, err) }

// Place adds the stage d to the program in the form of as, unless it is there, and gives its index.
func Place[K, V any](b *Builder, d, as Definition[K, V]) int {
	if d.recipe == nil {
		d = Define(d.Draft)
	}
	if index, ok := b.placed[&d.recipe.identity]; ok {
		return index
	}
	draft := as.Draft(b)
	stage := draft.Stage
	switch {
	case draft.Reduce != nil:
		stage.Reduce = func(a *Attempt, in *Group, out *Output) error { return draft.Reduce(a, in, draft.Start(out)) }
	case draft.Map != nil:
		stage.MapOnly = func(a *Attempt, in *Feed, out *Output) error { return draft.Map(a, in, draft.Start(out)) }
	default:
		b.Refuse(wire.Errorf(wire.Invalid, "the job is empty").Fix("Make it with mr.Reduce, mr.Fold, mr.Sort, mr.Join or mr.MapOnly."))
	}
	b.Refuse(b.check(&stage))
	b.placed[&d.recipe.identity] = len(b.program.stages)
	b.program.stages = append(b.program.stages, stage)
	return len(b.program.stages) - 1
}

func (b *Builder) check(s *Stage) error {
	if s.SameGroup != nil && s.Partition == nil && !s.TotalOrder && s.Reducers != 1 {
		return wire.Errorf(wire.Invalid, "the job groups keys by a function, so their hash would split a group among reducers").
			Fix("Add PartitionBy, PartitionFunc or TotalOrder to the pairs, or Reducers(1) to the results.")
	}
	title := wire.Stage{Index: len(b.program.stages), Name: s.Name}.Title()
	for _, earlier := range b.program.blueprint().Stages {
		if earlier.Title() == title {
			return wire.Errorf(wire.Invalid, "two stages are named %q", title).Fix("Give each a name of its own.")
		}
	}
	return nil
}

// New returns an engine for the job whose last stage is d.
func New[K, V any](d Definition[K, V]) *Engine {
	return &Engine{build: func(params []wire.Param) (program, error) {
		b := &Builder{Params: NewParams(params), placed: map[*identity]int{}}
		Place(b, d, d)
		if b.program.params, b.program.misuse = b.Params.declared, b.Params.misuse; b.program.misuse != nil {
			// Whatever else is wrong may only follow from that.
			b.program.stages, b.err = []Stage{{Inputs: []Input{{}}}}, nil
		}
		return b.program, b.err
	}}
}
