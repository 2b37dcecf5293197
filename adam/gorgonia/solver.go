// Package gorgonia gives gorgonia's models simdop's Adam, for float32 and float64.
// It is a module of its own, so that only its users depend on gorgonia.
package gorgonia

import (
	"fmt"
	"reflect"
	"slices"

	G "gorgonia.org/gorgonia"

	// Without a recent version of this, gorgonia panics at start on a recent Go.
	_ "go4.org/unsafe/assume-no-moving-gc"

	"github.com/simdop/simdop/adam"
)

// A Solver takes the place of gorgonia's AdamSolver. Like that one it zeroes
// gradients; unlike it, it steps both of two nodes that share a gradient.
type Solver struct {
	// Config is read at each step: set LR for a schedule, Decoupled for AdamW.
	Config adam.Config
	// Options is read at the first step, load or save. ZeroGrad makes no difference.
	Options adam.Options

	prepare preparation
	nodes   G.Nodes
	params  map[*G.Node]param
	opt     *adam.Optimizer
}

// NewAdamSolver returns a Solver of nodes, with the settings and defaults of
// gorgonia's function of the same name. The nodes need their values by the
// first step, load or save, which reports anything wrong with them.
//
// In a checkpoint a node has its name. One that is empty or repeats gets the
// node's index too, as in "w#2".
func NewAdamSolver(nodes G.Nodes, opts ...G.SolverOpt) *Solver {
	// An option acts only on gorgonia's own solvers, which have no getters.
	theirs := reflect.ValueOf(G.NewAdamSolver(opts...)).Elem()
	get := func(field string) float64 { return theirs.FieldByName(field).Float() }
	return &Solver{
		Config:  adam.Config{LR: get("eta"), Beta1: get("beta1"), Beta2: get("beta2"), Eps: get("eps")},
		prepare: preparation{l1: get("l1reg"), l2: get("l2reg"), batch: max(get("batch"), 1), clip: get("clip")},
		nodes:   slices.Clone(nodes),
	}
}

// Step updates the nodes of model, which are some or all of the Solver's, and
// zeroes their gradients. With an error, nothing has changed.
func (s *Solver) Step(model []G.ValueGrad) error {
	if err := s.bindValues(); err != nil {
		return err
	}
	for i, entry := range model {
		node, _ := entry.(*G.Node)
		p := s.params[node]
		if p == nil {
			return fmt.Errorf("gorgonia: entry %d of the model is not a node that NewAdamSolver was given", i)
		}
		if err := p.bindGrad(s.prepare); err != nil {
			return err
		}
	}
	if _, err := s.opt.StepScaled(s.prepare.scale()); err != nil {
		return err
	}
	for _, p := range s.params { // only now, since gradients may be shared
		p.zeroGrad()
	}
	return nil
}

// SaveFile writes the nodes' values and the Solver's state, as [adam.Optimizer.SaveFile] does.
func (s *Solver) SaveFile(path string, meta map[string]string) error {
	if err := s.bindValues(); err != nil {
		return err
	}
	return s.opt.SaveFile(path, meta)
}

// LoadFile restores what [Solver.SaveFile] wrote. It may come before the first step.
func (s *Solver) LoadFile(path string) (meta map[string]string, err error) {
	if err := s.bindValues(); err != nil {
		return nil, err
	}
	return s.opt.LoadFile(path)
}

// bindValues finds where each value is now, and leaves every gradient nil.
func (s *Solver) bindValues() error {
	if s.opt == nil {
		return s.start()
	}
	for _, p := range s.params {
		if err := p.bindValue(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Solver) start() error {
	opts := s.Options
	opts.ZeroGrad = false
	opt, err := adam.New(opts)
	if err != nil {
		return err
	}
	params := map[*G.Node]param{}
	taken := map[string]bool{"": true}
	for i, node := range s.nodes {
		if node == nil {
			return fmt.Errorf("gorgonia: node %d is nil", i)
		}
		if params[node] != nil {
			continue
		}
		name := givenName(node)
		for taken[name] {
			name = fmt.Sprintf("%s#%d", name, i)
		}
		taken[name] = true
		params[node], err = addParam(opt, &s.Config, node, name)
		if err != nil {
			return err
		}
	}
	s.opt, s.params = opt, params
	return nil
}

// givenName is empty for an unnamed node, for which node.Name makes a name up.
func givenName(node *G.Node) string { return reflect.ValueOf(node).Elem().FieldByName("name").String() }
