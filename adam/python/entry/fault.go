//go:build cgo

package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// A stepFault is an error in the terms of entry.h, for the caller to put into words.
type stepFault struct {
	kind              string
	index, otherIndex int
	field, otherField string
}

func (f *stepFault) Error() string { return f.kind + ": " + f.field }

// faultOf puts any error into those terms.
func (s *session) faultOf(err error) *stepFault {
	if f, ok := errors.AsType[*stepFault](err); ok {
		return f
	}
	overlap, ok := errors.AsType[*store.Overlap](err)
	if !ok {
		return &stepFault{kind: "other", field: err.Error()}
	}
	f := &stepFault{kind: "overlap", field: s.arrayName(overlap.Roles[0]), otherField: s.arrayName(overlap.Roles[1])}
	f.index, _ = strconv.Atoi(overlap.Names[0]) // build names each parameter after its index
	f.otherIndex, _ = strconv.Atoi(overlap.Names[1])
	return f
}

func (s *session) arrayName(role rule.Role) string {
	if role == rule.Grad {
		return "grad"
	}
	for _, a := range (kernel.Plan{Rule: s.rule, Layout: kernel.Layout{Master: true}}).State() {
		if a.Role == role {
			return a.Key()
		}
	}
	return "value"
}

// hyperFault returns the fault of a group whose rule has refused it with err.
func hyperFault(kind string, group int, r *rule.Rule, err error) error {
	refused, ok := errors.AsType[*rule.HyperError](err)
	if !ok {
		return err
	}
	f := &stepFault{kind: kind, index: group, otherIndex: group, field: r.Hyperparameters[r.Index(refused.Name)].Key}
	if refused.With != "" {
		f.otherField = r.Hyperparameters[r.Index(refused.With)].Key
		if kind == "range" {
			f.kind = "conflict"
		}
	}
	return f
}

// recovering turns a panic into an error. So it does a memory fault, as on an array that is mapped read-only.
func recovering(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if reason := recover(); reason != nil {
			err = &stepFault{kind: "panic", field: fmt.Sprint(reason)}
		}
	}()
	return work()
}
