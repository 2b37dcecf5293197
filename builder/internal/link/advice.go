package link

import "regexp"

// advice says what to do without a symbol that the op lacks, by its name in the source.
var advice = []struct {
	names *regexp.Regexp
	text  string
}{
	{
		regexp.MustCompile(`^((m|c|re|aligned_|v)alloc|(posix_)?memalign|free|strn?dup|operator new.*)$`),
		"there is no heap, so use a local array of fixed size, take the space as an array from Go, or define it in the op",
	},
	{
		regexp.MustCompile(`^(_GLOBAL_OFFSET_TABLE_|__tls_.*|__errno_location|__ctype_.*_loc)$`),
		"it is for thread-local data, and a goroutine has no thread of its own",
	},
	{
		regexp.MustCompile(`^__cxa_(throw|rethrow|allocate_exception)$`),
		"it is for exceptions; return a result that says what is wrong",
	},
	{
		regexp.MustCompile(`^(getauxval|sysctlbyname)$`),
		"it asks the system about the CPU; turn the library's own dispatch off, and leave that to the package",
	},
}

func adviceOnOutside(symbol string) string {
	for _, a := range advice {
		if a.names.MatchString(demangled(symbol)) {
			return a.text
		}
	}
	return "define it in the op, do that work in Go, or generate without --asm"
}
