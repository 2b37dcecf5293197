package persist

import (
	"testing"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

func TestAMomentWhoseOptionIsOffFollowsTheFile(t *testing.T) {
	withSGD := func() Files {
		f := newFiles()
		add(t, f, "w", rule.SGD, format.Float32, 0)
		return f
	}
	first, second := withSGD(), withSGD()
	must(t, load(first, foreignFile(t, nil, tensors{"w": floats(1), "w.momentum_buffer": floats(2)})))
	must(t, load(second, saved(t, first)))
	wantArray(t, second.Store.Named("w"), rule.FirstMoment, 2)
	must(t, load(second, foreignFile(t, nil, tensors{"w": floats(1), "w.step": floats(3)})))
	wantArray(t, second.Store.Named("w"), rule.FirstMoment)
}
