package location

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

// On the embedded node, which has no peer and never restarts, a stage leaves its output in plain files that are
// written once, never synced and read where they lie. To the log it is a dataset like any other, with an empty index.

func (a Access) stagesDir() string { return filepath.Join(a.Dir, "stages") }

func (a Access) stagePath(stage wire.JobID) string {
	return filepath.Join(a.stagesDir(), stage.String(), "output")
}

// Dataset finds one of those that a job reads.
func Dataset(job *wire.Job, l wire.Location) (index int, err error) {
	if index = slices.IndexFunc(job.Datasets, func(d wire.Dataset) bool { return d.Name == l.Path }); index < 0 {
		err = wire.Errorf(wire.Invalid, "%s was not found when the job was submitted", l)
	}
	return index, err
}

func (a Access) stageInput(job *wire.Job, index int, l wire.Location) (Input, error) {
	i, err := Dataset(job, l)
	if err != nil {
		return nil, err
	}
	return &fileInput{index: index, pattern: a.stagePath(job.Datasets[i].ID), tree: files.OS{}, opener: opener{tree: files.OS{}}}, nil
}

type stageOutput struct{ fileOutput }

func (a Access) stageOutput(stage wire.JobID, local Local) stageOutput {
	return stageOutput{fileOutput{files.Output{Tree: files.OS{}, Path: a.stagePath(stage), Cluster: a.Cluster, Job: stage, Scratch: true}, local, nil}}
}

// Discard keeps the staged parts, which a retry may want. [Access.SweepStages] removes them.
func (stageOutput) Discard(context.Context) error { return nil }

func (o stageOutput) Publish(ctx context.Context, m wire.Manifest) error {
	m.Parts = slices.DeleteFunc(slices.Clone(m.Parts), wire.Part.IsExtra)
	if err := o.fileOutput.Publish(ctx, m); err != nil {
		return err
	}
	return o.local.KeepIndex(ctx, blob.Index{})
}

// SweepStages removes what ended jobs have left staged, and the outputs of stages that nothing will read.
func (a Access) SweepStages(retention wire.Retention) error {
	a.Staged.sweep(retention)
	if !a.Embedded {
		return nil
	}
	entries, err := os.ReadDir(a.stagesDir())
	if files.IsAbsent(err) {
		return nil
	}
	for _, entry := range entries {
		if stage, notJob := wire.ParseJobID(entry.Name()); notJob == nil && !retention.KeepsChunks(blob.DatasetOwner(stage)) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(a.stagesDir(), entry.Name())))
		}
	}
	return err
}
