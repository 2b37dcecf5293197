package cc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Inputs are an op as the user gives it.
type Inputs struct {
	Name                 string // empty means the first source's base name
	Sources, IncludeDirs []string
	CFlags, LDFlags      []string
}

// An Op is inputs that have been checked, with their flags read.
type Op struct {
	Name    string
	Sources []string
	Options []Option // CFLAGS, LDFLAGS and then the op's
}

// Read checks the inputs, and adds the environment's flags.
func (in Inputs) Read() (*Op, error) {
	op := &Op{Sources: withoutBlanks(in.Sources)}
	if len(op.Sources) == 0 {
		return nil, errors.New("the op has no sources")
	}
	for i, source := range op.Sources {
		if err := checkSource(source); err != nil {
			return nil, err
		}
		op.Sources[i] = asArgument(source)
	}
	first := filepath.Base(op.Sources[0])
	op.Name = cmp.Or(in.Name, strings.TrimSuffix(first, filepath.Ext(first)))
	if isBlank(op.Name) || strings.ContainsAny(op.Name, `/\`) {
		return nil, fmt.Errorf("the op's name is %q; it must be usable as a file's", op.Name)
	}
	cflags, err := EnvOptions("CFLAGS")
	if err != nil {
		return nil, err
	}
	ldflags, err := EnvOptions("LDFLAGS")
	if err != nil {
		return nil, err
	}
	var includes []Option
	for _, dir := range withoutBlanks(in.IncludeDirs) {
		includes = append(includes, Option{Args: []string{"-I" + dir}})
	}
	op.Options = slices.Concat(cflags, forLinker(ldflags), includes, ParseOptions(in.CFlags), forLinker(ParseOptions(in.LDFlags)))
	return op, nil
}

func checkSource(path string) error {
	info, err := os.Stat(path)
	if err == nil && (info.IsDir() || !IsSource(path)) {
		return fmt.Errorf("%s is not a C source; give files that end in .c, or for C++ in .cc, .cpp or .cxx", path)
	}
	return err
}

// asArgument returns a path that does not read as an option.
func asArgument(path string) string {
	path = filepath.Clean(path)
	if strings.ContainsAny(path[:1], "-@") {
		return "." + string(filepath.Separator) + path
	}
	return path
}

// IncludeDirs returns the user's, in the order in which a compiler searches them.
func (op *Op) IncludeDirs() (dirs []string) {
	for _, name := range []string{"-iquote", "-I", "-isystem", "-idirafter"} {
		for _, o := range op.Options {
			if dir, ok := strings.CutPrefix(o.Joined(), name); ok {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
