package command

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
)

type outcome struct {
	output   string
	status   string
	counters []wire.Counter
	err      error
}

func filter(t *testing.T, c Command, input string) outcome {
	t.Helper()
	var o outcome
	var output strings.Builder
	p, err := Start(c, Options{
		Env: []string{"GREETING=hello", "LC_ALL=C"}, MaxLine: 1 << 20, Log: io.Discard,
		Output: func(lines string) error { output.WriteString(lines); return nil },
		Alive:  func() {}, Status: func(text string) { o.status = text },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if err := p.Write(input); err == nil || errors.Is(err, ErrStoppedReading) {
		o.err = p.Wait()
	} else {
		o.err = err
	}
	o.output, o.counters = output.String(), p.Counters()
	return o
}

func TestWhatIsNoFailure(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		`grep z`:                                            "",
		`grep z | wc -l | tr -d ' '`:                        "0\n",
		`grep -c z; echo after`:                             "0\nafter\n",
		`n=$(grep -c z); echo "n=$n"`:                       "n=0\n",
		`LC_ALL=C env -u 1 nice -n 1 grep z`:                "",
		`gzip | zgrep z`:                                    "",
		`tee a >b; echo a b | xargs -n 1 grep z`:            "",
		`grep z >found && cat found`:                        "",
		`grep -q z && echo yes && echo indeed`:              "",
		`cat >f; grep -q a f && grep -q z f && echo 1`:      "",
		`true; grep -q a && echo yes`:                       "yes\n",
		`if grep -q z; then echo y; else echo n; fi`:        "n\n",
		`grep z || echo none`:                               "none\n",
		`! grep -q z && echo absent`:                        "absent\n",
		`grep -q z; echo $?`:                                "1\n",
		`has() { grep -q z; }; f() { has; }; f || echo no`:  "no\n",
		`eval 'grep -q z || echo no'`:                       "no\n",
		`for x in a b; do [ $x = a ] && echo $x; done`:      "a\n",
		`{ sh -c 'exit 3' || true; } | cat`:                 "",
		`cat | grep -q z && echo yes`:                       "",
		`x=$(grep z) && echo "$x"`:                          "",
		`has() { grep -q z; }; has && echo y`:               "",
		`f() { grep -q z && true; }; if f; then echo y; fi`: "",
		`f() { [ a = b ] && true; }; f && echo y`:           "",
		`command -v no-such && echo y; echo end`:            "end\n",
		`f() { grep -q z; return; }; f || echo no`:          "no\n",
		`grep z & wait`:                                     "",
		`sleep 600 & kill $!; wait; cat`:                    "a\nb\n",
		`n=0; while read -r x; do ((n++)); done; echo $n`:   "2\n",
		`((0)) || echo zero`:                                "zero\n",
		`printf 'a\0\nab\n' | grep a`:                       "a\x00\nab\n",
		`printf '%.2f %.1s %d%%\n' 1.5 xy 7`:                "1.50 x 7%\n",
		`printf -- '-%s\n' a`:                               "-a\n",
		`cat | sh -c 'exit 3' || echo handled`:              "handled\n",
		`yes | cat | head -n 1`:                             "y\n",
		`while true; do echo y; done | head -n 1`:           "y\n",
		`sh -c "trap '' PIPE; exec yes" | head -n 1`:        "y\n",
		`echo y | xargs yes | head -n 1`:                    "y\n",
		`sleep 600 & cat`:                                   "a\nb\n",
		`tee >(sed -n 's/a/A/p') >/dev/null`:                "A\n",
		`cat </dev/stdin >/dev/stdout`:                      "a\nb\n",
		`printf 'no end'`:                                   "no end\n",
		`printf 'a\r\n\0\377\n'`:                            "a\r\n\x00\xff\n",
		`while read -r x; do echo "$GREETING $x"; done`:     "hello a\nhello b\n",
		`X=1; export Y=2; Z=3 sh -c 'echo "$X,$Y,$Z"'`:      ",2,3\n",
	} {
		if _, err := exec.LookPath("zgrep"); err != nil && strings.Contains(line, "zgrep") {
			continue
		}
		if got := filter(t, Command{Line: line}, "a\nb\n"); got.err != nil || got.output != want {
			t.Errorf("%s: got %q and %v, want %q", line, got.output, got.err, want)
		}
	}
}

// Bash is the reference for loops over lines that are hard on a shell.
func TestBuiltinsTakeLinesAsBashDoes(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("this system has no bash")
	}
	t.Chdir(t.TempDir())
	const input = "a 1\n  b\t2 \nc\\ d e\\\nf\n\xff\xfe é\xa0\x85 '\"$x\n-n\n!\n(\n=\n]\n~\nif\n{a,b} [1]=x #\n\n\uFFFD\r\nx,,y,\nunended"
	for _, line := range []string{
		`while IFS= read -r l; do printf '%s\n' "$l"; done; echo "<$l>"`,
		`while read a b; do echo "<$a|$b>"; done`,
		`while IFS=, read -r a b c; do echo "<$a|$b|$c>"; done; echo "<$IFS>"`,
		`while read -ra w; do printf '<%s>' "${#w[@]}" "${w[@]}"; echo; done`,
		`while read; do echo "<$REPLY>"; done`,
		`cat >f; { read -r a; read -r b; cat; } <f; echo "<$a|$b>"`,
		`{ printf '%0999d\n' 7; cat; } | { read -r a; echo ${#a}; cat; echo; }`,
		`echo() { printf '%s\n' "$#"; }; echo a b`,
		`echo; echo -n a b; echo - -n; echo -x  y; echo -e 'a\tb'`,
		`while read -r l; do printf -v x '%s|%03d\n\n' "$l" 7; echo "<$x>"; done; printf -v x %.2f 1.5; echo $x`,
		`echo -e 'a\0101'; printf '%b\n' '\0101'; echo "$HOSTNAME"`,
		`for n in 1 ' 2 ' 1.5 a '' -7 +3 08; do if [ "$n" -lt 3 ]; then echo less; else echo $?; fi; done`,
		`f() { local a; read -r a; }; a=1; f; echo $a; read -r a; cat; echo`,
		`while read -r l; do if [ "$l" != x ] && [ ! "$l" = ! ] && test -n "$l" && [ "$l" ]; then echo "<$l>"; fi; done`,
		`while read -r l; do if [ -z "$l" ] || [ ! "$l" ] || [ -n = "$l" ]; then echo "<$l>"; fi; done`,
	} {
		want, got := filter(t, Command{Argv: []string{"bash", "-c", line}}, input), filter(t, Command{Line: line}, input)
		if got.output != want.output || got.err != nil || want.err != nil {
			t.Errorf("%s: got %q and %v, want %q and %v", line, got.output, got.err, want.output, want.err)
		}
	}
}

