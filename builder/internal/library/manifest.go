package library

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/simdop/simdop/builder/internal/bind"
)

// version starts a manifest.
const version = "simdop manifest 1: "

// A Manifest says what a library is. It lies in the library as a string, which can be
// read without loading the library, and so without running any of its code.
type Manifest struct {
	Target    string
	Functions []Function
	SetsMode  bool `json:",omitempty"` // its code may set the floating-point mode
}

// A library that may set the floating-point mode has two functions, which take the address of ModeWords words.
const (
	SaveMode    = "simdop_save_mode"
	RestoreMode = "simdop_restore_mode"
	ModeWords   = 8
)

var modeSource = fmt.Sprintf(`#include <fenv.h>
__extension__ _Static_assert(sizeof(fenv_t) <= %d * sizeof(uint64_t), "the mode has no room");
SIMDOP_EXPORT void %[2]s(fenv_t *mode);
SIMDOP_EXPORT void %[3]s(const fenv_t *mode);
void %[2]s(fenv_t *mode) { fegetenv(mode); }
void %[3]s(const fenv_t *mode) { fesetenv(mode); }
`, ModeWords, SaveMode, RestoreMode)

// A Function is one that is marked SIMDOP_EXPORT.
type Function struct {
	bind.Position
	Name, Prototype, Doc string
	Facts                *bind.Facts `json:",omitempty"`
}

// Decl reads the prototype again.
func (f Function) Decl() bind.Decl {
	d := bind.Scan(f.Path, []byte(strings.Repeat("\n", max(f.Line-1, 0))+"SIMDOP_EXPORT "+f.Prototype+" {}")).Exports[0]
	d.Facts = f.Facts
	return d
}

// Source returns C that puts m in a library. It is exported, so that no linker drops it,
// and it is a list of bytes, since compilers warn of long strings.
func (m Manifest) Source() []byte {
	text, _ := json.Marshal(m) // strings and numbers cannot fail
	source := []byte("#include <simdop/op.h>\nSIMDOP_EXPORT extern const unsigned char simdop_manifest[];\nconst unsigned char simdop_manifest[] = {")
	for _, b := range append([]byte(version), text...) {
		source = fmt.Appendf(source, "%d,", b)
	}
	source = append(source, "0};\n"...)
	if m.SetsMode {
		source = append(source, modeSource...)
	}
	return source
}

// FindManifest returns the manifest in the bytes of a library.
func FindManifest(library []byte) (m Manifest, err error) {
	_, text, _ := bytes.Cut(library, []byte(version))
	text, _, _ = bytes.Cut(text, []byte{0})
	if json.Unmarshal(text, &m) != nil {
		return m, errors.New("it is not a library that simdop built")
	}
	return m, nil
}
