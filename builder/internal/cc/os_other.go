//go:build !unix

package cc

import "os/exec"

// With no process groups, only the driver is killed, and the pass that it is in runs out.
func cancelChildrenToo(*exec.Cmd) {}
