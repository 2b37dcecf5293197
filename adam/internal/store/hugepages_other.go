//go:build !linux

package store

func preferHugePages([]byte) {}
