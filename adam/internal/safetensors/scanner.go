package safetensors

import (
	"encoding/json"
	"strconv"
	"unicode/utf8"
)

// maxDepth is how deeply values may nest, as in encoding/json.
const maxDepth = 10_000

// A scanner walks strict JSON. It leaves only rare tokens to encoding/json, which takes
// a minute and gigabytes on a header at the limit, and lets the last of two keys win.
//
// After the first error no text is left, so every loop ends.
type scanner struct {
	subject string // what errors call the text
	size    int    // of the whole text
	unread  []byte
	keys    int // of the objects that are open
	depth   int
	err     error
}

// scanJSON has walk read the one value that text must be. Errors call the text subject.
func scanJSON(subject string, text []byte, walk func(*scanner)) error {
	s := &scanner{subject: subject, size: len(text), unread: text}
	walk(s)
	s.skipSpace()
	if len(s.unread) > 0 {
		s.lacks("to end")
	}
	return s.err
}

// fail ends the scan. Only the first error is kept.
func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
		s.unread = nil
	}
}

func (s *scanner) lacks(what string) { s.lacksAt(s.at(), what, s.unread) }

func (s *scanner) lacksAt(at int, what string, has []byte) {
	if s.err == nil {
		excerpt := string(has[:min(len(has), 20)])
		s.fail(Errorf("%s is corrupt: at byte %d its JSON needs %s, and has %q", s.subject, at, what, excerpt))
	}
}

// at returns the place of the next byte in the text.
func (s *scanner) at() int { return s.size - len(s.unread) }

func (s *scanner) skip(n int) { s.unread = s.unread[n:] }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (s *scanner) skipSpace() {
	for len(s.unread) > 0 && isSpace(s.unread[0]) {
		s.skip(1)
	}
}

// sees reports whether c comes next.
func (s *scanner) sees(c byte) bool {
	s.skipSpace()
	return len(s.unread) > 0 && s.unread[0] == c
}

// accept reads c if it comes next.
func (s *scanner) accept(c byte) bool {
	if !s.sees(c) {
		return false
	}
	s.skip(1)
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.lacks(strconv.Quote(string(c)))
	}
}

// token reads up to the first byte that ends it.
func (s *scanner) token(ends func(c byte) bool) []byte {
	n := 0
	for n < len(s.unread) && !ends(s.unread[n]) {
		n++
	}
	text := s.unread[:n]
	s.skip(n)
	return text
}

// literal reads what should be a number, true, false or null.
func (s *scanner) literal(what string, isValid func(text []byte) bool) {
	s.skipSpace()
	at := s.at()
	text := s.token(func(c byte) bool { return isSpace(c) || c == ',' || c == ']' || c == '}' })
	if len(text) == 0 {
		s.lacks(what)
	} else if !isValid(text) {
		s.lacksAt(at, what, text)
	}
}

// integer reads a size or an offset.
func (s *scanner) integer() (n int64) {
	s.literal("a whole number from 0 to 2^63", func(text []byte) bool {
		const tooLong = len("9223372036854775807") + 1 // the text is cut, so that a huge one is not copied
		digits := string(text[:min(len(text), tooLong)])
		parsed, err := strconv.ParseUint(digits, 10, 63)
		n = int64(parsed)
		hasLeadingZero := len(text) > 1 && text[0] == '0'
		return err == nil && !hasLeadingZero
	})
	return n
}

// string reads a string, which shares no memory with the text.
func (s *scanner) string() string {
	s.expect('"')
	at := s.at()
	isPlain, isEscaped := true, false
	text := s.token(func(c byte) bool {
		ends := c == '"' && !isEscaped
		isEscaped = c == '\\' && !isEscaped
		isPlain = isPlain && c != '\\' && c >= ' '
		return ends
	})
	s.expect('"')
	if !utf8.Valid(text) {
		s.lacksAt(at, "UTF-8", text)
	}
	if isPlain {
		return string(text)
	}
	var unescaped string
	if json.Unmarshal([]byte(`"`+string(text)+`"`), &unescaped) != nil {
		s.lacksAt(at, "a string with no bad escape or control character", text)
	}
	return unescaped
}

// array calls element to read each element.
func (s *scanner) array(element func()) { s.list('[', ']', element) }

func (s *scanner) list(opening, closing byte, member func()) {
	s.expect(opening)
	s.depth++
	if s.depth > maxDepth {
		s.fail(Errorf("%s has values at a depth over %d, which is the limit", s.subject, maxDepth))
	}
	for more := s.err == nil && !s.sees(closing); more; more = s.accept(',') {
		member()
	}
	s.expect(closing)
	s.depth--
}

// key reads and counts the key of an object's member.
func (s *scanner) key() string {
	key := s.string()
	s.expect(':')
	s.keys++
	if s.keys > MaxKeys {
		s.fail(Errorf("%s has over %d keys in an object and those around it, which is the limit", s.subject, MaxKeys))
	}
	return key
}

// object calls value to read the value of each key, and refuses a key that comes twice.
func (s *scanner) object(value func(key string)) {
	keysAround := s.keys
	seen := map[string]bool{}
	s.list('{', '}', func() {
		key := s.key()
		if seen[key] {
			s.fail(Errorf("%s is corrupt: it has the key %q twice", s.subject, key))
		}
		seen[key] = true
		value(key)
	})
	s.keys = keysAround
}

// objectOrNull takes null for an empty object.
func (s *scanner) objectOrNull(value func(key string)) {
	if s.sees('n') {
		s.skipValue()
	} else {
		s.object(value)
	}
}

// skipValue reads a value of any type.
func (s *scanner) skipValue() {
	switch {
	case s.sees('{'):
		s.object(func(string) { s.skipValue() })
	case s.sees('['):
		s.array(s.skipValue)
	case s.sees('"'):
		s.string()
	default:
		s.literal("a value", json.Valid)
	}
}

// ParseStrings reads a value of the metadata that is itself a JSON object of strings.
// Errors call it subject.
func ParseStrings(subject, text string) (map[string]string, error) {
	all := map[string]string{}
	err := scanJSON(subject, []byte(text), func(s *scanner) {
		s.objectOrNull(func(key string) { all[key] = s.string() })
	})
	return all, err
}
