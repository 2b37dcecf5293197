package cc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// BaseFlags keep a*b+c unfused, so that all targets can give the same bits, and
// let a square root be one instruction.
var BaseFlags = []string{"-O3", "-ffp-contract=off", "-fno-math-errno"}

// TargetFlags returns the flags of a known target alone.
func TargetFlags(t simd.Target) []string {
	flags := slices.Clone(BaseFlags)
	for _, feature := range t.Features() {
		flags = append(flags, "-m"+feature)
	}
	if t.Spec().March != "" {
		flags = append(flags, target.March(t.Arch(), t))
	}
	return append(flags, defines(t)...)
}

func defines(t simd.Target) []string {
	if tier := t.Spec().TierMacro; tier != "" {
		return []string{t.Define(), "-D" + tier}
	}
	return []string{t.Define()}
}

// Flags checks all options against t, and returns t's flags with those that keep accepts.
func Flags(t simd.Target, options []Option, keep func(Option) bool) ([]string, error) {
	t, err := target.Resolve(t)
	if err != nil {
		return nil, err
	}
	flags := TargetFlags(t)
	for _, o := range options {
		if slices.Contains(defines(t), strings.TrimSuffix(o.Joined(), "=1")) {
			continue
		}
		if why := conflict(t, o); why != "" {
			if o.FromEnv {
				why += " from the environment's flags"
			}
			return nil, fmt.Errorf("%w %s: it conflicts with the target %v, %s", ErrFlag, o, t, why)
		}
		cpu, namesCPU := o.cpu()
		changesCPU := namesCPU && (cpuClass[cpu] != simd.Scalar || t.Spec().March != "")
		if keep(o) && !changesCPU {
			flags = append(flags, o.Args...)
		}
	}
	return flags, nil
}
