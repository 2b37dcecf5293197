// Package bind reads from C and C++ source what the builder needs: the includes, the
// functions that are defined, and the prototypes marked SIMDOP_EXPORT.
//
// [Scan] does not preprocess, so that one reading holds for every target and every
// compiler: it sees all branches of an #if but those that are never taken.
// [ScanPreprocessed] reads what one compiler has made of a source.
package bind

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const exportMacro = "SIMDOP_EXPORT"

// A Position is a line of a file.
type Position struct {
	Path string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.Path, p.Line) }

// An Error is a place in a source that cannot be used, and what to write instead.
type Error struct {
	Position
	Message string
}

func (e *Error) Error() string { return e.String() + ": " + e.Message }

// Errorf returns an *[Error] at p.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Sprintf(format, args...)}
}

// A File is what one source holds.
type File struct {
	Text      string // with no byte order mark, and \n for a line's end
	Includes  []Include
	Exports   []Decl
	Functions []string // defined, and not seen to be static
	Macros    []string
}

// An Include is an #include line.
type Include struct {
	Position
	Name       string // empty if a macro gives it
	Quoted     bool
	Start, End int // of the name and its brackets, in Text
}

// A Decl is a prototype marked SIMDOP_EXPORT.
type Decl struct {
	Position
	Name    string // empty if it is no function
	Doc     string // the comment just above it, without its markers
	Defined bool   // a body follows
	Facts   *Facts // nil if no compiler was asked

	conditional bool       // it is inside an #if
	namespaces  []string   // those around it, from the outside in, each as "namespace a {"
	bare        *bareBound // nil if C++ allows all its bounds
	tokens      []token    // without marks and attributes
	written     []token    // the same, with SIMDOP_LEN still there
	marks       []marking
	problem     string
}

// String returns the prototype on one line, without SIMDOP_EXPORT and its marks.
func (d Decl) String() string { return spell(d.tokens) }

// Scan reads a source. What it cannot make sense of, it leaves to the compiler.
func Scan(path string, source []byte) *File {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(source), "\ufeff"))
	s := scanner{File: &File{Text: text}, path: path, tokens: lex(text)}
	for i, t := range s.tokens {
		switch {
		case t.kind == directive:
			s.directive(t)
		case t.kind != comment && s.live():
			s.code(i)
		}
	}
	return s.File
}

type scanner struct {
	*File
	path      string
	tokens    []token
	branches  []branch
	depth     int     // of braces
	statement []token // so far, outside braces
	exporting bool    // the statement has had SIMDOP_EXPORT

	namespaces []string // by depth; empty for any other brace
}

// A branch is an open #if.
type branch struct {
	dead, taken bool // this branch never runs; this or an earlier one always does
	depth       int
}

func (s *scanner) live() bool {
	return !slices.ContainsFunc(s.branches, func(b branch) bool { return b.dead })
}

var neverTrue = regexp.MustCompile(`^(0|(defined ?)?\(?__cplusplus\)?)$`)

func (s *scanner) directive(t token) {
	words := slices.DeleteFunc(lex(t.text[1:]), func(t token) bool { return t.kind == comment })
	if len(words) == 0 {
		return
	}
	name, rest, open := words[0].text, words[1:], len(s.branches)-1
	if strings.HasPrefix(name, "if") {
		s.branches, open = append(s.branches, branch{depth: s.depth}), open+1
	}
	at := Position{s.path, t.line}
	switch {
	case open >= 0 && (strings.HasPrefix(name, "if") || strings.HasPrefix(name, "el")):
		b, condition := &s.branches[open], spell(rest)
		b.dead = b.taken || name != "ifndef" && neverTrue.MatchString(condition)
		b.taken, s.depth = b.taken || condition == "1", b.depth
	case open >= 0 && name == "endif":
		s.branches = s.branches[:open]
	case !s.live() || len(rest) == 0:
	case name == "include":
		first, last := rest[0], rest[len(rest)-1]
		in := Include{Position: at, Quoted: first.kind == literal, Start: t.offset + 1 + first.offset, End: t.offset + 1 + last.end}
		if in.Quoted && len(first.text) > 1 || first.text == "<" && last.text == ">" {
			in.Name = s.Text[in.Start+1 : in.End-1]
		}
		s.Includes = append(s.Includes, in)
	case name == "define":
		s.Macros = append(s.Macros, rest[0].text)
		if slices.ContainsFunc(rest[1:], func(t token) bool { return t.text == exportMacro }) {
			s.Exports = append(s.Exports, Decl{Position: at, problem: exportMacro + " is inside a macro; write each exported prototype out"})
		}
	}
}

func (s *scanner) code(i int) {
	t := s.tokens[i]
	if isMark(t) && !s.exporting {
		s.Exports = append(s.Exports, Decl{Position: Position{s.path, t.line}, problem: misplaced(t.text)})
	}
	s.exporting = t.text == exportMacro || s.exporting && t.text != "{" && t.text != ";"
	switch t.text {
	case exportMacro:
		s.Exports = append(s.Exports, s.export(i))
	case "{":
		head, _ := cutMarks(s.statement)
		head = withoutAttributes(head)
		if open := nameEnd(head); s.depth == 0 && open > 1 && !slices.ContainsFunc(head, isWord("static", "=")) {
			s.Functions = append(s.Functions, head[open-1].text)
		}
		s.namespaces = append(s.openNamespaces(), namespaceOpened(s.statement))
		s.depth, s.statement = s.depth+1, nil
	case "}":
		s.depth, s.statement = max(s.depth-1, 0), nil
	case ";":
		s.statement = nil
	default:
		s.statement = append(s.statement, t)
	}
}

