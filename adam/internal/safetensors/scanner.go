package safetensors

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A scanner reads JSON in one pass, and allocates only for a string that has
// escapes. On a header at the limit, encoding/json takes a minute and gigabytes.
//
// After the first error every loop ends, and every value is zero.
type scanner struct {
	text string
	at   int
	err  error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err, s.at = err, len(s.text)
	}
}

func (s *scanner) lacks(what string) {
	if s.err == nil {
		s.fail(Errorf("the header is corrupt: at byte %d it needs %s, and has %q", s.at, what, s.text[s.at:min(s.at+20, len(s.text))]))
	}
}

// rest skips white space, and returns what is left to read.
func (s *scanner) rest() string {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			break
		}
	}
	return s.text[s.at:]
}

// accept reads token if it comes next.
func (s *scanner) accept(token string) bool {
	rest := s.rest()
	if rest == "" || rest[0] != token[0] || len(token) > 1 && !strings.HasPrefix(rest, token) {
		return false
	}
	s.at += len(token)
	return true
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.lacks(strconv.Quote(token))
	}
}

func (s *scanner) end() {
	if s.rest() != "" {
		s.lacks("to end")
	}
}

// object calls value to read the value of each key.
func (s *scanner) object(value func(key string)) {
	s.list("{", "}", func() {
		key := s.string()
		s.expect(":")
		value(key)
	})
}

// array calls element to read each element.
func (s *scanner) array(element func()) { s.list("[", "]", element) }

func (s *scanner) list(opening, closing string, member func()) {
	if s.expect(opening); s.accept(closing) {
		return
	}
	for more := s.err == nil; more; more = s.accept(",") {
		member()
	}
	s.expect(closing)
}

// maxIntegers returns the length of the array that comes next, if it is one of integers.
func (s *scanner) maxIntegers() int {
	array, _, _ := strings.Cut(s.rest(), "]")
	if strings.TrimSpace(array) == "[" {
		return 0
	}
	return strings.Count(array, ",") + 1
}

// digits returns how many digits text starts with.
func digits(text string) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// integer reads a size or an offset.
func (s *scanner) integer() int64 {
	rest := s.rest()
	length := min(digits(rest), len("9223372036854775807")+1)
	n, err := strconv.ParseInt(rest[:length], 10, 64)
	if err != nil || length > 1 && rest[0] == '0' {
		s.lacks("a whole number from 0 to 2^63")
		return 0
	}
	s.at += length
	return n
}

func (s *scanner) string() string {
	s.expect(`"`)
	escaped := false
	for end := s.at; end < len(s.text) && s.text[end] >= ' '; end++ {
		switch s.text[end] {
		case '\\':
			escaped = true
			end++
		case '"':
			text, ok := s.text[s.at:end], true
			if escaped {
				text, ok = unescape(text)
			}
			if !ok {
				s.lacks("a string with valid escapes")
				return ""
			}
			s.at = end + 1
			return text
		}
	}
	s.lacks("a closed string")
	return ""
}

func unescape(text string) (string, bool) {
	var b strings.Builder
	b.Grow(len(text))
	for i := 0; i < len(text); {
		if text[i] != '\\' {
			b.WriteByte(text[i])
			i++
		} else if k := strings.IndexByte(`"\/bfnrt`, text[i+1]); k >= 0 {
			b.WriteByte("\"\\/\b\f\n\r\t"[k])
			i += 2
		} else if r, ok := codeUnit(text[i:]); ok {
			if i += codeUnitSize; utf16.IsSurrogate(r) {
				low, _ := codeUnit(text[i:])
				if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
					i += codeUnitSize
				}
			}
			b.WriteRune(r)
		} else {
			return "", false
		}
	}
	return b.String(), true
}

const codeUnitSize = len(`\u0000`)

// codeUnit returns the value of the \u escape that text starts with.
func codeUnit(text string) (rune, bool) {
	if len(text) < codeUnitSize || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:codeUnitSize], 16, 16)
	return rune(n), err == nil
}

// skipValue reads a value of any type. It checks a number only for its characters.
func (s *scanner) skipValue(depth int) {
	const maxDepth = 128
	switch rest := s.rest(); {
	case depth > maxDepth:
		s.lacks("less nesting")
	case strings.HasPrefix(rest, "{"):
		s.object(func(string) { s.skipValue(depth + 1) })
	case strings.HasPrefix(rest, "["):
		s.array(func() { s.skipValue(depth + 1) })
	case strings.HasPrefix(rest, `"`):
		s.string()
	case digits(strings.TrimPrefix(rest, "-")) > 0:
		s.at += len(rest) - len(strings.TrimLeft(rest, "0123456789+-.eE"))
	case !s.accept("null") && !s.accept("true") && !s.accept("false"):
		s.lacks("a value")
	}
}
