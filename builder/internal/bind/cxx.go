package bind

import (
	"slices"
	"strings"
)

// namespaceOpened returns how to open again the namespace whose brace follows head, and otherwise "".
func namespaceOpened(head []token) string {
	head = withoutAttributes(head)
	if i := slices.IndexFunc(head, isWord("namespace")); i >= 0 && i >= len(head)-2 {
		return spell(head[i:]) + " {"
	}
	return ""
}

// scope returns the code that opens the namespaces around d.
func (d Decl) scope() string { return strings.Join(d.namespaces, "") }

// asC returns a prototype without what only C++ says: noexcept, and the result's type at the end.
func asC(tokens []token) []token {
	var result []token
	for _, i := range outermost(tokens, isWord("-")) {
		if i+1 < len(tokens) && tokens[i+1].text == ">" && tokens[0].text == "auto" {
			result = tokens[i+2:]
			tokens = tokens[1:i]
			break
		}
	}
	if at := outermost(tokens, isWord("noexcept")); len(at) > 0 {
		tokens = tokens[:at[0]]
	}
	return slices.Concat(result, tokens)
}

var isLengthMacro = isWord("SIMDOP_LEN", "SIMDOP_MIN_LEN")

// expandLengths returns tokens with n for SIMDOP_LEN(n), and static n for SIMDOP_MIN_LEN(n).
func expandLengths(tokens []token) []token {
	i := slices.IndexFunc(tokens, isLengthMacro)
	if i < 0 || i+1 == len(tokens) || tokens[i+1].text != "(" {
		return tokens
	}
	end := i + 1 + closer(tokens[i+1:])
	var keyword []token
	if tokens[i].text == "SIMDOP_MIN_LEN" {
		keyword = append(keyword, tokens[i])
		keyword[0].text = "static"
	}
	rest := tokens[min(end+1, len(tokens)):]
	return slices.Concat(tokens[:i], keyword, tokens[i+2:end], expandLengths(rest))
}

// findBareBound returns the first bound of a prototype that only C allows, if there is one.
func findBareBound(tokens []token) *bareBound {
	onlyInC := []string{"static"} // and the parameters so far
	for i := 1; i < len(tokens); i++ {
		if tokens[i].text == "," {
			onlyInC = append(onlyInC, tokens[i-1].text)
		}
		if tokens[i].text != "[" {
			continue
		}
		inside := tokens[i+1 : i+closer(tokens[i:])]
		if !slices.ContainsFunc(inside, isLengthMacro) && slices.ContainsFunc(inside, isWord(onlyInC...)) {
			return &bareBound{tokens[i-1], inside}
		}
	}
	return nil
}

// A bareBound is x[n] or x[static n].
type bareBound struct {
	before token // the array's name, or the end of its first bound
	inside []token
}

// CheckCXX returns an *[Error] for the first export that C++ cannot read.
func (u Unit) CheckCXX() error {
	for _, d := range u.Exports {
		if d.bare == nil {
			continue
		}
		if d.bare.before.text == "]" {
			return d.Errorf("%s: C++ allows only a constant as an array's second bound; write one bound, as in a[SIMDOP_LEN(rows * cols)]", d.Name)
		}
		macro := "SIMDOP_LEN"
		bound, atLeast := boundIn(d.bare.inside)
		if atLeast {
			macro = "SIMDOP_MIN_LEN"
		}
		name := d.bare.before.text
		return d.Errorf("%s: C++ does not allow %s[%s]; write %s[%s(%s)]", d.Name, name, spell(d.bare.inside), name, macro, spell(bound))
	}
	return nil
}
