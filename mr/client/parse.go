package client

import (
	"path"
	"regexp"
	"strings"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// The errors of these parsers have the code [wire.Misused].

// StandardInput is the path of an input that the mrnode command takes from its standard input.
const StandardInput = "-"

// otherKinds matches locations that must not be mistaken for paths on this machine.
var otherKinds = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// ParseLocation reads a path on this machine, each:PATH, shared:PATH, mr:NAME or s3://BUCKET/PREFIX.
func ParseLocation(text string) (wire.Location, error) {
	const kinds = "Give a path on this machine, shared:PATH for a file system that the nodes share, mr:NAME for a dataset, or s3://BUCKET/PREFIX."
	switch kind := otherKinds.FindString(text); {
	case text == "":
		return wire.Location{}, wire.Errorf(wire.Misused, "an input or output is empty").Fix(kinds)
	case text == StandardInput:
		return wire.Location{}, wire.Errorf(wire.Misused, `"-" is not supported here`).Fix("For standard output, leave out -o. For a file of that name, write ./-.")
	case kind == wire.S3.Prefix():
		return parseS3(text)
	case strings.HasPrefix(text, wire.Stored.Prefix()):
		name, err := ParseDataset(text)
		return wire.Location{Scheme: wire.Stored, Path: name}, err
	case kind != "":
		return wire.Location{}, wire.Errorf(wire.Misused, "%s locations are not supported: %s", kind, text).Fix(kinds)
	case strings.HasPrefix(text, wire.Each.Prefix()):
		return parseOnNodes(text, wire.Each, "'each:/var/log/app/*.log'")
	case strings.HasPrefix(text, wire.Shared.Prefix()):
		return parseOnNodes(text, wire.Shared, "shared:/mnt/nfs/logs")
	}
	return wire.Location{Scheme: wire.Client, Path: text}, nil
}

// parseS3 leaves the key as it is: to S3, doubled slashes and dots are part of a name.
func parseS3(text string) (wire.Location, error) {
	place := strings.TrimPrefix(text, wire.S3.Prefix())
	if bucket, _, _ := strings.Cut(place, "/"); bucket == "" || strings.Contains(bucket, "@") {
		// The text is not shown, since what comes before an @ would be a secret.
		return wire.Location{}, wire.Errorf(wire.Misused, "an s3:// location must begin with a bucket's name").
			Fix("Write it as s3://BUCKET/PREFIX. The credentials are the nodes' own.")
	}
	return wire.Location{Scheme: wire.S3, Path: place}, nil
}

func parseOnNodes(text string, scheme wire.Scheme, example string) (wire.Location, error) {
	name := strings.TrimPrefix(text, scheme.Prefix())
	if !path.IsAbs(name) {
		return wire.Location{}, wire.Errorf(wire.Misused, "%s is not an absolute path", text).Fix("Give it as the nodes see it, such as %s.", example)
	}
	return wire.Location{Scheme: scheme, Path: path.Clean(name)}, nil
}

// ParseDataset gives the name in mr:NAME.
func ParseDataset(text string) (string, error) {
	name, ok := strings.CutPrefix(text, wire.Stored.Prefix())
	if !ok {
		return "", wire.Errorf(wire.Misused, "%q does not name a dataset", text).Fix("Write it as mr:NAME.")
	}
	if err := wire.CheckDatasetName(name); err != nil {
		misused := wire.AsError(err)
		misused.Code = wire.Misused
		return "", misused
	}
	return name, nil
}

// parseInput reads LOCATION or NAME=LOCATION.
func parseInput(text string) (input wire.Location, err error) {
	name, rest, named := strings.Cut(text, "=")
	if !named || name == "" || strings.ContainsAny(name, "/:") || files.IsGlob(name) || beginsHere(text) {
		name, rest = "", text
	}
	if rest == StandardInput {
		return wire.Location{Path: StandardInput, Name: name}, nil
	}
	input, err = ParseLocation(rest)
	input.Name = name
	return input, err
}

// beginsHere reports whether a pattern's first element names anything in the working directory, as that of date=2024/*.csv may.
func beginsHere(pattern string) bool {
	first, _, _ := strings.Cut(pattern, "/")
	if _, err := (files.OS{}).Stat(first); err == nil || !files.IsGlob(first) {
		return err == nil
	}
	var byDefault *files.Sieve
	entries, _ := files.ReadDir(files.OS{}, ".") // if it cannot be read, nothing in it can be an input
	for _, entry := range entries {
		if byDefault.Admits(first, files.Entry{Name: entry.Name()}, nil) {
			return true
		}
	}
	return false
}

func parseOutput(text string) (wire.Location, error) {
	output, err := ParseLocation(text)
	if output.Scheme == wire.Each {
		return output, wire.Errorf(wire.Misused, "%s cannot be an output", text).Fix("each: names only inputs: a job's output is in one place.")
	}
	return output, err
}

// parseSettings reads NAME=VALUE from each text.
func parseSettings(texts []string) ([]wire.Param, error) {
	var params []wire.Param
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if !ok || name == "" {
			return nil, wire.Errorf(wire.Misused, "%q does not set anything", text).Fix("Give a name and a value, such as attempts=2.")
		}
		params = append(params, wire.Param{Name: name, Value: value})
	}
	return params, nil
}

// ApplySettings changes a job's settings and its program's parameters, each written as NAME=VALUE.
func ApplySettings(spec *wire.JobSpec, texts []string) error {
	params, err := parseSettings(texts)
	if err != nil {
		return err
	}
	for _, param := range params {
		if err := spec.Set(param.Name, param.Value); err != nil {
			return err
		}
	}
	return nil
}

// ParseTask reads TASK or STAGE/TASK.
func ParseTask(text string) (stage string, task wire.TaskID, err error) {
	cut := strings.LastIndexByte(text, '/')
	if task, err = wire.ParseTaskID(text[cut+1:]); err != nil {
		return "", task, wire.Errorf(wire.Misused, "%q is not a task", text).Fix("Name one as map-7 or reduce-0, and in a pipeline as STAGE/map-7.")
	}
	return text[:max(cut, 0)], task, nil
}
