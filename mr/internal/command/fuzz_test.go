package command

import "testing"

// The lines are only parsed, never run.
func FuzzParse(f *testing.F) {
	f.Add(`f() { grep "$1" || g; }; g() { f x; }; if f a; then x=$(sort | uniq -c); fi; echo $?`)
	f.Add("while read -r a; do case $a in x) ! cat <(ls) ;; esac; done <<EOF\n$(date)\nEOF")
	f.Add("()0")
	f.Fuzz(func(t *testing.T, line string) {
		if Check(line) != nil {
			return
		}
		if _, err := parse(line); err != nil {
			t.Errorf("%q passes when it is submitted, and fails in a task: %v", line, err)
		}
	})
}
