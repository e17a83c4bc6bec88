package stream

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

const kindsOfPlace = `Give paths on this machine, shared:PATH, s3://BUCKET/PREFIX, or mr:NAME after "hadoop fs -get" and "mrnode put".`

func isLocal(fileSystem string) bool {
	return fileSystem == "local" || strings.HasPrefix(fileSystem, "file:")
}

// respell gives one of Hadoop's paths as mrnode's commands take it.
func respell(text string) (string, error) {
	switch scheme, rest, _ := strings.Cut(text, ":"); {
	case !strings.HasPrefix(rest, "/"):
	case scheme == "s3a" || scheme == "s3n":
		return "s3:" + rest, nil
	case scheme == "hdfs" || scheme == "webhdfs" || scheme == "viewfs":
		return "", wire.Errorf(wire.Invalid, "mrnode cannot reach HDFS: %.200s", text).Fix(kindsOfPlace)
	case scheme == "file":
		if authority, ok := strings.CutPrefix(rest, "//"); ok {
			if rest = strings.TrimPrefix(authority, "localhost"); !strings.HasPrefix(rest, "/") {
				return "", wire.Errorf(wire.Invalid, "%.200s names another host", text).Fix("Write a path on this machine as file:///PATH.")
			}
		}
		return rest, nil
	}
	return text, nil
}

func (c Caller) locate(text string) (wire.Location, error) {
	text, err := respell(text)
	if err != nil {
		return wire.Location{}, err
	}
	return c.Locate(text)
}

// inputs turns a comma list of Hadoop's globs into locations that name the same files by mrnode's rules.
func (c Caller) inputs(list string, recursive bool) (all []wire.Location, err error) {
	for _, text := range splitAtCommas(list) {
		input, err := c.locate(text)
		if err != nil {
			return nil, err
		}
		paths, err := expandBraces(strings.ReplaceAll(input.Path, "[!", "[^"))
		if err != nil {
			return nil, err
		}
		if input.Scheme == wire.Client {
			paths, err = resolve(paths, text, recursive)
		} else if paths = slices.DeleteFunc(paths, isHidden); len(paths) == 0 {
			err = noMatch(text)
		}
		if err != nil {
			return nil, err
		}
		for _, input.Path = range paths {
			all = append(all, input)
		}
	}
	return all, nil
}

// splitAtCommas cuts at the commas that are neither within braces nor escaped.
func splitAtCommas(list string) (items []string) {
	depth, start := 0, 0
	for i := 0; i < len(list); i++ {
		switch list[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			depth = max(depth-1, 0)
		case ',':
			if depth == 0 {
				items, start = append(items, list[start:i]), i+1
			}
		}
	}
	return append(items, list[start:])
}

const maxAlternatives = 10_000

// expandBraces gives each pattern that one with braces stands for, once.
func expandBraces(pattern string) (patterns []string, err error) {
	for pending := []string{pattern}; len(pending) > 0; {
		next := pending[0]
		pending = pending[1:]
		switch open, end := findBraces(next); {
		case open < 0:
			patterns = append(patterns, next)
		case end < 0:
			return nil, wire.Errorf(wire.Invalid, "the input %.200q has a { that is not closed", pattern).Fix(`Close it, or write it as \{.`)
		default:
			for _, choice := range splitAtCommas(next[open+1 : end]) {
				if pending = append(pending, next[:open]+choice+next[end+1:]); len(pending)+len(patterns) > maxAlternatives {
					return nil, wire.Errorf(wire.Invalid, "the braces of the input %.200q stand for more than %d patterns", pattern, maxAlternatives).
						Fix("Use * or [...] in place of some.")
				}
			}
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns), nil
}

// findBraces gives the places of the first opening brace and of its partner, or -1.
func findBraces(pattern string) (open, end int) {
	open, depth := -1, 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				open = i
			}
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return open, i
			}
		}
	}
	return open, -1
}

// resolve lists the files on this machine that the alternatives of one input name. An alternative that names the same
// to mrnode is kept as it is, since the size of a job's spec is limited. Any other is replaced by its files.
func resolve(alternatives []string, input string, recursive bool) (paths []string, err error) {
	seen := map[string]bool{}
	for _, pattern := range alternatives {
		matches, err := glob(pattern)
		if err != nil {
			return nil, err
		}
		var named []string
		for _, match := range matches {
			if isHidden(match) || seen[match] {
				continue
			}
			seen[match] = true
			within, err := filesOf(match, recursive)
			if err != nil {
				return nil, err
			}
			named = append(named, within...)
		}
		slices.Sort(named)
		if ours, err := files.Paths(files.OS{}, pattern, nil); err == nil && slices.EqualFunc(named, ours, samePath) {
			named = []string{pattern}
		}
		paths = append(paths, named...)
	}
	if len(seen) == 0 {
		return nil, noMatch(input)
	}
	return paths, nil
}

func samePath(a, b string) bool { return path.Clean(a) == path.Clean(b) }

func isHidden(name string) bool {
	base := path.Base(name)
	return base != "." && base != ".." && files.IsHidden(base)
}

func noMatch(input string) error {
	return wire.Errorf(wire.NotFound, "the input %.200q matches no file", input).
		Fix("Check the path. As in Hadoop, names that begin with _ or . are never inputs.")
}

// glob gives all that a pattern matches. Unlike [filepath.Glob], it fails at a directory that it cannot read.
func glob(pattern string) (matches []string, err error) {
	if _, err := (files.OS{}).Stat(cmp.Or(pattern, ".")); err == nil {
		return []string{pattern}, nil
	} else if !files.IsAbsent(err) {
		return nil, files.Unreadable(pattern, err)
	}
	if !strings.ContainsAny(pattern, `*?[\`) {
		return nil, nil
	}
	parent, element := path.Split(strings.TrimRight(pattern, "/"))
	if err := files.CheckPattern(pattern, element); err != nil {
		return nil, err
	}
	dirs, err := glob(parent)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		entries, err := files.ReadDir(files.OS{}, cmp.Or(dir, ".")+"/")
		if err != nil && !files.IsAbsent(err) {
			return nil, files.Unreadable(dir, err)
		}
		for _, entry := range entries {
			if ok, _ := filepath.Match(element, entry.Name()); ok {
				matches = append(matches, path.Join(dir, entry.Name()))
			}
		}
	}
	slices.Sort(matches)
	return matches, nil
}

// filesOf gives a file itself, or the files of a directory.
func filesOf(match string, recursive bool) ([]string, error) {
	if !recursive && isDir(match) {
		entries, err := files.ReadDir(files.OS{}, match)
		if err != nil {
			return nil, files.Unreadable(match, err)
		}
		for _, entry := range entries {
			if child := path.Join(match, entry.Name()); !isHidden(child) && !entry.Type().IsRegular() && isDir(child) {
				return nil, wire.Errorf(wire.Conflict, "the input %q holds the directory %q", match, entry.Name()).
					Fix("To read that too, add -D mapreduce.input.fileinputformat.input.dir.recursive=true. Otherwise name the files with a pattern.")
			}
		}
	}
	return files.Paths(files.OS{}, match, nil)
}

func isDir(name string) bool {
	info, err := files.OS{}.Stat(name)
	return err == nil && info.IsDir()
}
