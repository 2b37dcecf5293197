//go:build !unix

package builder

import (
	"os"
	"os/exec"
)

// With no process groups, only the driver is killed, and the pass that it is in runs out.
func cancelChildrenToo(*exec.Cmd) {}

func stamp(path string) any {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return [...]int64{info.Size(), info.ModTime().UnixNano()}
}
