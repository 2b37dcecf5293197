package bind

import "slices"

// The marks that may follow SIMDOP_EXPORT.
const (
	MarkNoEscape = "SIMDOP_NOESCAPE"
	MarkLongFrom = "SIMDOP_LONG_FROM"
	MarkStack    = "SIMDOP_STACK"
)

// takesBytes has each mark, and whether a number of bytes follows it in brackets.
var takesBytes = map[string]bool{MarkNoEscape: false, MarkStack: true, MarkLongFrom: true}

func isMark(t token) bool {
	_, ok := takesBytes[t.text]
	return ok
}

// A marking is one use of a mark.
type marking struct {
	name    string
	bytes   string // as it is spelled
	facts   *Facts // those of the mention that has it
	problem string
}

func misplaced(name string) string {
	return name + " is out of place; write it after " + exportMacro + ", and before the function's name"
}

// cutMarks returns a prototype without its marks, and the marks.
func cutMarks(tokens []token) (rest []token, marks []marking) {
	for i := 0; i < len(tokens); i++ {
		if !isMark(tokens[i]) {
			rest = append(rest, tokens[i])
			continue
		}
		m := marking{name: tokens[i].text}
		hasBrackets := i+1 < len(tokens) && tokens[i+1].text == "("
		if hasBrackets {
			end := i + 1 + closer(tokens[i+1:])
			m.bytes = spell(tokens[i+2 : end])
			i = end
		}
		switch {
		case slices.ContainsFunc(withoutAttributes(rest), isWord("(")):
			m.problem = misplaced(m.name)
		case slices.ContainsFunc(marks, func(other marking) bool { return other.name == m.name }):
			m.problem = m.name + " is there twice; remove one"
		case takesBytes[m.name] && m.bytes == "":
			m.problem = m.name + " needs a number of bytes, as in " + m.name + "(65536)"
		case !takesBytes[m.name] && hasBrackets:
			m.problem = m.name + " holds for all arguments, and takes no brackets; remove them"
		}
		marks = append(marks, m)
	}
	return rest, marks
}

// bindMarks gives f its marks, and returns what is wrong with one, if anything.
// Of several numbers for one mark, the safest holds: the largest stack, and the earliest long call.
func (b *binder) bindMarks(f *Func) (problem string) {
	bytes := map[string][]int{MarkStack: {0}}
	for _, m := range b.marks {
		if m.problem != "" {
			return m.problem
		}
		if !takesBytes[m.name] {
			continue
		}
		mention := binder{Decl: b.Decl, probe: b.probe}
		mention.Facts = m.facts
		value := mention.constant(m.bytes)
		if b.probe != nil {
			continue
		}
		if value == nil {
			return m.name + "(" + m.bytes + ") needs a constant number of bytes, below 2 GiB"
		}
		if value.Value == 0 && m.name == MarkStack {
			return m.name + "(" + m.bytes + ") needs a constant number of bytes, above 0"
		}
		bytes[m.name] = append(bytes[m.name], value.Value)
	}
	f.NoEscape = b.HasMark(MarkNoEscape)
	f.Stack = slices.Max(bytes[MarkStack])
	if f.IsLong = bytes[MarkLongFrom] != nil; f.IsLong {
		f.LongFrom = slices.Min(bytes[MarkLongFrom])
	}
	return ""
}

// HasMark reports whether d has the named mark.
func (d Decl) HasMark(name string) bool {
	return slices.ContainsFunc(d.marks, func(m marking) bool { return m.name == name })
}

// joinMarks returns the marks of a function that has two mentions. As with attributes, those of
// either count. But a promise that only some targets may see does not hold for the others.
func joinMarks(d, other Decl) []marking {
	isSure := func(d Decl) bool { return d.HasMark(MarkNoEscape) && !d.conditional }
	promised := isSure(d) || isSure(other) || d.HasMark(MarkNoEscape) && other.HasMark(MarkNoEscape)
	return slices.DeleteFunc(slices.Concat(d.marks, other.marks), func(m marking) bool {
		return m.name == MarkNoEscape && m.problem == "" && !promised
	})
}

// WithoutAsmMarks returns decls as if none had a mark that only --asm reads. Those then need no compiler.
func WithoutAsmMarks(decls []Decl) []Decl {
	decls = slices.Clone(decls)
	for i := range decls {
		decls[i].marks = slices.DeleteFunc(slices.Clone(decls[i].marks), func(m marking) bool { return takesBytes[m.name] })
	}
	return decls
}

// keepMarks returns the compiler flags that leave each mark in preprocessed text.
func keepMarks() (flags []string) {
	for name, hasBytes := range takesBytes {
		flag := "-D" + name + "=" + name
		if hasBytes {
			flag = "-D" + name + "(...)=" + name + "(__VA_ARGS__)"
		}
		flags = append(flags, flag)
	}
	slices.Sort(flags)
	return flags
}
