//go:build cgo

package main

import (
	"runtime"
	"runtime/cgo"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/team"
)

// A session is the engines of one caller's optimizer. It keeps none of that optimizer's numbers.
// It is built again when a step does not fit it, as when a parameter has its first gradient.
type session struct {
	sync.Mutex
	handle cgo.Handle

	options requestOptions
	rule    *rule.Rule
	groups  []rule.Hyper
	params  []param

	// Parameters with the same memory, such as one that is listed twice, step in turn. Each turn has an engine.
	turns []*engine.Optimizer

	// Of the step that is under way.
	parallel  uintptr
	member    func()
	memberErr atomic.Pointer[error]
}

// A param is what an engine reads of one parameter.
type param struct {
	state   store.CallerState // its arrays hold the value and the gradient too
	rows    []int             // of a sparse gradient
	isKnown bool              // an engine has it
	declaration
	stepsBefore int64 // its count before the step that is under way
	twin        int   // the latest earlier parameter with the same memory, or none
}

const none = -1

// A declaration is what an engine takes for granted of a parameter.
type declaration struct {
	group   int
	width   int
	formats [headerRoles]uint8
}

func declarationOf(p *requestParam) declaration {
	return declaration{int(p.group), int(p.width), *(*[headerRoles]uint8)(unsafe.Pointer(&p.formats))}
}

// memoryOf stands for a parameter's memory. An empty one has only its count.
func memoryOf(p *requestParam) unsafe.Pointer {
	if p.length == 0 {
		return p.count
	}
	return p.arrays[rule.Value]
}

// fits reports whether the engines can take a step as they are.
func (s *session) fits(r *request, params []requestParam) bool {
	if s.turns == nil || s.options != r.options || len(s.groups) != int(r.group_count) || len(s.params) != len(params) {
		return false
	}
	for i := range params {
		given, p := &params[i], &s.params[i]
		if !given.has_grad {
			continue
		}
		if !p.isKnown || p.declaration != declarationOf(given) {
			return false
		}
		if p.twin != none && memoryOf(given) != memoryOf(&params[p.twin]) {
			return false
		}
	}
	return true
}

// build makes engines for the parameters that have a gradient. It keeps those that it has
// known, so that a model which uses a part of itself in each step soon fits for good.
func (s *session) build(r *request, params []requestParam) error {
	if s.options != r.options || len(s.groups) != int(r.group_count) || len(s.params) != len(params) {
		s.params = make([]param, len(params))
	}
	s.turns = nil
	s.options = r.options
	s.rule = rule.InPython[r.options.rule]
	s.groups = make([]rule.Hyper, r.group_count)
	if err := s.readGroups(r); err != nil {
		return err
	}
	// Go counts the CPUs that its first thread may use, and OMP_PROC_BIND has tied that thread to one.
	if threads := int(r.options.threads); runtime.GOMAXPROCS(0) < threads {
		runtime.GOMAXPROCS(threads)
	}

	var turns []*engine.Optimizer
	for _, members := range s.assignTurns(params) {
		o, err := s.newEngine(members)
		if err != nil {
			return err
		}
		turns = append(turns, o)
	}
	s.turns = turns
	return nil
}

// assignTurns declares the parameters, and returns the indices of those of each turn.
func (s *session) assignTurns(params []requestParam) [][]int {
	turns := [][]int{nil}
	sharers := map[unsafe.Pointer][]int{}
	for i := range params {
		given, p := &params[i], &s.params[i]
		p.twin = none
		turn := 0
		if given.has_grad {
			p.isKnown = true
			p.declaration = declarationOf(given)
			earlier := sharers[memoryOf(given)]
			if turn = len(earlier); turn > 0 {
				p.twin = earlier[turn-1]
			}
			sharers[memoryOf(given)] = append(earlier, i)
		}
		if turn == len(turns) {
			turns = append(turns, nil)
		}
		if p.isKnown {
			turns[turn] = append(turns[turn], i)
		}
	}
	return turns
}

// newEngine adds the parameters in order, each named after its index, as Go names those that have no name.
func (s *session) newEngine(members []int) (*engine.Optimizer, error) {
	o, err := engine.New(engine.Options{
		MaxNorm:  float64(s.options.max_norm),
		Moments:  engine.Precision(s.options.moments),
		NoMaster: !bool(s.options.has_master),
		Seed:     uint64(s.options.seed),
		Threads:  team.Threads{Count: int(s.options.threads), Lender: s.lend},
	})
	if err != nil {
		return nil, err
	}
	var batch []store.Param // of one group; those that are added together lie together
	for k, i := range members {
		p := &s.params[i]
		batch = append(batch, p.declare(strconv.Itoa(i)))
		if k+1 < len(members) && s.params[members[k+1]].group == p.group {
			continue
		}
		if err := o.Add(engine.Settings{Rule: s.rule, Pointer: &s.groups[p.group]}, batch); err != nil {
			return nil, err
		}
		batch = nil
	}
	return o, nil
}

// declare returns p with no memory yet.
func (p *param) declare(name string) store.Param {
	p.state = store.CallerState{}
	for role, f := range p.formats {
		p.state.Formats[role] = format.Format(f)
	}
	declared := store.Param{
		Name:  name,
		Value: &p.state.Arrays[rule.Value], ValueFormat: p.state.Formats[rule.Value],
		Grad: &p.state.Arrays[rule.Grad], GradFormat: p.state.Formats[rule.Grad],
		State: &p.state,
	}
	if p.width > 0 {
		declared.Rows = &p.rows
		declared.Width = p.width
	}
	return declared
}
