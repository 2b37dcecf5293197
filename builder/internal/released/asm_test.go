//go:build !purego && (amd64 || arm64)

package released

const withAssembly = true
