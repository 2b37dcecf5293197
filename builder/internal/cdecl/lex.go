package cdecl

import (
	"regexp"
	"strings"
)

type kind int

const (
	space kind = iota
	comment
	directive // a whole preprocessor line
	literal   // a string or a character
	word      // an identifier, a keyword or a number
	mark      // any other one character
)

type token struct {
	kind   kind
	text   string
	offset int
	line   int
}

const (
	blockComment = `/\*(?s:.*?)(?:\*/|\z)`
	lineComment  = `//(?:\\\n|.)*`
	quoted       = `"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\(?s:.)|[^'\\\n])*'`
)

// nextToken has a group for each kind, in order, and matches any text but an empty one.
var nextToken = regexp.MustCompile(`\A(?:((?:[\s\v]|\\\n)+)` +
	`|(` + blockComment + `|` + lineComment + `)` +
	`|(#(?:` + blockComment + `|` + lineComment + `|` + quoted + `|\\\n|.)*)` +
	`|(` + quoted + `)|([\w\pL]+)|(.))`)

// lex drops white space. The text's lines end in \n alone.
func lex(text string) []token {
	var tokens []token
	for offset, line := 0, 1; offset < len(text); {
		groups := nextToken.FindStringSubmatch(text[offset:])
		t := token{text: groups[0], offset: offset, line: line}
		for groups[1+t.kind] == "" {
			t.kind++
		}
		offset, line = offset+len(t.text), t.lastLine()
		if t.kind != space {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func (t token) lastLine() int { return t.line + strings.Count(t.text, "\n") }

// spell writes tokens on one line, with a space where the source has any.
func spell(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 {
			last := tokens[i-1]
			if last.offset+len(last.text) < t.offset && last.text != "(" && t.text != ")" && t.text != "," {
				b.WriteByte(' ')
			}
		}
		b.WriteString(t.text)
	}
	return b.String()
}

// closer returns the index of the bracket that closes tokens[0], or len(tokens).
func closer(tokens []token) int {
	depth := 0
	for i, t := range tokens {
		switch t.text {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		}
		if depth <= 0 {
			return i
		}
	}
	return len(tokens)
}
