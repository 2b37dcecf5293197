//go:build unix

package library

import "golang.org/x/sys/unix"

// stamp has the time of the inode's last change, which no program can set back.
func stamp(path string) any {
	var info unix.Stat_t
	_ = unix.Stat(path, &info) // a file that is absent has zeros
	return [...]any{info.Ino, info.Size, info.Ctim}
}
