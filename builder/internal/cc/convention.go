package cc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

const otherPlatform = "simdop needs the usual calling convention"

// platformSource compiles only where functions are called as on the architecture's usual systems.
const platformSource = `#if defined(__x86_64__) || defined(__aarch64__)
_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "` + otherPlatform + `");
#endif
#if defined(__x86_64__) && !defined(_WIN32) && !defined(__CYGWIN__)
void simdop_by_default(void);
__attribute__((sysv_abi)) void simdop_by_system_v(void);
_Static_assert(__builtin_types_compatible_p(__typeof__(simdop_by_default), __typeof__(simdop_by_system_v)), "` + otherPlatform + `");
#endif
`

// CheckPlatform refuses flags that change the convention of all functions. It returns all the flags
// that the compiler is given. gcc lists them, with those of a wrapper or a response file.
func (w *Workspace) CheckPlatform(ctx context.Context, flags []string) (given []string, err error) {
	args := slices.Concat(w.flagsForOwnC(flags), []string{"-w", "-U_Static_assert", "-S", "-fverbose-asm", "-x", "c", "-"})
	assembly, err := w.Invoke(ctx, args, []byte(platformSource), "platform.s")
	if failure, ok := errors.AsType[*Error](err); ok && strings.Contains(failure.Output, otherPlatform) {
		return nil, fmt.Errorf("%w: a flag changes how every function is called, as -mabi=ms or -mx32 does; remove it from: %s",
			ErrFlag, shellquote.Join(slices.Concat(w.CC, flags)...))
	}
	_, listed, _ := bytes.Cut(assembly, []byte("options passed:"))
	listed, _, _ = bytes.Cut(listed, []byte("options enabled:")) // which an older gcc adds
	listed, _, _ = bytes.Cut(listed, []byte("\n\t"))
	return slices.Concat(w.CC, flags, strings.Fields(string(listed))), err
}

// SignedCharFlags make plain char signed.
var SignedCharFlags = []string{"-fsigned-char", "-fno-unsigned-char"}

// ErrSignedChar refuses one of those.
func ErrSignedChar(flag string) error {
	return fmt.Errorf("%w %s: plain char is unsigned under --asm, and in any op that exports one; remove the flag, and write signed char", ErrFlag, flag)
}

// CheckChar refuses a flag that [Workspace.UnsignedChar] would overrule.
func (w *Workspace) CheckChar(flags, given []string) error {
	for _, flag := range SignedCharFlags {
		if slices.Contains(given, flag) && slices.Contains(flags, w.Path(unsignedCharHeader)) {
			return ErrSignedChar(flag)
		}
	}
	return nil
}
