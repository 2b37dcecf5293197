package bind

import (
	"regexp"
	"slices"
	"strings"
)

// This file reads from a whole preprocessed source the few things that no compiler tells.

// A statement is the tokens up to a semicolon or a brace.
type statement struct {
	tokens  []token
	end     string   // that semicolon or brace
	pragmas []string // those in force that give attributes to what is declared
}

var (
	pragmaPush  = regexp.MustCompile(`^#\s*pragma\s+(GCC\s+push_options|clang\s+attribute\s+(\w+\.)?push)`)
	pragmaPop   = regexp.MustCompile(`^#\s*pragma\s+(GCC\s+pop_options|clang\s+attribute\s+(\w+\.)?pop)`)
	pragmaGives = regexp.MustCompile(`^#\s*pragma\s+(GCC\s+target|GCC\s+optimize|clang\s+attribute)`)
	pragmaOrder = regexp.MustCompile(`^#\s*pragma\s+scalar_storage_order`)
)

// outline cuts a preprocessed source into statements.
func outline(text string) (statements []statement) {
	var pragmas []string
	var pushed []int       // how many pragmas there were at each push
	var byteOrder []string // the last such pragma, which no pop ends
	var tokens []token
	for _, t := range lex(text) {
		switch {
		case t.kind == comment:
		case t.text == ";" || t.text == "{" || t.text == "}":
			statements = append(statements, statement{tokens, t.text, slices.Concat(pragmas, byteOrder)})
			tokens = nil
		case t.kind != directive:
			tokens = append(tokens, t)
		case pragmaOrder.MatchString(t.text):
			byteOrder = []string{t.text}
		case pragmaPop.MatchString(t.text) && len(pushed) > 0:
			last := len(pushed) - 1
			pragmas = pragmas[:pushed[last]]
			pushed = pushed[:last]
		default:
			if pragmaPush.MatchString(t.text) {
				pushed = append(pushed, len(pragmas))
			}
			if pragmaGives.MatchString(t.text) {
				pragmas = append(pragmas, t.text)
			}
		}
	}
	return statements
}

func (s statement) has(word string) bool {
	return slices.ContainsFunc(s.tokens, func(t token) bool { return t.text == word })
}

// options returns the words of s's pragmas and of its attributes' strings, such as avx2 for target("avx2").
func (s statement) options() []string {
	texts := slices.Clone(s.pragmas)
	_, attributes := cutAttributes(s.tokens)
	for _, t := range attributes {
		if t.kind == literal {
			texts = append(texts, t.text)
		}
	}
	return strings.FieldsFunc(strings.Join(texts, " "), func(r rune) bool { return strings.ContainsRune("\"(), \t", r) })
}

// A definition is a struct or an enum with its body.
type definition struct {
	head    statement
	members []statement // those of the body itself, and not of a brace within it
	tail    statement   // which has the names of a typedef
}

// definitionsOf returns those that may define a type, given the keyword's forms, the type's
// name and its members' names. There are several only if different scopes use all the same names.
func definitionsOf(statements []statement, keywords []string, name string, members []string) []definition {
	var found, named []definition
	for i, s := range statements {
		if s.end != "{" || !slices.ContainsFunc(keywords, s.has) {
			continue
		}
		head := withoutAttributes(s.tokens)
		if len(head) == 0 || head[len(head)-1].text == ")" { // a function
			continue
		}
		d := definitionAt(statements[i:])
		lacks := func(member string) bool {
			return !slices.ContainsFunc(d.members, func(s statement) bool { return s.has(member) })
		}
		if slices.ContainsFunc(members, lacks) {
			continue
		}
		found = append(found, d)
		if d.head.has(name) || d.tail.has(name) {
			named = append(named, d)
		}
	}
	if len(named) > 0 || len(members) == 0 {
		return named
	}
	return found
}

// definitionAt reads the definition whose head is the first of statements.
func definitionAt(statements []statement) definition {
	d := definition{head: statements[0]}
	depth := 1
	for _, s := range statements[1:] {
		if depth == 0 {
			d.tail = s
			break
		}
		if depth == 1 {
			d.members = append(d.members, s)
		}
		switch s.end {
		case "{":
			depth++
		case "}":
			depth--
		}
	}
	return d
}

// hasBitField reports whether a struct has one. Debugging information leaves out those with no name.
func (d definition) hasBitField() bool {
	return slices.ContainsFunc(d.members, func(s statement) bool {
		colons := len(outermost(s.tokens, isWord(":")))
		others := len(outermost(s.tokens, isWord("?", "public", "protected", "private")))
		return s.end != "{" && colons > others // a constructor's colon comes before a brace
	})
}

// isBigEndian reports whether gcc stores a struct's numbers with their bytes reversed.
func (d definition) isBigEndian() bool {
	return slices.Contains(d.head.options(), "big-endian") || slices.Contains(d.tail.options(), "big-endian")
}

// hasFixedType reports whether an enum names its type, as in enum level : uint32_t.
func (d definition) hasFixedType() bool {
	keyword := slices.IndexFunc(d.head.tokens, isWord("enum"))
	return slices.ContainsFunc(d.head.tokens[keyword:], isWord(":"))
}
