package library

import (
	"bytes"
	"os"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/cache"
)

// This file finds what a compiler reads beside the text that its preprocessor shows.

var (
	literalJoint  = regexp.MustCompile(`"(\s|# \d.*)*"`) // between two parts of a string, with any line markers
	fileDirective = regexp.MustCompile(`\.inc(bin|lude\s*["\\])`)
)

// assemblerReadsFile reports whether preprocessed text may have the directive .incbin or .include.
// Which file that is, only the assembler knows: its own macros and search path come into it.
func assemblerReadsFile(text []byte) bool {
	return fileDirective.Match(bytes.ToLower(literalJoint.ReplaceAll(text, nil)))
}

// digestNamedFiles adds to digests, by its path, each file that args name,
// as in @flags, -Wa,@flags or -specs=file. The flags in a response file count too.
func digestNamedFiles(digests map[string]string, args []string) {
	for _, arg := range args {
		words := strings.FieldsFunc(arg, func(r rune) bool { return r == '=' || r == ',' })
		for _, word := range append(words, arg) {
			path := strings.TrimPrefix(word, "@")
			info, err := os.Stat(path)
			if err != nil || !info.Mode().IsRegular() || digests[path] != "" {
				continue
			}
			content, _ := os.ReadFile(path) // the compiler reports what cannot be read
			digests[path] = cache.Digest(content)
			if isResponseFile(word) {
				inner, _ := shellquote.Split(string(content))
				digestNamedFiles(digests, inner)
			}
		}
	}
}

func isResponseFile(arg string) bool { return strings.HasPrefix(arg, "@") }
