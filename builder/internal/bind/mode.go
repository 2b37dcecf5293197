package bind

import (
	"slices"
	"strings"
)

// modeWords are parts of the names of the functions, macros and instructions that set the floating-point mode.
var modeWords = strings.Fields(`setcsr ldmxcsr _mm_set_flush _mm_set_denormals _mm_set_rounding _mm_set_exception
	fesetround fesetenv fesetmode feholdexcept feupdateenv feenableexcept _fpu_setcw _controlfp _control87
	fldcw fldenv fxrstor xrstor fpcr`)

// MaySetMode reports whether source code names a way to set the floating-point mode.
// It serves where the machine code is not read: in a cgo package and in a library.
func MaySetMode(source string) bool {
	source = strings.ToLower(source)
	return slices.ContainsFunc(modeWords, func(word string) bool { return strings.Contains(source, word) })
}