func TestFailures(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"crlf": "#!/bin/sh\r\ncat\r\n", "crlf-env": "#!/usr/bin/env sh\r\ncat\r\n", "bom": "\uFEFF#!/bin/sh\ncat\n",
		"lost": "#!/no/such/perl -w\n", "lost-env": "#!/usr/bin/env no-such-perl\n", "foreign": "\x7fELF\x00\x00", "bare": "exit 9\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile("plain", []byte("#!/bin/sh\ncat\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		`gzip -d | cat`:                                                  "gzip exited with status 1",
		`gzip -d | grep z`:                                               "gzip exited with status 1",
		`gzip -d | grep z >f && cat f`:                                   "exited with status 1",
		`gzip -d >f && cat f; rm f`:                                      "gzip exited with status 1",
		`cd /no/such && cat; true`:                                       "the shell exited with status 1",
		`cat </no/such && cat; true`:                                     "the shell exited with status 1",
		`gzip -d | grep z || true`:                                       "gzip exited with status 1",
		`gzip -d | grep -q z && echo y; true`:                            "gzip exited with status 1",
		`if gzip -d | grep -q z; then :; fi`:                             "gzip exited with status 1",
		`f() { gzip -d; }; f && cat; true`:                               "gzip exited with status 1",
		`sh -c 'exit 3' & wait`:                                          "sh exited with status 3",
		`printf -v x %d 2.5; true`:                                       "exited with status 1",
		`[ a -lt 3 ] && cat; true`:                                       "the shell exited with status",
		`((1 / 0)); true`:                                                "the shell exited with status 1",
		`printf '%s %d\n' a 1 b 2.5`:                                     "exited with status 1",
		`sh -c 'echo "grep: (standard input): binary file matches" >&2'`: "left out lines that match",
		`sh -c 'echo a; exit 3' | head -n 1`:                             "sh exited with status 3",
		`sh -c 'exit 3'; cat`:                                            "sh exited with status 3",
		`(cat; exit 4) | cat`:                                            "the shell exited with status 4",
		`false | cat`:                                                    "the shell exited with status 1",
		`cd /no/such; cat`:                                               "the shell exited with status 1",
		`cat </no/such; cat`:                                             "the shell exited with status 1",
		`echo "$(sh -c 'exit 5')"`:                                       "sh exited with status 5",
		`cat <(sh -c 'exit 6')`:                                          "sh exited with status 6",
		`grep z /no/such`:                                                "grep exited with status 2",
		`grep z /no/such && echo found`:                                  "exited with status",
		`echo /no/such | xargs grep z`:                                   "xargs exited with status",
		`echo grep | xargs sh -c 'exit 1' grep`:                          "xargs exited with status",
		`sh -c 'kill -SEGV $$' | cat`:                                    "sh was killed by SIGSEGV",
		`sh -c 'kill -PIPE $$'`:                                          "sh was killed by SIGPIPE",
		`no-such-program | cat`:                                          "no-such-program: command not found",
		`./plain`:                                                        "./plain is not executable",
		`crlf`:                                                           "crlf has a #! line that ends in CRLF",
		`./crlf-env`:                                                     "ends in CRLF",
		`./bom`:                                                          "byte order mark",
		`./lost`:                                                         "needs the interpreter /no/such/perl",
		`./lost-env`:                                                     "needs the interpreter no-such-perl",
		`./foreign`:                                                      "another kind of system",
		`./bare`:                                                         "./bare exited with status 9",
		`sh -c 'echo $$; exec sleep 600' | { read -r p; kill $p; }`: "sh was killed by SIGTERM",
		`cat /dev/zero`: "a line of its output is longer than 1.0 MiB",
	} {
		if got := filter(t, Command{Line: line}, "a\nb\n"); got.err == nil || !strings.Contains(got.err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, got.err, want)
		}
	}
}

func TestWhatOnlyBashHasIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		`time cat`: "keyword time", `a | b; echo "${PIPESTATUS[0]}"`: "$PIPESTATUS", `umask 077; cat >f`: "umask",
		`while ((SECONDS < 9)); do :; done`: "$SECONDS", `echo $((EPOCHSECONDS))`: "$EPOCHSECONDS", `let -(BASHPID)`: "$BASHPID",
		`exec 3>&1`: "descriptor 3", `f() { echo a >&3; }`: ">&3", `x=$(cat <>f)`: "<>f",
	} {
		if err := Check(line); !errors.Is(err, ErrOnlyInBash) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if err := Check("echo SECONDS $((MY_SECONDS + 1)); env time cat 2>&1 >&2 <&- &>f <<<x <<END\nEND\nbash -c 'time cat 3<f'"); err != nil {
		t.Error(err)
	}
}

func TestEchoWritesALineAtOnce(t *testing.T) {
	got := filter(t, Command{Line: `f() { for i in {1..500}; do echo $1 $1 $1; done; }; f a & f b & wait`}, "")
	if whole := strings.Count(got.output, "a a a\n") + strings.Count(got.output, "b b b\n"); whole != 1000 || got.err != nil {
		t.Errorf("got %d whole lines and %v", whole, got.err)
	}
}

