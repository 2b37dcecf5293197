package builder

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/simd"
)

// A Report says what this machine can run and what its compiler can build.
// It is made to be printed, or encoded as JSON.
type Report struct {
	Platform      string         `json:"platform"` // GOOS/GOARCH
	CPU           string         `json:"cpu"`
	Chosen        string         `json:"chosen"`
	Cap           string         `json:"cap,omitempty"` // from SIMDOP_MAX_TARGET
	Compiler      string         `json:"compiler,omitempty"`
	CompilerError string         `json:"compilerError,omitempty"` // why there is none
	Targets       []TargetReport `json:"targets"`
}

// A TargetReport is one target's part of a [Report].
type TargetReport struct {
	Name     string `json:"name"`
	Define   string `json:"define"`
	Usable   bool   `json:"usable"`
	Reason   string `json:"reason,omitempty"` // why it is not usable
	Compiles bool   `json:"compiles"`
}

// Report looks at the CPU, and tries the compiler on each target and then each tier. It fails only
// when ctx ends: a missing or broken compiler is part of the report.
func (b *Builder) Report(ctx context.Context) (Report, error) {
	cpu := simd.Host()
	r := Report{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPU: describeCPU(cpu), Chosen: simd.Best().String()}
	if cpu.Cap != simd.Auto {
		r.Cap = cpu.Cap.String()
	}
	var tc *cc.Toolchain
	options, err := cc.EnvOptions("CFLAGS")
	if err == nil {
		tc, err = b.setup().Find(ctx, options)
	}
	if err != nil {
		r.CompilerError = err.Error()
	} else {
		r.Compiler = tc.String()
	}
	targets := append(simd.All(), simd.Tiers()...)
	r.Targets = make([]TargetReport, len(targets))
	var probes sync.WaitGroup
	for i, t := range targets {
		r.Targets[i] = TargetReport{Name: t.String(), Define: t.Define(), Usable: true}
		if why, ok := errors.AsType[unusable](t.Check()); ok {
			r.Targets[i].Usable, r.Targets[i].Reason = false, why.Reason()
		}
		if err == nil {
			probes.Go(func() { r.Targets[i].Compiles = tc.Probe(ctx, t) == nil })
		}
	}
	probes.Wait()
	return r, public(ctx.Err())
}

// unusable is an error of [simd.Target.Check].
type unusable interface {
	error
	Reason() string
}

func describeCPU(cpu simd.CPU) string {
	text := strings.TrimSpace(cpu.Model)
	if text == "" {
		text = "unknown model"
	}
	for _, fact := range []struct {
		format string
		n      int
	}{{"%d cores", cpu.Cores}, {"%d threads", cpu.Threads}, {"L1 %d KiB", cpu.L1 >> 10}, {"L2 %d KiB", cpu.L2 >> 10}, {"L3 %d MiB", cpu.L3 >> 20}} {
		if fact.n > 0 {
			text += ", " + fmt.Sprintf(fact.format, fact.n)
		}
	}
	if cpu.Vendor != "" {
		text += " (" + cpu.Vendor + ")"
	}
	return text
}

// String lays r out for a terminal.
func (r Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "CPU       %s\nPlatform  %s\nChosen    %s\n", r.CPU, r.Platform, r.Chosen)
	if r.Cap != "" {
		fmt.Fprintf(&text, "Cap       %s, from SIMDOP_MAX_TARGET\n", r.Cap)
	}
	fmt.Fprintf(&text, "Compiler  %s\n\n", r.Compiler+r.CompilerError)
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "Target\tDefine\tCompiles\tUsable")
	for _, t := range r.Targets {
		fmt.Fprintf(w, "\n%s\t%s\t%s\t%s", t.Name, t.Define, yesOrNo(t.Compiles), strings.TrimSuffix(yesOrNo(t.Usable)+": "+t.Reason, ": "))
	}
	_ = w.Flush() // a strings.Builder cannot fail
	return text.String()
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
