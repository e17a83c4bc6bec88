package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// blameUnsentFile gives another remedy to the failure of a command that misses a file which is here, and was not sent along by flag.
func blameUnsentFile(err error, job wire.JobStatus, sent []client.File, flag string) error {
	if err == nil || job.State != wire.JobFailed || job.Error == nil {
		return err
	}
	name := unsentFile(job.Error.Message, lastDetail(job), sent)
	if name == "" {
		return err
	}
	cause := wire.AsError(err)
	blamed := wire.Errorf(cause.Code, "%s", cause.Message).
		Fix("Tasks have a directory of their own, with only the files that are sent along. Add %s %s.", flag, shellWord(name))
	return quotingError{blamed, lastDetail(job)}
}

// unsentFile finds a path that the command in a failure's message names and complains of, and that
// exists here. It gives the path's first element, unless that was sent.
func unsentFile(message, complaint string, sent []client.File) string {
	_, rest, _ := strings.Cut(message, "`")
	command, rest, _ := strings.Cut(rest, "`")
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\n'\"<|;()=", r) }) {
		path := filepath.Clean(word)
		first, _, _ := strings.Cut(path, "/")
		wasSent := slices.ContainsFunc(sent, func(f client.File) bool { return cmp.Or(f.Name, filepath.Base(f.Path)) == first })
		if wasSent || !filepath.IsLocal(path) || !strings.Contains(rest+complaint, path) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return first
		}
	}
	return ""
}
