//go:build cgo

package main

import (
	"errors"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

func (s *session) stepSafely(r *request) (result engine.Result, err error) {
	err = recovering(func() error {
		result, err = s.step(r)
		return err
	})
	return result, err
}

func (s *session) step(r *request) (engine.Result, error) {
	params := unsafe.Slice(r.params, r.param_count)
	if s.fits(r, params) {
		result, err := s.run(r, params)
		if !errors.Is(err, fault.ErrOverlap) { // two parameters may have come to share their memory
			return result, err
		}
	}
	if err := s.build(r, params); err != nil {
		return engine.Result{}, err
	}
	return s.run(r, params)
}

// run takes a step that fits the session.
func (s *session) run(r *request, params []requestParam) (engine.Result, error) {
	if engine.ValidateScale(float64(r.scale)) != nil {
		return engine.Result{}, &stepFault{kind: "scale"}
	}
	if err := s.readGroups(r); err != nil {
		return engine.Result{}, err
	}
	for i := range params {
		if !s.readParam(params, i) {
			return engine.Result{}, &stepFault{kind: "count", index: i, field: "step"}
		}
	}
	s.parallel = uintptr(r.parallel)
	result, err := engine.StepInTurn(s.turns, float64(r.scale))
	if memberErr := s.memberErr.Swap(nil); memberErr != nil {
		err = *memberErr
	}
	if err != nil || result.Skipped {
		return result, err
	}
	for i := range params {
		if params[i].has_grad { // a gradient with no rows counts too, as in PyTorch, though the engine skips it
			writeCount(&params[i], s.params[i].stepsBefore+1)
		}
	}
	return result, nil
}

// A schedule that ends at a rate of 0 may round to just below it.
const rateSlack = 1e-12

func (s *session) readGroups(r *request) error {
	rate := s.rule.Index("LR")
	for i, given := range unsafe.Slice(r.groups, r.group_count) {
		h := &s.groups[i]
		h.Rule = s.rule
		for k, value := range given.values {
			h.Values[k] = float64(value)
		}
		if h.Values[rate] < 0 && h.Values[rate] >= -rateSlack {
			h.Values[rate] = 0
		}
		if s.rule == rule.SGD && h.Number("Momentum") == 0 {
			h.Values[s.rule.Index("Nesterov")] = 0 // as in PyTorch, where a group or a schedule may turn momentum off
		}
		if err := h.Validate(); err != nil {
			return hyperFault("range", i, s.rule, err)
		}
		if engine.Precision(s.options.moments) == engine.Packed {
			if err := h.ValidatePacked(); err != nil {
				return hyperFault("packed", i, s.rule, err)
			}
		}
	}
	return nil
}

// nowhere is the address of every empty gradient, which may have none. To the engine, none means no gradient.
var nowhere = unsafe.Pointer(new(uint64))

// readParam takes the addresses and the count of one parameter, and reports whether that count is valid.
func (s *session) readParam(params []requestParam, i int) bool {
	given, state := &params[i], &s.params[i].state
	for role, address := range &given.arrays {
		state.Arrays[role] = store.Slice{Data: address, Len: int(given.length)}
	}
	if !given.has_grad {
		return true
	}
	if given.width > 0 {
		s.params[i].rows = unsafe.Slice((*int)(unsafe.Pointer(given.rows)), given.row_count)
		state.Arrays[rule.Grad].Len = int(given.row_count * given.width)
	}
	if state.Arrays[rule.Grad].Len == 0 {
		state.Arrays[rule.Grad].Data = nowhere
	}
	state.HasNewMoment = bool(given.has_new_moment)
	count := readCount(given)
	state.Steps = int64(count)
	isValid := count >= 0 && count < 1<<53 && float64(state.Steps) == count
	for twin := s.params[i].twin; twin != none; twin = s.params[twin].twin {
		if params[twin].count == given.count { // it is listed twice, and an earlier turn counts a step
			state.Steps++
		}
	}
	s.params[i].stepsBefore = state.Steps
	return isValid
}

func readCount(p *requestParam) float64 {
	if p.count_is_double {
		return *(*float64)(p.count)
	}
	return float64(*(*float32)(p.count))
}

func writeCount(p *requestParam, steps int64) {
	if p.count_is_double {
		*(*float64)(p.count) = float64(steps)
	} else {
		*(*float32)(p.count) = float32(steps)
	}
}
