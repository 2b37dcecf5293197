package bind

import (
	"slices"
	"strings"
)

// docAbove returns the comments that lead up to tokens[i] with no blank line,
// but for one that trails other code.
func docAbove(tokens []token, i int) string {
	var comments []string
	for ; i > 0 && tokens[i-1].kind == comment && tokens[i-1].lastLine >= tokens[i].line-1; i-- {
		if i > 1 && tokens[i-2].kind != comment && tokens[i-2].lastLine == tokens[i-1].line {
			break
		}
		comments = append(comments, withoutMarkers(tokens[i-1].text))
	}
	slices.Reverse(comments)
	return strings.TrimSpace(strings.Join(comments, "\n"))
}

func withoutMarkers(comment string) string {
	if text, ok := strings.CutPrefix(comment, "//"); ok {
		return strings.TrimPrefix(strings.TrimLeft(text, "/!"), " ")
	}
	text := strings.TrimRight(strings.TrimSuffix(comment[2:], "/"), "*")
	lines := strings.Split(strings.TrimRight(strings.TrimLeft(text, "*!"), " \t\n"), "\n")
	lines[0] = strings.TrimPrefix(lines[0], " ")
	for i, line := range lines[1:] {
		unindented := strings.TrimLeft(line, " \t")
		switch unstarred := strings.TrimLeft(unindented, "*"); {
		case unstarred != unindented && (unstarred == "" || unstarred[0] == ' '):
			lines[1+i] = strings.TrimPrefix(unstarred, " ")
		case !strings.HasPrefix(line, "     "): // a line that only aligns with the first is not code
			lines[1+i] = strings.TrimLeft(line, " ")
		}
	}
	return strings.Join(lines, "\n")
}
