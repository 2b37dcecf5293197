package safetensors

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// maxDepth is how deeply values may nest, as in encoding/json.
const maxDepth = 10_000

// A scanner walks strict JSON as it streams by. It leaves only rare tokens to encoding/json,
// which takes a minute and gigabytes on a header at the limit, and lets the last of two keys win.
//
// After the first error every loop ends, and every value is zero.
type scanner struct {
	input
	held  bytes.Buffer // the tokens that were read, whose memory the scanner's strings share
	keys  int          // of the objects that are open
	depth int
}

func (s *scanner) lacks(what string) { s.lacksAt(s.at(), what, stringOf(s.unread())) }

func (s *scanner) lacksAt(at int64, what, has string) {
	if s.err == nil {
		s.fail(Errorf("%s is corrupt: at byte %d its JSON needs %s, and has %q", s.subject, at, what, has[:min(len(has), 20)]))
	}
}

func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (s *scanner) skipSpace() {
	for len(s.unread()) > 0 && isSpace(s.window[0]) {
		s.skip(1)
	}
}

// sees reports whether c comes next.
func (s *scanner) sees(c byte) bool {
	s.skipSpace()
	return len(s.window) > 0 && s.window[0] == c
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
func (s *scanner) token(ends func(c byte) bool) string {
	start := s.held.Len()
	for len(s.unread()) > 0 {
		n := 0
		for n < len(s.window) && !ends(s.window[n]) {
			n++
		}
		s.held.Write(s.window[:n])
		s.skip(n)
		if len(s.window) > 0 {
			break
		}
	}
	return stringOf(s.held.Bytes()[start:])
}

// literal reads what should be a number, true, false or null.
func (s *scanner) literal(what string, isValid func(text string) bool) {
	s.skipSpace()
	at := s.at()
	text := s.token(func(c byte) bool { return isSpace(c) || c == ',' || c == ']' || c == '}' })
	if text == "" {
		s.lacks(what)
	} else if !isValid(text) {
		s.lacksAt(at, what, text)
	}
}

// integer reads a size or an offset.
func (s *scanner) integer() (n int64) {
	s.literal("a whole number from 0 to 2^63", func(text string) bool {
		const tooLong = len("9223372036854775807") + 1 // the text is cut, since strconv's errors copy it
		parsed, err := strconv.ParseUint(text[:min(len(text), tooLong)], 10, 63)
		n = int64(parsed)
		hasLeadingZero := len(text) > 1 && text[0] == '0'
		return err == nil && !hasLeadingZero
	})
	return n
}

// string allocates only for a string that has escapes.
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
	if !utf8.ValidString(text) {
		s.lacksAt(at, "UTF-8", text)
	}
	if isPlain {
		return text
	}
	var unescaped string
	if json.Unmarshal([]byte(`"`+text+`"`), &unescaped) != nil {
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
			s.fail(Twice(s.subject, key))
		}
		seen[key] = true
		value(key)
	})
	s.keys = keysAround
}

// longObject is object in the memory of one member, whose strings are overwritten once value
// returns. So it is for the caller to refuse a key that comes twice.
func (s *scanner) longObject(value func(key string)) {
	keysAround, heldAround := s.keys, s.held.Len()
	s.list('{', '}', func() {
		value(s.key())
		s.held.Truncate(heldAround)
	})
	s.keys = keysAround
}

// Twice is the error of a key that comes twice in an object.
func Twice(subject, key string) error {
	return Errorf("%s is corrupt: it has the key %q twice", subject, key)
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
		s.literal("a value", func(text string) bool { return json.Valid([]byte(text)) })
	}
}

// ParseStrings reads a value of the metadata that is itself a JSON object of strings.
// Errors call it subject.
func ParseStrings(subject, text string) (map[string]string, error) {
	d := document{subject: subject, source: strings.NewReader(text), size: int64(len(text))}
	all := map[string]string{}
	err := d.firstPass(func(s *scanner) {
		s.objectOrNull(func(key string) { all[key] = s.string() })
	})
	return all, err
}
