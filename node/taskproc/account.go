package taskproc

import (
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// account is the unprivileged user that tasks run as. Nil stands for the node's own user.
type account struct{ uid, gid uint32 }

func nobody() *account {
	if u, err := user.Lookup("nobody"); err == nil {
		uid, _ := strconv.ParseInt(u.Uid, 10, 64)
		gid, _ := strconv.ParseInt(u.Gid, 10, 64)
		if uid != 0 && gid != 0 {
			return &account{uint32(uid), uint32(gid)}
		}
	}
	return &account{65534, 65534} // the usual number, for a system that lists no users
}

func (a *account) own(file *os.File) error {
	if a == nil {
		return nil
	}
	return file.Chown(int(a.uid), int(a.gid))
}

// credential has no supplementary groups.
func (a *account) credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &syscall.Credential{Uid: a.uid, Gid: a.gid}
}

// environment picks what tasks may see of the node's environment, which may hold the token and other secrets.
func (a *account) environment(all []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(variable string) bool {
		switch name, _, _ := strings.Cut(variable, "="); name {
		case "PATH", "LANG", "LANGUAGE", "TZ", "GOTRACEBACK", "GODEBUG", "GORACE":
			return false
		case "HOME", "USER", "LOGNAME":
			return a != nil
		default:
			return !strings.HasPrefix(name, "LC_")
		}
	})
}
