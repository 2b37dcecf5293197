//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner sets the group and the owner separately, since only root may set
// the owner, but any member of a group may set the group.
func copyOwner(to *os.File, from fs.FileInfo) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = to.Chown(-1, int(stat.Gid))
		_ = to.Chown(int(stat.Uid), -1)
	}
}
