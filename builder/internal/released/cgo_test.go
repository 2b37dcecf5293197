//go:build cgo

package released

const withCgo = true
