//go:build unix

package cc

import (
	"os/exec"
	"syscall"
)

// cancelChildrenToo reaches cc1, as and ld, which outlive a driver that is killed.
func cancelChildrenToo(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
