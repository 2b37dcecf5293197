package safetensors

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// A scanner walks JSON whose syntax encoding/json has checked, and refuses an object
// that has a key twice. Decoding is not left to encoding/json too, since that takes a
// minute and gigabytes on a header at the limit, and lets the last of two keys win.
//
// After the first error every loop ends, and every value is zero.
type scanner struct {
	subject string // what errors call the text
	text    string
	at      int
	keys    int // of the objects that are open
	err     error
}

// newScanner checks text. The scanner's strings share text's memory, so text must never change.
func newScanner(subject string, text []byte) *scanner {
	s := &scanner{subject: subject, text: stringOf(text)}
	if !utf8.Valid(text) {
		s.fail(Errorf("%s is corrupt: it is not JSON in UTF-8", subject))
	} else if !json.Valid(text) {
		s.fail(syntaxError(subject, text))
	}
	return s
}

// syntaxError says where text is not JSON, which json.Valid does not.
func syntaxError(subject string, text []byte) error {
	err := json.Unmarshal(text, new(struct{}))
	at := 0
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at = max(int(syntax.Offset)-1, 0)
	}
	return Errorf("%s is corrupt: it is not JSON at byte %d, where it has %q: %v", subject, at, excerpt(stringOf(text), at), err)
}

func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func excerpt(text string, at int) string { return text[at:min(at+20, len(text))] }

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
		s.at = len(s.text)
	}
}

func (s *scanner) lacks(what string) {
	if s.err == nil {
		s.fail(Errorf("%s is corrupt: at byte %d it needs %s, and has %q", s.subject, s.at, what, excerpt(s.text, s.at)))
	}
}

// rest skips white space, and returns what is left to read.
func (s *scanner) rest() string {
	for s.at < len(s.text) && s.text[s.at] <= ' ' {
		s.at++
	}
	return s.text[s.at:]
}

// sees reports whether c comes next.
func (s *scanner) sees(c byte) bool {
	rest := s.rest()
	return rest != "" && rest[0] == c
}

// accept reads c if it comes next.
func (s *scanner) accept(c byte) bool {
	if !s.sees(c) {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.lacks(strconv.Quote(string(c)))
	}
}

// object calls value to read the value of each key.
func (s *scanner) object(value func(key string)) {
	seen := map[string]struct{}{}
	s.list('{', '}', func() {
		key := s.string()
		before := len(seen)
		seen[key] = struct{}{}
		s.keys++
		if len(seen) == before {
			s.fail(Errorf("%s is corrupt: it has the key %q twice", s.subject, key))
		} else if s.keys > MaxKeys {
			s.fail(Errorf("%s has over %d keys in an object and those around it, which is the limit", s.subject, MaxKeys))
		}
		s.expect(':')
		value(key)
	})
	s.keys -= len(seen)
}

// objectOrNull takes null for an empty object.
func (s *scanner) objectOrNull(value func(key string)) {
	if s.sees('n') {
		s.literal()
	} else {
		s.object(value)
	}
}

// array calls element to read each element.
func (s *scanner) array(element func()) { s.list('[', ']', element) }

func (s *scanner) list(opening, closing byte, member func()) {
	s.expect(opening)
	for s.err == nil && !s.accept(closing) {
		member()
		s.accept(',')
	}
}

// maxIntegers returns the length of the array that comes next, if it is one of integers.
func (s *scanner) maxIntegers() int {
	array, _, _ := strings.Cut(s.rest(), "]")
	if strings.TrimSpace(array) == "[" {
		return 0
	}
	return strings.Count(array, ",") + 1
}

// literal reads a number, true, false or null.
func (s *scanner) literal() string {
	rest := s.rest()
	n := 0
	for n < len(rest) && !endsLiteral(rest[n]) {
		n++
	}
	s.at += n
	return rest[:n]
}

func endsLiteral(c byte) bool { return c <= ' ' || c == ',' || c == ']' || c == '}' }

// integer reads a size or an offset.
func (s *scanner) integer() int64 {
	const tooLong = len("9223372036854775807") + 1 // the text is cut, since strconv's errors copy it
	text := s.literal()
	n, err := strconv.ParseUint(text[:min(len(text), tooLong)], 10, 63)
	if err != nil {
		s.at -= len(text)
		s.lacks("a whole number from 0 to 2^63")
		return 0
	}
	return int64(n)
}

// quoted reads a string, and returns it as the text has it.
func (s *scanner) quoted() string {
	s.expect('"')
	if s.err != nil {
		return `""`
	}
	start, end := s.at-1, s.at
	for ; s.text[end] != '"'; end++ {
		if s.text[end] == '\\' {
			end++
		}
	}
	s.at = end + 1
	return s.text[start:s.at]
}

// string allocates only for a string that has escapes.
func (s *scanner) string() string {
	quoted := s.quoted()
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // its syntax has been checked
	return text
}

// skipValue reads a value of any type. encoding/json has bounded its depth.
func (s *scanner) skipValue() {
	switch {
	case s.sees('{'):
		s.object(func(string) { s.skipValue() })
	case s.sees('['):
		s.array(s.skipValue)
	case s.sees('"'):
		s.quoted()
	default:
		s.literal()
	}
}

// ParseStrings reads a value of the metadata that is itself a JSON object of strings.
// Errors call it subject.
func ParseStrings(subject, text string) (map[string]string, error) {
	s := newScanner(subject, []byte(text))
	all := map[string]string{}
	s.objectOrNull(func(key string) { all[key] = s.string() })
	return all, s.err
}