func TestAMissingProgramIsNamedOnce(t *testing.T) {
	for line, want := range map[string]string{"no-such": "", "no-such || exit 1": "no-such: command not found"} {
		if failure, ok := errors.AsType[*Failure](filter(t, Command{Line: line}, "").err); !ok || failure.Stderr != want {
			t.Errorf("%s: got %#v, want %q on standard error", line, failure, want)
		}
	}
}

func TestABuiltinsFailedWriteIsAFailure(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	if got := filter(t, Command{Line: "echo x >/dev/full; cat"}, ""); got.err == nil || !strings.Contains(got.err.Error(), "no space left") {
		t.Errorf("got %v", got.err)
	}
}

func TestArgvHasNoShell(t *testing.T) {
	if got := filter(t, Command{Argv: []string{"echo", "$GREETING", "|", "*"}}, ""); got.output != "$GREETING | *\n" || got.err != nil {
		t.Errorf("got %+v", got)
	}
	if got := filter(t, Command{Argv: []string{"grep", "z"}}, "a\n"); got.err == nil {
		t.Error("status 1 was no failure")
	}
	if got := filter(t, Command{Argv: []string{"false"}, IgnoreStatus: true}, ""); got.err != nil {
		t.Error(got.err)
	}
	if got := filter(t, Command{Argv: []string{"no-such-program"}, IgnoreStatus: true}, ""); got.err == nil {
		t.Error("a missing program was no failure")
	}
}

func TestNoOrderOfReadsAndWritesDeadlocks(t *testing.T) {
	input := strings.Repeat("0123456\n", 4*pipeSize/8)
	for line, want := range map[string]int{
		`cat`:                           len(input),
		`tee /dev/stderr`:               len(input),
		`yes | head -n 1000000; cat`:    2_000_000 + len(input),
		`head -c 3000000 /dev/zero >&2`: 0,
		`head -n 1`:                     8,
		`true`:                          0,
	} {
		if got := filter(t, Command{Line: line}, input); got.err != nil || len(got.output) != want {
			t.Errorf("%s: got %d bytes and %v, want %d", line, len(got.output), got.err, want)
		}
	}
}

func TestAStrayProcessIsNotWaitedFor(t *testing.T) {
	got := filter(t, Command{Argv: []string{"sh", "-c", "sleep 600 & echo $!"}}, "")
	pid, err := strconv.Atoi(strings.TrimSpace(got.output))
	if got.err != nil || err != nil {
		t.Fatalf("got %+v", got)
	}
	if err := unix.Kill(pid, unix.SIGKILL); err != nil {
		t.Errorf("it had ended: %v", err)
	}
}

func TestStandardError(t *testing.T) {
	got := filter(t, Command{Line: `seq 100000 >&2; cat >/dev/stderr; exit 2`}, strings.Join([]string{
		"reporter:counter:g,n,5", "reporter:status:half way", "reporter:counter:g,n,-2\r", "reporter:counter:g,n", "the end", "reporter:counter:g,last,1",
	}, "\n"))
	if want := []wire.Counter{{Group: "g", Name: "n", Value: 3}, {Group: "g", Name: "last", Value: 1}}; !slices.Equal(got.counters, want) || got.status != "half way" {
		t.Errorf("got %v and the status %q", got.counters, got.status)
	}
	failure, ok := errors.AsType[*Failure](got.err)
	if !ok || !strings.HasSuffix(failure.Stderr, "\n100000\nreporter:counter:g,n\nthe end") || !strings.HasPrefix(failure.Stderr, "99") || len(failure.Stderr) > tailSize {
		t.Errorf("got %#v", got.err)
	}
}
