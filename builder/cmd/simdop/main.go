// Command simdop detects the CPU, prints compile flags, and turns C kernels into
// shared libraries and Go packages. Run simdop --help for its commands.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/simd"
)

type commandLine struct {
	Report  reportCommand  `cmd:"" help:"Show the CPU, the targets it can run and those the C compiler can build."`
	Flags   flagsCommand   `cmd:"" help:"Print the compile flags for one target."`
	Build   buildCommand   `cmd:"" help:"Compile an op into DIR/<target>/lib<op>.so, with a C header."`
	Gen     genCommand     `cmd:"" help:"Write a Go package that calls an op on the best target of each CPU."`
	Include includeCommand `cmd:"" help:"Print a folder that has <simdop/*.h>, for an editor."`
	Cache   cacheCommand   `cmd:"" help:"List or clean the cache of built libraries."`
	Version versionCommand `cmd:"" help:"Print the version."`

	Verbose     bool             `short:"v" help:"Show each command that is run."`
	VersionFlag kong.VersionFlag `name:"version" help:"Print the version."`
}

var description = `A CPU op builder for Go.

The targets are ` + inWords(simd.All()) + `. The tiers ` + inWords(simd.Tiers()) + ` are
had only by name, as in --targets all,` + simd.Tiers()[0].String() + `. For flags, build and gen, what
follows -- goes to the C compiler, as in: simdop build -o out op.c -- -Iinclude

It reads CC, CFLAGS, LDFLAGS, SIMDOP_CACHE (the cache's directory) and
SIMDOP_MAX_TARGET (the best target that it may choose).`

func inWords(targets []simd.Target) string {
	var names []string
	for _, t := range targets {
		names = append(names, t.String())
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// An invocation is what every command is given.
type invocation struct {
	ctx context.Context
	*builder.Builder
	log   cc.Log
	extra []string
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return "simdop " + info.Main.Version
	}
	return "simdop (unknown)"
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	in := &invocation{ctx: ctx}
	args := os.Args[1:]
	if i := slices.Index(args, "--"); i >= 0 {
		args, in.extra = args[:i], args[i+1:]
	}
	var line commandLine
	parser := kong.Must(&line, kong.Name("simdop"), kong.Description(description), kong.Vars{"version": version()})
	command, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	in.log = cc.Log{Progress: os.Stderr, Commands: io.Discard}
	if line.Verbose {
		in.log.Commands = os.Stderr
	}
	in.Builder = &builder.Builder{Log: log{in.log.Progress, in.log.Commands}}
	parser.FatalIfErrorf(command.Run(in))
}

// A log is a Builder's, with a second writer for the commands that it runs.
type log struct {
	io.Writer
	commands io.Writer
}

func (l log) Commands() io.Writer { return l.commands }
