package itest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// matching gives the text of the files that a pattern names, one after another.
func (r *rig) matching(pattern ...string) string {
	r.Helper()
	names, err := filepath.Glob(filepath.Join(pattern...))
	r.must(err)
	var all []byte
	for _, name := range names {
		text, err := os.ReadFile(name)
		r.must(err)
		all = append(all, text...)
	}
	return string(all)
}

func TestPipelineWithJoinSidesParametersAndBadRecords(t *testing.T) {
	r := newCluster(t, 2)
	const good = "ann 10\nbob 20\nann 1\ncy 40\n"
	input := r.writeTree("in", tree{
		"orders":    good + "exit 50\nbob many\n" + good + "doomed 7\ndee 9\n",
		"customers": "city,name\nOslo,ann\nRome,bob\nOslo,cy\nBern,exit\nBern,doomed\nLima,eve\n",
	})
	run := func(flags ...string) []string {
		return append([]string{"run", binaries.Path("pipeline"), "--reducers=2", "-i", "orders=" + input + "/orders", "-i", "customers=shared:" + input + "/customers"}, flags...)
	}

	output := filepath.Join(r.dir, "out")
	r.mrnode(run("-o", output, "--set=least=5", "--set=skip-records=3")...)
	for pattern, want := range map[string]string{
		"part-*":     "100\tOslo\n40\tRome\n",
		"_small/*":   "ann\t1\nann\t1\n", // and nothing of "bob many"
		"_unknown/*": "customer,total\ndee,9\n",
	} {
		if got := r.matching(output, pattern); got != want {
			t.Errorf("%s has %q, want %q", pattern, got, want)
		}
	}
	skipped := r.matching(output, "_logs/skip/*")
	r.mentions(skipped, `"offset":26`, `"record":"exit 50"`, `"offset":34`, `invalid syntax`, `"key":"doomed"`)
	if lines := strings.Count(skipped, "\n"); lines != 3 {
		t.Errorf("%d records were skipped:\n%s", lines, skipped)
	}

	elsewhere := "--output=" + filepath.Join(r.dir, "refused")
	r.mentions(r.fails(run(elsewhere, "--set=skip-records=2")...), "skip-records")
	for flag, phrase := range map[string]string{"--set=least=few": "whole number", "--set=leest=5": "Did you mean least?"} {
		refused := r.begin(r.CLI(), run(elsewhere, flag)...)
		refused.exits(2)
		r.mentions(refused.stderr.String(), phrase)
	}
}
