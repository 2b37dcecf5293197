package cc

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A Compiled is an object, and what the compiler has written beside it.
type Compiled struct {
	Object, StackUsage []byte
	Assembly           []byte // nil unless it came at no cost
}

// CompileSource is [Workspace.Compile] for an op that stands alone.
func (a *Alone) CompileSource(ctx context.Context, flags []string, source string, files []string) (c Compiled, err error) {
	if a.Family() == "gcc" {
		c, err = a.compileByAssembly(ctx, flags, source)
		err = a.adviseOnHighway(source, files, err)
	} else {
		c.Object, err = a.Compile(ctx, a.target, flags, source, files)
	}
	c.StackUsage = a.takeStackUsage()
	return c, err
}

// compileByAssembly takes gcc's own two steps. One run then also shows a fusion, and what was written as rep bsf.
func (a *Alone) compileByAssembly(ctx context.Context, flags []string, source string) (c Compiled, err error) {
	const assemblyFile = "unit.s"
	args := slices.Concat(a.flagsFor(source, flags), []string{"-S"}, asInput(source))
	c.Assembly, err = a.Invoke(ctx, args, nil, assemblyFile)
	if a.canFuse(a.target) && fusedInstruction.Match(c.Assembly) {
		a.LogFusion(source)
		c.Assembly, err = a.Invoke(ctx, append(args, NoVectorizer...), nil, assemblyFile)
	}
	if err == nil {
		c.Object, err = a.Invoke(ctx, []string{"-c", "-x", "assembler", a.Path(assemblyFile)}, nil, objectFile)
	}
	return c, err
}

// CompileRuntime returns the functions that simdop supplies. They have no places, so a problem in one gets its caller's.
func (a *Alone) CompileRuntime(ctx context.Context) (c Compiled, err error) {
	flags := slices.Concat(TargetFlags(a.target), a.ours, a.fallback, []string{"-O2", "-g0", "-fno-builtin", "-Wall", "-Wextra"})
	c.Object, err = a.Invoke(ctx, slices.Concat(flags, []string{"-c"}, asInput(a.Path("alone/runtime/runtime.c"))), nil, objectFile)
	c.StackUsage = a.takeStackUsage()
	return c, err
}

// takeStackUsage returns what the compiler has reported of the frames in the object that it has just made.
func (a *Alone) takeStackUsage() (usage []byte) {
	for _, suffix := range []string{".su", ".ci"} {
		path := a.Path(strings.TrimSuffix(objectFile, ".o") + suffix)
		report, _ := os.ReadFile(path) // there is none for a source with no functions
		usage = append(usage, report...)
		_ = os.Remove(path)
	}
	return usage
}

// Most C++ does without exceptions and type information if it is told to. Other code needs them to compile,
// though no export may reach them. This has what a compiler then says, by the flag that gives them back.
var neededFeatures = []struct {
	flag      string
	complaint *regexp.Regexp
}{
	{"-fexceptions", regexp.MustCompile(`exception handling disabled|with exceptions disabled`)},
	{"-frtti", regexp.MustCompile(`(typeid|dynamic_cast).* (with|requires) \W*-f(no-)?rtti`)},
}

// FlagToAdd returns one that flags lack and that may cure err, or "".
func FlagToAdd(flags []string, err error) string {
	if failure, ok := errors.AsType[*Error](err); ok {
		for _, feature := range neededFeatures {
			if feature.complaint.MatchString(failure.Output) && !slices.Contains(flags[slices.Index(flags, "-fno-rtti")+1:], feature.flag) {
				return feature.flag
			}
		}
	}
	return ""
}
