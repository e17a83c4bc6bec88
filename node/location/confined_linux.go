package location

import (
	"fmt"
	"os"
)

// actualPath asks the kernel where an open file lies, so that swapping a link afterwards changes nothing.
func actualPath(fd int, _ string) (string, error) {
	return os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
}
