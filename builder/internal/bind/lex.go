package bind

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type kind int

const (
	space kind = iota
	comment
	directive // a whole preprocessor line
	literal   // a string or a character
	word      // an identifier, a keyword, a number, or a name with its namespaces
	mark      // a shift, or any other one character
)

type token struct {
	kind           kind
	text           string
	offset, end    int // in the source, where a word may be longer than its text
	line, lastLine int
}

// lex drops white space. The text's lines end in \n alone.
func lex(text string) []token {
	var tokens []token
	for offset, line := 0, 1; offset < len(text); {
		kind, size := next(text[offset:])
		t := token{kind: kind, text: text[offset : offset+size], offset: offset, end: offset + size, line: line}
		if kind == word {
			t.text = unescape(t.text)
		}
		offset, line = offset+size, line+strings.Count(t.text, "\n")
		t.lastLine = line
		if kind != space {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

// next returns the kind and the size of the token that starts text.
func next(text string) (kind, int) {
	switch c := text[0]; {
	case strings.HasPrefix(text, "\\\n"):
		return space, 2
	case c == ' ' || c >= '\t' && c <= '\r':
		return space, 1
	case strings.HasPrefix(text, "/*"):
		_, after, _ := strings.Cut(text[2:], "*/")
		return comment, len(text) - len(after)
	case strings.HasPrefix(text, "//"):
		end := 2
		for end < len(text) && (text[end] != '\n' || text[end-1] == '\\') {
			end++
		}
		return comment, end
	case c == '#':
		end := 1
		for end < len(text) && text[end] != '\n' {
			size := 1
			if text[end] != '#' {
				_, size = next(text[end:])
			}
			end += size
		}
		return directive, end
	case c == '"' || c == '\'':
		end := 1
		for ; end < len(text) && text[end] != '\n'; end++ {
			switch text[end] {
			case c:
				return literal, end + 1
			case '\\':
				end++
			}
		}
		return literal, min(end, len(text)) // to a compiler too, an open quote takes the rest of its line
	case strings.HasPrefix(text, "<<") || strings.HasPrefix(text, ">>"):
		return mark, 2
	case continuesWord(text) || startsQualifier(text):
		return nextWord(text)
	}
	return mark, 1
}

var rawStringStart = regexp.MustCompile(`^(?:u8|[uUL])?R"([^ ()\\\n]{0,16})\(`)

// nextWord is next for what starts as a word, which C++'s R"(raw string)" does too.
func nextWord(text string) (kind, int) {
	isNumber := text[0] >= '0' && text[0] <= '9'
	end := 0
	for end < len(text) {
		switch rest := text[end:]; {
		case continuesWord(rest):
			end++
		case isNumber && len(rest) > 1 && rest[0] == '\'' && continuesWord(rest[1:]): // as in 1'000
			end++
		case startsQualifier(rest):
			end += len("::")
		case rest[0] == '"' && rawStringStart.MatchString(text):
			_, after, _ := strings.Cut(text, ")"+rawStringStart.FindStringSubmatch(text)[1]+`"`)
			return literal, len(text) - len(after)
		default:
			return word, end
		}
	}
	return word, end
}

func startsQualifier(text string) bool {
	name, ok := strings.CutPrefix(text, "::")
	return ok && name != "" && continuesWord(name)
}

func continuesWord(text string) bool {
	c := text[0]
	if c == '\\' {
		return strings.HasPrefix(text, `\u`) || strings.HasPrefix(text, `\U`)
	}
	return c == '_' || c == '$' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= utf8.RuneSelf
}

var universalName = regexp.MustCompile(`\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8}`)

// unescape spells a word in UTF-8. gcc's preprocessor writes maß as ma\U000000df.
func unescape(word string) string {
	if !strings.Contains(word, `\`) {
		return word
	}
	return universalName.ReplaceAllStringFunc(word, func(escape string) string {
		letter, _, _, err := strconv.UnquoteChar(escape, 0)
		if err != nil || letter < utf8.RuneSelf && letter != '$' { // C allows no such escape
			return escape
		}
		return string(letter)
	})
}

// IsOneLine reports whether text can end a preprocessor line and leave the next
// line alone: it has no line break, and neither a backslash nor a comment runs on.
func IsOneLine(text string) bool {
	line := "#" + strings.ReplaceAll(strings.TrimRight(text, " \t\f\v"), "??/", `\`) // a trigraph
	_, size := next(line + "\n")
	return size == len(line) && !strings.ContainsAny(text, "\r\n\x00")
}

// spell writes tokens on one line, with a space where the source has any.
func spell(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 {
			last := tokens[i-1]
			isApart := last.end < t.offset || last.kind == word && t.kind == word
			if isApart && !isWord("(", "[")(last) && !isWord(")", "]", ",")(t) {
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
