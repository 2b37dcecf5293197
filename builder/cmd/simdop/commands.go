package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/generate"
	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/simd"
)

// result prints what a call has returned, unless it failed.
func result(value any, err error) error {
	if err == nil {
		_, err = fmt.Println(value)
	}
	return err
}

type reportCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c reportCommand) Run(in *invocation) error {
	report, err := in.Report(in.ctx)
	if err != nil || !c.JSON {
		return result(report, err)
	}
	text, err := json.MarshalIndent(report, "", "  ")
	return result(string(text), err)
}

type flagsCommand struct {
	Target string `placeholder:"NAME" help:"The target; by default the best that this CPU runs."`
	JSON   bool   `xor:"form" help:"Print an array of strings."`
	Cgo    bool   `xor:"form" help:"Print a value for CGO_CFLAGS. The whole binary then needs the target, so keep it on this machine."`
}

func (c flagsCommand) Run(in *invocation) error {
	targets, err := simd.ParseTargets(c.Target)
	if err != nil {
		return err
	}
	if len(targets) > 1 {
		return fmt.Errorf("--target takes one target, and %q is %d", strings.TrimSpace(c.Target), len(targets))
	}
	if c.Cgo {
		return result(builder.CgoFlags(targets[0], in.extra...))
	}
	flags, err := builder.Flags(targets[0], in.extra...)
	if err != nil || !c.JSON {
		return result(shellquote.Join(flags...), err)
	}
	return json.NewEncoder(os.Stdout).Encode(flags)
}

type opArguments struct {
	Output string   `short:"o" required:"" placeholder:"DIR" help:"The directory to write to."`
	Files  []string `arg:"" name:"file.c" sep:"none" help:"The op's sources: C, or C++ (.cc, .cpp, .cxx) for gen --asm and build. It is named after the first."`
}

type buildCommand struct {
	Targets string `placeholder:"LIST" help:"Such as avx2,avx512; all is each that the compiler builds. By default the best that this CPU runs."`
	opArguments
}

func (c buildCommand) Run(in *invocation) error {
	libs, err := in.Install(in.ctx, builder.Op{Sources: c.Files, CFlags: in.extra}, c.Output, c.Targets)
	for _, lib := range libs {
		fmt.Println(lib.Path)
	}
	return err
}

type genCommand struct {
	Asm          bool   `help:"Compile the op into Go assembly, so that the package needs no cgo."`
	SelfDispatch bool   `help:"With --asm, for a library that asks the CPU for itself: one variant for each architecture, taken on trust."`
	Check        bool   `help:"Write nothing. Fail, and list the files, if any would change."`
	Targets      string `default:"all" placeholder:"LIST" help:"Such as avx2,neon; by default all. scalar is always there."`
	Package      string `required:"" placeholder:"NAME" help:"The Go package's name."`
	opArguments
}

func (c genCommand) Run(in *invocation) error {
	targets, err := simd.ParseTargets(c.Targets)
	if err != nil {
		return err
	}
	// Package builder does not offer --check.
	request := generate.Request{
		Setup:  cc.Setup{Log: in.log},
		Inputs: cc.Inputs{Sources: c.Files, CFlags: in.extra},
		Dir:    c.Output, Package: c.Package, Targets: targets, SelfDispatch: c.SelfDispatch, CheckOnly: c.Check,
	}
	write := request.Cgo
	if c.Asm {
		write = request.Asm
	}
	if err := write(in.ctx); err != nil {
		return fmt.Errorf("builder: %w", err)
	}
	return nil
}

type includeCommand struct{}

// Run keeps the headers in one folder of the cache, so that an editor's setting outlasts an upgrade.
func (includeCommand) Run() error {
	store, err := cache.Locate("")
	if err != nil {
		return err
	}
	dir := filepath.Join(string(store), "simdop-include")
	return result(dir, include.Write(dir))
}

type cacheCommand struct {
	List  cacheListCommand  `cmd:"" default:"1" help:"Print each library's target and path."`
	Clean cacheCleanCommand `cmd:"" help:"Remove every library."`
}

type cacheListCommand struct{}

func (cacheListCommand) Run(in *invocation) error {
	libs, err := in.Cached()
	for _, lib := range libs {
		fmt.Printf("%-7v %s\n", lib.Target, lib.Path)
	}
	return err
}

type cacheCleanCommand struct{}

func (cacheCleanCommand) Run(in *invocation) error { return in.Clean(in.ctx) }

type versionCommand struct{}

func (versionCommand) Run() error { return result(version(), nil) }
