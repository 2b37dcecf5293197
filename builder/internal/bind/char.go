package bind

import "slices"

// isStringWord matches the mark of a string, as it is written and as it is preprocessed.
var isStringWord = isWord("SIMDOP_STRING", "simdop_string_char_")

// stringAsChar returns a copy of tokens with char for each mark of a string.
func stringAsChar(tokens []token) []token {
	tokens = slices.Clone(tokens)
	for i, t := range tokens {
		if isStringWord(t) {
			tokens[i].text = "char"
		}
	}
	return tokens
}

// HasPlainChar reports whether one of decls passes a char, which must then be unsigned,
// as Go's byte is. Of a function that cannot be bound, only what it passes by value counts.
func HasPlainChar(decls []Decl) (found bool) {
	for _, d := range decls {
		f, err := d.signature()
		if err != nil {
			found = found || len(d.plainChars()) > 0
			continue
		}
		f.Walk(func(t Type) { found = found || t.C == "char" })
	}
	return found
}

// WithUnsignedChar is [Decl.String] for callers whose char may be signed. They must not
// extend its sign, so each char that is passed or returned by value is an unsigned char.
func (d Decl) WithUnsignedChar() string {
	tokens := stringAsChar(d.tokens)
	for _, i := range d.plainChars() {
		tokens[i].text = "unsigned char"
	}
	return spell(tokens)
}

// plainChars returns the index of each word char that is the whole type of the result or of a parameter.
func (d Decl) plainChars() (found []int) {
	if d.Name == "" {
		return nil
	}
	open := nameEnd(d.tokens)
	ends := []int{open}
	for _, comma := range outermost(d.tokens[open+1:], isWord(",")) {
		ends = append(ends, open+1+comma)
	}
	start := 0
	for _, end := range append(ends, len(d.tokens)) {
		declaration := d.tokens[start:end]
		char := slices.IndexFunc(declaration, isWord("char"))
		if char >= 0 && !slices.ContainsFunc(declaration, isWord("signed", "unsigned", "*", "[", "(")) {
			found = append(found, start+char)
		}
		start = end + 1
	}
	return found
}
