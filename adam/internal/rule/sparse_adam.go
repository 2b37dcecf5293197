package rule

import (
	"math"
	"slices"
)

// SparseAdam is the formula of PyTorch's class of that name, which adds Eps before the bias correction
// and has no option but Maximize. Only its coefficients differ from Adam's, so it has Adam's name and kernels.
var SparseAdam = func() *Rule {
	r := *Adam
	r.State = Adam.State[:2]
	r.Hyperparameters = slices.Clone(Adam.Hyperparameters)
	for _, name := range []string{"WeightDecay", "Decoupled", "AMSGrad"} {
		r.Hyperparameters[r.Index(name)].Key = ""
	}
	r.F32.Prepare = prepareSparseAdam[float32]
	r.F64.Prepare = prepareSparseAdam[float64]
	return &r
}()

func prepareSparseAdam[T Float](c *Coefs[T], h *Hyper, count int64, scale float64) {
	adam := *h
	adam.Values[h.Rule.Index("Eps")] /= math.Sqrt(1 - power(h.Number("Beta2"), count))
	prepareAdam(c, &adam, count, scale)
}
