package cc

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// An Option is one argument of a compiler's, or two if its value stands apart.
type Option struct {
	Args    []string
	Link    bool // only the linker needs it
	FromEnv bool
}

func (o Option) String() string { return strings.Join(o.Args, " ") }

// Joined returns o with its value joined to its name, as in -Idir.
func (o Option) Joined() string { return strings.Join(o.Args, "") }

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

// ParseOptions drops blank arguments. An option whose value is empty goes as a
// whole, since a bare -I would swallow the argument after it.
func ParseOptions(args []string) (options []Option) {
	for i := 0; i < len(args); i++ {
		o := Option{Args: []string{strings.TrimSpace(args[i])}}
		name := o.Args[0]
		if anything := slices.Contains(passOn, name); anything || slices.Contains(takeValue, name) {
			if i+1 == len(args) || isBlank(args[i+1]) || !anything && strings.HasPrefix(strings.TrimSpace(args[i+1]), "-") {
				continue
			}
			i++
			o.Args = append(o.Args, args[i])
		}
		o.Link = linkerInput.MatchString(name)
		if name != "" && !emptyValue.MatchString(name) {
			options = append(options, o)
		}
	}
	return options
}

func forLinker(options []Option) []Option {
	for i := range options {
		options[i].Link = true
	}
	return options
}

// ArgsOf returns the arguments of the options that keep accepts.
func ArgsOf(options []Option, keep func(Option) bool) (args []string) {
	for _, o := range options {
		if keep(o) {
			args = append(args, o.Args...)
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

// EnvOptions returns those in a variable such as CFLAGS.
func EnvOptions(name string) ([]Option, error) {
	words, err := splitEnv(name)
	options := ParseOptions(words)
	for i := range options {
		options[i].FromEnv = true
	}
	return options, err
}
