// Package include holds the headers that ops include, so that an installed
// command carries them.
package include

import (
	"crypto/sha256"
	"embed"
	"sync"
)

// FS has simdop/op.h, simdop/vec.h and each target's vector header.
//
//go:embed simdop
var FS embed.FS

// Digest changes when a header does.
var Digest = sync.OnceValue(func() []byte {
	h := sha256.New()
	entries, _ := FS.ReadDir("simdop") // embedded files cannot fail
	for _, e := range entries {
		text, _ := FS.ReadFile("simdop/" + e.Name())
		h.Write(text)
	}
	return h.Sum(nil)
})
