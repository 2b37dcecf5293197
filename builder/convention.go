package builder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/cdecl"
)

// checkCalls refuses a unit that compiles under flags, but has an export that would not get
// its arguments or give its result as its prototype says.
func (w *workspace) checkCalls(ctx context.Context, flags []string, u unit) error {
	given, err := w.checkPlatform(ctx, flags)
	if err != nil {
		return err
	}
	if err := w.checkChar(flags, given); err != nil {
		return err
	}
	if err := u.CheckOptions(given); err != nil {
		return err
	}
	return w.checkTypes(ctx, flags, u.source, u.TypeCheck())
}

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

// checkPlatform refuses flags that change the convention of all functions. It returns all the flags
// that the compiler is given. gcc lists them, with those of a wrapper or a response file.
func (w *workspace) checkPlatform(ctx context.Context, flags []string) (given []string, err error) {
	args := slices.Concat(w.flagsForOwnC(flags), []string{"-w", "-U_Static_assert", "-S", "-fverbose-asm", "-x", "c", "-"})
	assembly, err := w.invoke(ctx, args, []byte(platformSource), "platform.s")
	if failure, ok := errors.AsType[*CompileError](err); ok && strings.Contains(failure.Output, otherPlatform) {
		return nil, fmt.Errorf("%w: a flag changes how every function is called, as -mabi=ms or -mx32 does; remove it from: %s",
			ErrFlag, shellquote.Join(slices.Concat(w.cc, flags)...))
	}
	_, listed, _ := bytes.Cut(assembly, []byte("options passed:"))
	listed, _, _ = bytes.Cut(listed, []byte("options enabled:")) // which an older gcc adds
	listed, _, _ = bytes.Cut(listed, []byte("\n\t"))
	return slices.Concat(w.cc, flags, strings.Fields(string(listed))), err
}

var signedCharFlags = []string{"-fsigned-char", "-fno-unsigned-char"}

func errSignedChar(flag string) error {
	return fmt.Errorf("%w %s: plain char is unsigned under --asm, and in any op that exports one; remove the flag, and write signed char", ErrFlag, flag)
}

// checkChar refuses a flag that [workspace.unsignedChar] would overrule.
func (w *workspace) checkChar(flags, given []string) error {
	for _, flag := range signedCharFlags {
		if slices.Contains(given, flag) && slices.Contains(flags, w.path(unsignedCharHeader)) {
			return errSignedChar(flag)
		}
	}
	return nil
}

func (w *workspace) checkTypes(ctx context.Context, flags []string, source string, check cdecl.TypeCheck) error {
	if len(check) == 0 {
		return nil
	}
	const output = "types.d" // the list of includes, since a run that writes nothing counts as failed
	l := languageOf(source)
	args := []string{"-w", "-fsyntax-only", "-MD", "-MF", w.path(output), "-include", source, "-x", string(l), "-"}
	_, err := w.invoke(ctx, slices.Concat(w.flagsIn(l, flags), args), check.Source(), output)
	if failure, ok := errors.AsType[*CompileError](err); ok {
		if refusal := check.Refusal(failure.Output); refusal != nil {
			return refusal
		}
	}
	return err
}
