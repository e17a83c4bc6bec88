package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"mrnode/mr/wire/trust"
)

func TestFlagsFromEnvironment(t *testing.T) {
	parse := func(args string, environ ...string) (f *nodeFlags, unknown []string, err error) {
		f, cmd := &nodeFlags{}, &cobra.Command{}
		f.add(cmd)
		if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		unknown, err = flagsFromEnvironment(cmd.Flags(), environ)
		return f, unknown, err
	}
	f, unknown, err := parse("--name given --scratch /s",
		"MRNODE_NAME=lost", "MRNODE_SCRATCH=/lost", "MRNODE_ALLOW=/a b, /c,", "MRNODE_LABEL=zone=east,rack=2", "MRNODE_NO_VOTE=true\r",
		"MRNODE_DISK_QUOTA=1GiB", "MRNODE_MEMORY=", "MRNODE_SLOT=3", "MRNODE_PEERS=box1", "SLOTS=3")
	c := f.config
	got := fmt.Sprintf("%s %q %q %v %v %d %d %v %v", c.Name, c.Scratch, c.Allow, c.Labels, c.NoVote, c.DiskQuota, f.capacity.slots, unknown, err)
	if want := `given ["/s"] ["/a b" "/c"] [zone=east rack=2] true 1073741824 0 [MRNODE_SLOT] <nil>`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	token := trust.NewToken().Reveal()
	for variable, value := range map[string]string{"MRNODE_MEMORY": "lots", "MRNODE_LOG_FORMAT": "xml", "MRNODE_NAME": token} {
		if _, _, err := parse("", variable+"="+value); err == nil || !strings.Contains(err.Error(), variable) || strings.Contains(err.Error(), token) {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}

func TestAllowFile(t *testing.T) {
	const clean, parsed = "# logs\nread /var/my logs\n\nwrite /out\n", `["/var/my logs"] ["/out"] <nil>`
	path := filepath.Join(t.TempDir(), "allow")
	for text, want := range map[string]string{
		clean: parsed,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"):                   parsed,
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00": parsed,
		" Read\t\"/var/my logs\" \rWRITE  /out":                              parsed,
		"":                                                                   "[] [] <nil>",
		"read /a\n/b":                                                        "line 2",
		"read logs":                                                          "line 1",
		"read /a # why":                                                      "line 1",
		strings.Repeat("read /a\n", 10_000):                                  "larger than",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		read, write, err := readAllowFile(path)
		if got := fmt.Sprintf("%q %q %v", read, write, err); !strings.Contains(got, want) {
			t.Errorf("%.60q: got %s, want %s", text, got, want)
		}
	}
}
