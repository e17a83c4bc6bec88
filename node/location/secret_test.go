package location

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func TestNoNameLeadsToASecret(t *testing.T) {
	top := tempDir(t)
	write := func(name string) error { return os.WriteFile(top+"/"+name, []byte("text\n"), 0o600) }
	must(t, errors.Join(write("token"), write("data"), os.Symlink("token", top+"/soft"), os.Link(top+"/token", top+"/hard")))
	access := Access{Node: "n1", Dir: top + "/node", Allow: []string{top}, Secrets: []string{top + "/absent", top + "/soft"}}
	refused := func(names ...string) {
		t.Helper()
		for _, name := range names {
			for _, scheme := range []wire.Scheme{wire.Shared, wire.Each} {
				l := wire.Location{Scheme: scheme, Path: top + name}
				input, err := access.Input(&wire.Job{}, 0, wire.Feed{Location: l}, nil)
				must(t, err)
				_, err = input.List(t.Context(), func() {})
				if !wire.HasCode(err, wire.Denied) || !strings.Contains(err.Error(), "no job may read") {
					t.Errorf("listing %s gives %v", l, err)
				}
			}
		}
	}
	refused("/token", "/soft", "/hard", "/t*", "")
	must(t, errors.Join(write("new"), os.Rename(top+"/new", top+"/token")))
	refused("/token", "/soft")

	read := func(name string) error {
		return access.Read(t.Context(), wire.Location{Scheme: wire.Shared, Path: top + name}, func(string, io.Reader) error { return nil })
	}
	must(t, read("/data"))
	if err := read("/token"); !wire.HasCode(err, wire.Denied) {
		t.Errorf("reading the token gives %v", err)
	}
}
