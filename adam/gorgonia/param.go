package gorgonia

import (
	"errors"
	"fmt"
	"unsafe"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/simdop/simdop/adam"
)

// A param is a node of either type. gorgonia moves a node's arrays as it
// likes, so they are looked up at each step.
type param interface {
	bindValue() error
	bindGrad(preparation) error
	zeroGrad()
}

type nodeParam[T adam.Float] struct {
	adam.Param[T]
	node     *G.Node
	grad     G.Value // nil if the node is not in this step
	prepared []T
}

func addParam(opt *adam.Optimizer, cfg *adam.Config, node *G.Node, name string) (param, error) {
	switch node.Dtype() {
	case tensor.Float32:
		return add[float32](opt, cfg, node, name)
	case tensor.Float64:
		return add[float64](opt, cfg, node, name)
	}
	return nil, fmt.Errorf("gorgonia: %q is %v; it must be float32 or float64", name, node.Dtype())
}

func add[T adam.Float](opt *adam.Optimizer, cfg *adam.Config, node *G.Node, name string) (param, error) {
	p := &nodeParam[T]{Param: adam.Param[T]{Name: name}, node: node}
	if err := p.bindValue(); err != nil {
		return nil, err
	}
	p.Shape = append([]int{}, node.Value().Shape()...)
	return p, opt.Add(cfg, &p.Param)
}

func (p *nodeParam[T]) bindValue() (err error) {
	p.Grad, p.grad = nil, nil
	p.Value, err = elements[T](p.node.Value())
	if err != nil {
		return fmt.Errorf("gorgonia: the value of %q %w", p.Name, err)
	}
	return nil
}

func (p *nodeParam[T]) bindGrad(how preparation) (err error) {
	p.grad, err = p.node.Grad()
	if err != nil {
		return fmt.Errorf("gorgonia: %q has no gradient; call Grad and run the machine first: %w", p.Name, err)
	}
	grad := p.grad
	if view, ok := grad.(*tensor.Dense); ok && view.RequiresIterator() {
		grad = view.Materialize()
	}
	p.Grad, err = elements[T](grad)
	if err != nil {
		return fmt.Errorf("gorgonia: the gradient of %q %w", p.Name, err)
	}
	if how.needsPass() && len(p.Grad) == len(p.Value) { // the optimizer reports other lengths
		_, scalar := p.node.Value().(G.Scalar)
		p.prepared = appendPrepared(p.prepared[:0], p.Value, p.Grad, scalar, how)
		p.Grad = p.prepared
	}
	return nil
}

func (p *nodeParam[T]) zeroGrad() {
	if grad, err := elements[T](p.grad); err == nil {
		clear(grad)
	} else if view, ok := p.grad.(*tensor.Dense); ok {
		_ = view.Memset(T(0)) // fails only for another type, which bindGrad has refused
	}
}

// elements returns v's own memory. Its error continues a sentence about v.
func elements[T adam.Float](v G.Value) ([]T, error) {
	var found any
	size := 1
	switch v := v.(type) {
	case nil:
		return nil, errors.New("is missing; initialize the nodes, and run the machine before a step")
	case *G.F32:
		found = unsafe.Slice((*float32)(v), 1)
	case *G.F64:
		found = unsafe.Slice((*float64)(v), 1)
	case *tensor.Dense:
		if v.RequiresIterator() || v.DataOrder().IsColMajor() {
			return nil, errors.New("is not contiguous by rows; use a materialized copy")
		}
		size = v.Size()
		switch v.Dtype() { // not v.Data, which gives no slice for a scalar
		case tensor.Float32:
			found = v.Float32s()
		case tensor.Float64:
			found = v.Float64s()
		}
	}
	if backing, ok := found.([]T); ok && len(backing) >= size {
		return backing[:size], nil
	}
	return nil, fmt.Errorf("is a %T of %v; it must be a scalar or a whole dense tensor of %T", v, v.Dtype(), T(0))
}

// A preparation is what gorgonia's options do to a gradient before Adam sees it.
type preparation struct{ l1, l2, batch, clip float64 }

// needsPass reports whether there is more to do than the scaling that a step does in registers.
func (p preparation) needsPass() bool { return p.l1 != 0 || p.l2 != 0 || p.clip > 0 }

func (p preparation) scale() float64 {
	if p.needsPass() {
		return 1
	}
	return p.batch
}

// appendPrepared follows gorgonia's solver, whose L1 takes the sign of 0 as 0 in a
// tensor and as 1 in a scalar.
func appendPrepared[T adam.Float](to, value, grad []T, scalar bool, p preparation) []T {
	l1, l2 := T(p.l1), T(p.l2)
	share := T(1 / p.batch)
	clip := T(p.clip)
	for i, g := range grad {
		w := value[i]
		if w > 0 || w == 0 && scalar {
			g += l1
		} else if w < 0 {
			g -= l1
		}
		g = (g + T(l2*w)) * share
		if clip > 0 {
			g = min(max(g, -clip), clip)
		}
		to = append(to, g)
	}
	return to
}