func (s *scanner) openNamespaces() []string { return s.namespaces[:min(s.depth, len(s.namespaces))] }

func isWord(words ...string) func(token) bool {
	return func(t token) bool { return slices.Contains(words, t.text) }
}

// nameEnd returns the index of the bracket that opens the parameters at the end
// of a function's head, or 0.
func nameEnd(head []token) int {
	for i := 0; i < len(head); i++ {
		if head[i].text == "(" {
			end := i + closer(head[i:])
			if i > 0 && end == len(head)-1 && head[i-1].kind == word {
				return i
			}
			i = end
		}
	}
	return 0
}

// cutAttributes returns the tokens outside attributes, and those within.
func cutAttributes(tokens []token) (kept, attributes []token) {
	for i := 0; i < len(tokens); i++ {
		start := i
		switch {
		case isAttributeKeyword(tokens[i]):
			i += 1 + closer(tokens[i+1:])
		case tokens[i].text == "[" && i+1 < len(tokens) && tokens[i+1].text == "[":
			i += closer(tokens[i:])
		default:
			kept = append(kept, tokens[i])
			continue
		}
		attributes = append(attributes, tokens[start:min(i+1, len(tokens))]...)
	}
	return kept, attributes
}

var isAttributeKeyword = isWord("__attribute__", "__attribute")

func withoutAttributes(tokens []token) []token {
	kept, _ := cutAttributes(tokens)
	return kept
}

func isSpecifier(word string) bool {
	_, _, isType := basicType(word)
	return isType || slices.Contains([]string{"const", "extern", "static", "inline", "enum", "struct"}, word)
}

// lookAhead is more tokens than a function's marks take.
const lookAhead = 256

// export reads the prototype around the SIMDOP_EXPORT at i.
func (s *scanner) export(i int) Decl {
	d := Decl{Position: Position{s.path, s.tokens[i].line}, conditional: len(s.branches) > 0}
	d.namespaces = slices.DeleteFunc(slices.Clone(s.openNamespaces()), func(name string) bool { return name == "" })
	start := i
	// In "real SIMDOP_EXPORT f(", the word before can only be the result's type.
	after, _ := cutMarks(s.tokens[i+1 : min(i+1+lookAhead, len(s.tokens))])
	if i > 0 && len(after) > 1 && s.tokens[i-1].kind == word && after[1].text == "(" && !isAttributeKeyword(after[0]) {
		start--
	}
	for start > 0 && isSpecifier(s.tokens[start-1].text) {
		start--
	}
	d.tokens = slices.Clone(s.tokens[start:i])
	if start > 1 && s.tokens[start-1].text == `"C"` { // after extern
		start -= 2
	}
	d.Doc = docAbove(s.tokens, start)
	for _, t := range s.tokens[i+1:] {
		d.Defined = t.text == "{"
		if d.Defined || t.text == ";" || t.text == exportMacro {
			break
		}
		if t.kind == directive {
			d.problem = "a preprocessor line is inside the prototype; give all targets one prototype, and branch in the body"
			return d
		}
		if t.kind != comment {
			d.tokens = append(d.tokens, t)
		}
	}
	d.tokens, d.marks = cutMarks(d.tokens)
	_, attributes := cutAttributes(slices.Concat(s.statement, d.tokens))
	if slices.ContainsFunc(attributes, changesType) {
		d.problem = attributeProblem
	}
	d.written = asC(withoutAttributes(d.tokens))
	d.bare = findBareBound(d.written)
	d.tokens = expandLengths(d.written)
	if open := nameEnd(d.tokens); open > 1 && nameEnd(d.written) > 1 {
		d.Name = d.tokens[open-1].text
	} else {
		d.problem = exportMacro + " must mark a function, as in: " + exportMacro + " void scale(size_t n, float x[n])"
	}
	return d
}

// Distinct returns the Decls that say how to call each function, in order of first
// mention, with the first comment that any mention has, and the marks of all. A function keeps several
// only if they disagree, and an #if may decide which of them is compiled.
func Distinct(decls []Decl) []Decl {
	var kept []Decl
	for _, d := range decls {
		i := slices.IndexFunc(kept, func(k Decl) bool { return d.Name != "" && k.Name == d.Name && (k.standsFor(d) || d.standsFor(k)) })
		if i < 0 {
			kept = append(kept, d)
			continue
		}
		doc := cmp.Or(kept[i].Doc, d.Doc)
		marks := joinMarks(kept[i], d)
		if !kept[i].standsFor(d) {
			kept[i] = d
		}
		kept[i].Doc = doc
		kept[i].marks = marks
	}
	return kept
}

// standsFor reports whether d says all that another mention of its function says.
func (d Decl) standsFor(other Decl) bool {
	if other.Defined && !d.Defined {
		return false
	}
	if d.Defined && !d.conditional && !other.Defined {
		return true
	}
	f, err := d.signature()
	g, otherErr := other.signature()
	if otherErr != nil {
		return !other.Defined || err != nil && d.String() == other.String()
	}
	return err == nil && f.sameCall(g)
}

// Across is [Distinct] for the exports of several targets, of which none overrules another.
func Across(targets ...[]Decl) []Decl {
	var all []Decl
	for _, decls := range targets {
		for _, d := range Distinct(decls) {
			d.conditional, d.Defined = true, true
			all = append(all, d)
		}
	}
	return Distinct(all)
}

// HasTypeAmong reports whether one of macros redefines a type that the prototype has.
func (d Decl) HasTypeAmong(macros []string) bool {
	return slices.ContainsFunc(d.tokens, func(t token) bool {
		_, _, isType := basicType(t.text)
		return isType && slices.Contains(macros, t.text)
	})
}
