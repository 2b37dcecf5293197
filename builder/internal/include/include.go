// Package include holds the headers that ops include, so that an installed
// command carries them.
package include

import "embed"

// FS has simdop/op.h, simdop/vec.h and each target's vector header.
//
//go:embed simdop
var FS embed.FS

// Freestanding has the directory freestanding: the C library of an op that stands alone.
//
//go:embed freestanding
var Freestanding embed.FS

// UnsignedChar is C that must come first wherever plain char is made unsigned.
//
//go:embed unsigned_char.h
var UnsignedChar string
