package bind

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/simd"
)

// This file has all the questions that are put to a compiler.

// Preprocess reads a source as a compiler sees it under flags.
func Preprocess(ctx context.Context, w *cc.Workspace, flags []string, source string) (Unit, error) {
	text, err := w.Preprocess(ctx, slices.Concat(flags, keepExports), source)
	if err != nil {
		return Unit{}, err
	}
	u := ScanPreprocessed(string(text))
	u.Source = source
	u.Text = text
	if cc.IsCXX(source) {
		err = u.CheckCXX()
	}
	return u, err
}

// Compile returns u's object, whose exports can be called as their prototypes say.
func (u Unit) Compile(ctx context.Context, w *cc.Workspace, t simd.Target, flags []string) ([]byte, error) {
	object, err := w.Compile(ctx, t, flags, u.Source, u.Files)
	if err != nil {
		return nil, err
	}
	return object, u.CheckCalls(ctx, w, flags)
}

// CheckCalls refuses a unit that compiles under flags, but has an export that would not get
// its arguments or give its result as its prototype says.
func (u Unit) CheckCalls(ctx context.Context, w *cc.Workspace, flags []string) error {
	given, err := w.CheckPlatform(ctx, flags)
	if err != nil {
		return err
	}
	if err := w.CheckChar(flags, given); err != nil {
		return err
	}
	if err := u.CheckOptions(given); err != nil {
		return err
	}
	check := u.TypeCheck()
	if len(check) == 0 {
		return nil
	}
	err = w.CheckAfter(ctx, flags, u.Source, check.Source())
	if failure, ok := errors.AsType[*cc.Error](err); ok {
		if refusal := check.Refusal(failure.Output); refusal != nil {
			return refusal
		}
	}
	return err
}

// Ask gives u's exports what the compiler says of their typedefs and constants.
func (u *Unit) Ask(ctx context.Context, w *cc.Workspace, flags []string) (Answers, error) {
	probe := NewProbe(u.Exports)
	if probe == nil {
		return nil, nil
	}
	object, err := w.CompileAfter(ctx, flags, u.Source, probe.Source())
	if err != nil {
		return nil, fmt.Errorf("%w\nA prototype's bounds may have only earlier parameters and constants, and its marks only constants", err)
	}
	answers, err := probe.Answers(*u, object)
	u.Learn(answers)
	return answers, err
}
