//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner does what it may: only root can give a file away, but any member of
// a group can give a file to that group.
func copyOwner(to *os.File, from fs.FileInfo) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = to.Chown(-1, int(stat.Gid))
		_ = to.Chown(int(stat.Uid), -1)
	}
}
