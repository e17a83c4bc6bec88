package raftfsm

import (
	"slices"
	"strings"

	"mrnode/mr/wire"
)

// A put is reserved like a job that has an output and no input. That gives it an ID to own its chunks,
// a lease, and the dataset's name. It is never submitted: [FinishPut] turns it into the dataset.

// PutSpec gives the spec under which a put is reserved.
func PutSpec(name, key string) wire.JobSpec {
	return wire.JobSpec{Key: key, Output: wire.Location{Scheme: wire.Stored, Path: name}}
}

func (j *Job) isPut() bool { return j.Spec.Output.Scheme == wire.Stored && len(j.Spec.Inputs) == 0 }

// FinishPut makes the dataset of a put whose chunks are all stored.
type FinishPut struct {
	ID       wire.JobID    `msgpack:"id"`
	Contents wire.Contents `msgpack:"contents"`
}

// Dataset returns the dataset of that name, or says that there is none.
func (s *State) Dataset(name string) (wire.Dataset, *wire.Error) {
	i, found := s.findDataset(name)
	if !found {
		return wire.Dataset{}, wire.Errorf(wire.NotFound, "there is no dataset mr:%s", name).Fix(`"mrnode ls" lists them, and "mrnode put" makes one.`)
	}
	return s.Datasets[i], nil
}

func (s *State) findDataset(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Datasets, name, func(d wire.Dataset, name string) int { return strings.Compare(d.Name, name) })
}

// resolveDatasets fixes which datasets a job reads, whatever their names come to mean later.
func (s *State) resolveDatasets(spec wire.JobSpec) ([]wire.Dataset, *wire.Error) {
	var datasets []wire.Dataset
	for _, input := range spec.Inputs {
		if input.Scheme != wire.Stored {
			continue
		}
		dataset, refusal := s.Dataset(input.Path)
		if refusal != nil {
			return nil, refusal
		}
		datasets = append(datasets, dataset)
	}
	return datasets, nil
}

func (s *State) checkDatasetFree(name string) *wire.Error {
	if _, exists := s.findDataset(name); exists {
		return wire.Errorf(wire.Conflict, "the dataset mr:%s exists", name).Fix(`Choose another name, or delete it with "mrnode rm".`)
	}
	if len(s.Datasets) >= wire.MaxDatasets {
		return wire.Errorf(wire.Conflict, "the cluster has %d datasets, which is the limit", len(s.Datasets)).Fix(`Delete some with "mrnode rm".`)
	}
	return nil
}

// addDataset makes a job's output a dataset. The job has had the name reserved.
func (s *State) addDataset(job *Job, contents wire.Contents, now int64) {
	dataset := wire.Dataset{Name: job.Spec.Output.Path, ID: job.ID, Created: now, Contents: contents}
	if !job.Last() {
		s.passOn(job, dataset)
		return
	}
	i, _ := s.findDataset(dataset.Name)
	s.Datasets = slices.Insert(s.Datasets, i, dataset)
}

func (s *State) finishPut(c FinishPut, now int64) *wire.Error {
	if job := s.Job(c.ID); job != nil && job.isPut() {
		s.addDataset(job, c.Contents, now)
		s.abandon(c.ID)
	}
	if !slices.ContainsFunc(s.Datasets, func(d wire.Dataset) bool { return d.ID == c.ID }) {
		return wire.Errorf(wire.NotFound, "the put was dropped before its upload was complete").Fix("Run it again.")
	}
	return nil
}

// removeDataset frees a name. Jobs that read the dataset still name it, and so keep its chunks.
func (s *State) removeDataset(id wire.JobID) {
	s.Datasets = slices.DeleteFunc(s.Datasets, func(d wire.Dataset) bool { return d.ID == id })
	s.changes = append(s.changes, Change{Job: id})
}
