package builder

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// An option is one argument of a compiler's, or two if its value stands apart.
type option struct {
	args    []string
	link    bool // only the linker needs it
	fromEnv bool
}

func (o option) String() string { return strings.Join(o.args, " ") }

// value returns what follows name in o, joined to it or apart.
func (o option) value(name string) (string, bool) {
	return strings.CutPrefix(strings.Join(o.args, ""), name)
}

var (
	// These take the next argument as their value, unless that is an option: then a
	// shell has dropped an empty variable.
	takeValue = strings.Fields(`-I -D -U -L -l -F -B -T -u -z -x -o -MF -MT -MQ -include -imacros -isystem -iquote -idirafter
		-isysroot -iprefix -iwithprefix -iwithprefixbefore -iframework --sysroot --param -target -arch -framework -rpath`)
	// These take the next argument, whatever it is.
	passOn = strings.Fields("-Xlinker -Xclang -Xpreprocessor -Xassembler -mllvm")

	emptyValue  = regexp.MustCompile(`^-([^D=][^=]*=|W[alp],)$`)
	linkerInput = regexp.MustCompile(`^(-l|-L|-Wl,|-Xlinker$|-framework$|-rpath$|-z$|-T)|^[^-@]`)
)

// parseOptions drops blank arguments. An option whose value is empty goes as a
// whole, since a bare -I would swallow the argument after it.
func parseOptions(args []string) (options []option) {
	for i := 0; i < len(args); i++ {
		o := option{args: []string{strings.TrimSpace(args[i])}}
		name := o.args[0]
		if anything := slices.Contains(passOn, name); anything || slices.Contains(takeValue, name) {
			if i+1 == len(args) || isBlank(args[i+1]) || !anything && strings.HasPrefix(strings.TrimSpace(args[i+1]), "-") {
				continue
			}
			i++
			o.args = append(o.args, args[i])
		}
		o.link = linkerInput.MatchString(name)
		if name != "" && !emptyValue.MatchString(name) {
			options = append(options, o)
		}
	}
	return options
}

func forLinker(options []option) []option {
	for i := range options {
		options[i].link = true
	}
	return options
}

// argsOf returns the arguments of the options that keep accepts.
func argsOf(options []option, keep func(option) bool) (args []string) {
	for _, o := range options {
		if keep(o) {
			args = append(args, o.args...)
		}
	}
	return args
}

// splitEnv splits a variable as a shell would.
func splitEnv(name string) ([]string, error) {
	words, err := splitWords(os.Getenv(name), runtime.GOOS)
	if err != nil {
		return nil, fmt.Errorf("%s is %q: %w; close the quote, or escape it", name, os.Getenv(name), err)
	}
	return words, nil
}

// splitWords keeps each backslash on Windows, where paths have them, unless it escapes a quote.
func splitWords(text, goos string) ([]string, error) {
	const standIn = "\x00" // which no variable holds
	if goos == "windows" {
		text = strings.NewReplacer(`\"`, `\"`, `\`, standIn).Replace(text)
	}
	words, err := shellquote.Split(text)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, standIn, `\`)
	}
	return words, err
}

func envOptions(name string) ([]option, error) {
	words, err := splitEnv(name)
	options := parseOptions(words)
	for i := range options {
		options[i].fromEnv = true
	}
	return options, err
}
