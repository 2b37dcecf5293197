//go:build purego || !(amd64 || arm64)

package kernel

import "github.com/simdop/simdop/simd"

var assembly map[simd.Target]routines
