// Package builder compiles C and C++ kernels, called ops, for each SIMD target.
//
// [Builder.GenerateAsm] turns an op into a Go package that picks its variant at run
// time and needs no cgo, and [Builder.Generate] into one that uses cgo.
// [Builder.Build] makes a cached shared library, which package jit can
// load. [Flags] and [CgoFlags] give the compile flags alone.
//
// CC, CFLAGS and LDFLAGS are honoured, and split as a shell would split them.
// SIMDOP_CACHE moves the cache from the user's cache directory.
package builder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/simd"
)

// The kinds of error, for [errors.Is]. A compiler that fails gives a *[CompileError].
var (
	// ErrNoCompiler is a C compiler that cannot be found.
	ErrNoCompiler = errors.New("no C compiler")
	// ErrTarget is a target that the compiler cannot build.
	ErrTarget = errors.New("the compiler cannot build")
	// ErrFlag is a flag that contradicts the target, or cannot be passed on.
	ErrFlag = errors.New("unusable flag")
)

// An Op is source code, and what compiling it takes. A source that ends in .c is C,
// and one that ends in .cc, .cpp or .cxx is C++17.
type Op struct {
	Name                 string // empty means the first source's base name
	Sources, IncludeDirs []string
	CFlags, LDFlags      []string
}

// A Library is an op compiled for one target.
type Library struct {
	Path   string
	Target simd.Target
}

// A Builder compiles ops. The zero Builder works, from the environment. It is
// safe for concurrent use, also with other processes on the same cache.
type Builder struct {
	CC       []string // the compiler's command; empty means $CC, or else cc, gcc or clang
	CacheDir string   // empty means $SIMDOP_CACHE, or else simdop in the user's cache directory

	// Log gets progress, warnings and each command that is run. If it has a method
	// Commands() io.Writer, the commands go to that writer instead.
	Log io.Writer
}

// Builders may share a Log, and may be copied.
var logging sync.Mutex

func (b *Builder) logf(format string, args ...any) { logLine(b.Log, fmt.Sprintf(format, args...)) }

func (b *Builder) logCommand(command []string) {
	w := b.Log
	if two, ok := w.(interface{ Commands() io.Writer }); ok {
		w = two.Commands()
	}
	logLine(w, "$ "+shellquote.Join(command...))
}

func logLine(w io.Writer, line string) {
	if w != nil {
		logging.Lock()
		defer logging.Unlock()
		fmt.Fprintln(w, line)
	}
}

// prefix gives an error that leaves the package its name.
func prefix(err error) error {
	if err != nil {
		return fmt.Errorf("builder: %w", err)
	}
	return nil
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func withoutBlanks(list []string) []string { return slices.DeleteFunc(slices.Clone(list), isBlank) }

// A job is an Op that has been checked, with its flags read.
type job struct {
	name    string
	sources []string
	options []option // CFLAGS, LDFLAGS and then the op's
}

func newJob(op Op) (*job, error) {
	j := &job{sources: withoutBlanks(op.Sources)}
	if len(j.sources) == 0 {
		return nil, errors.New("the op has no sources")
	}
	for i, source := range j.sources {
		if info, err := os.Stat(source); err != nil {
			return nil, err
		} else if info.IsDir() || filepath.Ext(source) != ".c" && !cdecl.IsCXX(source) {
			return nil, fmt.Errorf("%s is not a C source; give files that end in .c, or for C++ in .cc, .cpp or .cxx", source)
		}
		j.sources[i] = filepath.Clean(source)
		if strings.ContainsAny(j.sources[i][:1], "-@") { // or it reads as an option
			j.sources[i] = "." + string(filepath.Separator) + j.sources[i]
		}
	}
	j.name = cmp.Or(op.Name, strings.TrimSuffix(filepath.Base(j.sources[0]), filepath.Ext(j.sources[0])))
	if isBlank(j.name) || strings.ContainsAny(j.name, `/\`) {
		return nil, fmt.Errorf("the op's name is %q; it must be usable as a file's", j.name)
	}
	cflags, err1 := envOptions("CFLAGS")
	ldflags, err2 := envOptions("LDFLAGS")
	var includes []option
	for _, dir := range withoutBlanks(op.IncludeDirs) {
		includes = append(includes, option{args: []string{"-I" + dir}})
	}
	j.options = slices.Concat(cflags, forLinker(ldflags), includes, parseOptions(op.CFlags), forLinker(parseOptions(op.LDFlags)))
	return j, cmp.Or(err1, err2)
}

// includeDirs are the user's, in the order in which a compiler searches them.
func (j *job) includeDirs() (dirs []string) {
	for _, name := range []string{"-iquote", "-I", "-isystem", "-idirafter"} {
		for _, o := range j.options {
			if dir, ok := o.value(name); ok {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
