package bind

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Go calls an export by the platform's own convention, with the types that its prototype
// spells. Two kinds of thing make a function expect another call. An attribute may change its
// type, which the compiler can be asked about. And a few options change its code and leave
// its type alone, so they are known by name.

// A callOption is such an option, as a flag or as the string of an attribute or a pragma.
type callOption struct {
	name    *regexp.Regexp
	does    string
	affects func(Func) bool
}

var callOptions = []callOption{
	{
		regexp.MustCompile(`^(-?f)?(pcc|no-reg)-struct-return$`),
		"returns a struct in memory",
		func(f Func) bool { return f.Result.IsStruct() },
	},
	{
		regexp.MustCompile(`^(-m)?(general-regs-only|soft-float|no-sse2?|no-fp|no-fp-armv8|abi=aapcs-soft)$|^(-m)?(arch=|cpu=|\+).*\bnofp\b`),
		"takes away the registers that pass floats",
		Func.passesFloat,
	},
	{
		regexp.MustCompile(`^-fcall-(used|saved)-`),
		"changes which registers a call preserves",
		func(Func) bool { return true },
	},
	{
		regexp.MustCompile(`^-fsso-struct=big-endian$`),
		"reverses the bytes of a struct's numbers",
		Func.hasStruct,
	},
}

func (f Func) passesFloat() bool {
	return f.Result.holdsFloat() || slices.ContainsFunc(f.Params, func(p Param) bool { return p.Bound == nil && p.Type.IsFloat() })
}

func (f Func) hasStruct() (found bool) {
	f.Walk(func(t Type) { found = found || t.IsStruct() })
	return found
}

// CheckOptions returns an *[Error] for the first export whose call is changed by one of the
// compiler's flags, or by an option in an attribute or a pragma of one of its declarations.
func (u Unit) CheckOptions(flags []string) error {
	for _, d := range u.Exports {
		if d.Name == "" {
			continue
		}
		options := slices.Clone(flags)
		for _, s := range u.mentions(d.Name) {
			options = append(options, s.options()...)
		}
		f, unknown := d.signature()
		for _, o := range callOptions {
			i := slices.IndexFunc(options, o.name.MatchString)
			if i >= 0 && (unknown != nil || o.affects(f)) {
				return d.Errorf("%s: %s %s, so the function could not be called as its prototype says; remove it", d.Name, options[i], o.does)
			}
		}
	}
	return nil
}

func (u Unit) mentions(name string) (found []statement) {
	for _, s := range u.statements() {
		if s.has(name) {
			found = append(found, s)
		}
	}
	return found
}

// isPlain reports whether nothing but d's own prototype can have given its function a type.
func (u Unit) isPlain(d Decl) bool {
	mentions := u.mentions(d.Name)
	if len(mentions) != 1 {
		return false
	}
	givesAnyAttribute := func(pragma string) bool { return strings.Contains(pragma, "attribute") } // gcc's give only options
	tokens, _ := cutMarks(mentions[0].tokens)
	tokens = slices.DeleteFunc(tokens, isWord(exportMacro))
	return len(tokens) == len(d.written) && !slices.ContainsFunc(mentions[0].pragmas, givesAnyAttribute)
}

// A TypeCheck asks a compiler whether each of some exports has the type that its prototype
// has without attributes. It is compiled after the op's source, and fails if one has not.
type TypeCheck []Decl

// TypeCheck has those of u's exports that may have an attribute.
func (u Unit) TypeCheck() (c TypeCheck) {
	for _, d := range u.Exports {
		if d.canBeRepeated() && !u.isPlain(d) {
			c = append(c, d)
		}
	}
	return c
}

// canBeRepeated reports whether d declares a function with all its types. Go cannot call any other.
func (d Decl) canBeRepeated() bool {
	if d.Name == "" {
		return false
	}
	result := d.written[:nameEnd(d.written)-1]
	return result[0].kind == word && !slices.ContainsFunc(result, isWord("(", "auto"))
}

// The message is in two strings, so that a compiler that quotes the line does not seem to give it.
const typeCheckMacros = `
#ifdef __cplusplus
#define SIMDOP_SAME_TYPE_(i, f) \
	char simdop_takes##i(decltype(&simdop_plain##i)); \
	long long simdop_takes##i(...); \
	static_assert(sizeof(simdop_takes##i(f)) == 1, "simdop" " type check " #i);
#else
#undef _Static_assert
#define SIMDOP_SAME_TYPE_(i, f) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(f), __typeof__(simdop_plain##i)), "simdop" " type check " #i);
#endif
`

var failedTypeCheck = regexp.MustCompile(`simdop type check (\d+)`)

// Source returns the questions as C or C++.
func (c TypeCheck) Source() []byte {
	source := []byte(typeCheckMacros)
	for i, d := range c {
		// The prototype is preprocessed already, and a later macro may have one of its names.
		for _, t := range d.written {
			if identifier.MatchString(t.text) && t.text != "defined" && !isLengthMacro(t) {
				source = fmt.Appendf(source, "#undef %s\n", t.text)
			}
		}
		plain := slices.Clone(d.written)
		plain[nameEnd(plain)-1].text = fmt.Sprint("simdop_plain", i)
		closing := strings.Repeat("}", len(d.namespaces))
		source = fmt.Appendf(source, "#line %d %s\n", max(d.Line, 1), strconv.Quote(d.Path))
		source = fmt.Appendf(source, "%s%s; SIMDOP_SAME_TYPE_(%d, %s)%s\n", d.scope(), spell(plain), i, d.Name, closing)
	}
	return source
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Refusal returns an *[Error] for the export that the compiler's output blames, or nil if it blames none.
func (c TypeCheck) Refusal(output string) error {
	match := failedTypeCheck.FindStringSubmatch(output)
	for i, d := range c {
		if match != nil && match[1] == strconv.Itoa(i) {
			return d.Errorf("%s: %s", d.Name, attributeProblem)
		}
	}
	return nil
}

const attributeProblem = "an attribute changes how the function is called, as ms_abi or vector_size does; " +
	"remove it from each declaration and from any pragma around them, and pass a vector as an array"

// changesType matches the attributes that make a parameter or a result another type than it is spelled.
var changesType = isWord("vector_size", "__vector_size__", "ext_vector_type", "__ext_vector_type__", "mode", "__mode__")

var conventionWord = regexp.MustCompile(`(ms|sysv)_abi|(reg|vector|swift|swiftasync)call|preserve_(most|all|none)|pass_(dynamic_)?object_size|` +
	`(vector|sve)_pcs|intel_ocl_bicc|struct-return|general-regs-only|no-sse|no-?fp\b`)

// ConventionIn returns a word of source that may change how a function is called, or "" if there is
// none. It serves where no compiler can be asked which function that is.
func ConventionIn(source string) string {
	for _, t := range lex(source) {
		if word := conventionWord.FindString(t.text); word != "" && t.kind != comment {
			return word
		}
	}
	return ""
}
