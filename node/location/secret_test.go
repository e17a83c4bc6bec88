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

func TestPrivateFilesWhereKeysLieNeedAnAllowOfTheirOwn(t *testing.T) {
	top := tempDir(t)
	must(t, errors.Join(os.Mkdir(top+"/.ssh", 0o700), os.Symlink(".ssh/key", top+"/link"), os.Symlink(".ssh", top+"/dir")))
	for name, mode := range map[string]os.FileMode{".ssh/key": 0o600, ".netrc": 0o640, ".profile": 0o644, "private.log": 0o600} {
		must(t, errors.Join(os.WriteFile(top+"/"+name, []byte("text\n"), mode), os.Chmod(top+"/"+name, mode)))
	}
	for _, c := range []struct {
		allow, name string
		refused     bool
	}{
		{"", ".ssh/key", true}, {"", ".ssh", true}, {"", ".netrc", true}, {"", "link", true}, {"", "dir/key", true},
		{"", ".profile", false}, {"", "private.log", false}, {"/.ssh", ".ssh/key", false}, {"/dir", "dir/key", false},
	} {
		access := Access{Node: "n1", Dir: "/nowhere", Allow: []string{top + c.allow}}
		err := access.Read(t.Context(), wire.Location{Scheme: wire.Shared, Path: top + "/" + c.name}, func(string, io.Reader) error { return nil })
		if c.refused && !wire.HasCode(err, wire.Denied) || !c.refused && err != nil {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	for path, want := range map[string]string{"/etc/shadow": "/etc/shadow", "/etc/ssh/key": "/etc/ssh", "/var/log/secure": "", "/a/.b/c/.d/e": "/a/.b/c/.d"} {
		if got := keyPlace(path); got != want {
			t.Errorf("%s is in %q", path, got)
		}
	}
}
