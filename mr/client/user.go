package client

import (
	"os"
	"os/user"
	"strconv"
	"strings"

	"mrnode/mr/wire"
)

// loginName gives the user's name in a form that can name a pool.
func loginName() string {
	if current, err := user.Current(); err == nil {
		if name := strings.ReplaceAll(current.Username, " ", "-"); wire.IsPoolName(name) {
			return name
		}
	}
	return "uid-" + strconv.Itoa(os.Getuid())
}
