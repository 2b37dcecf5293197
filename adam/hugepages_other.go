//go:build !linux

package adam

func preferHugePages([]byte) {}
