//go:build unix

package builder

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// cancelChildrenToo reaches cc1, as and ld, which outlive a driver that is killed.
func cancelChildrenToo(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// stamp has the time of the inode's last change, which no program can set back.
func stamp(path string) any {
	var info unix.Stat_t
	_ = unix.Stat(path, &info) // a file that is absent has zeros
	return [...]any{info.Ino, info.Size, info.Ctim}
}
