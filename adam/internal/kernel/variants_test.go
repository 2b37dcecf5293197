package kernel

import (
	"math"
	"slices"

	"github.com/simdop/simdop/adam/internal/rule"
)

// A setting is one choice of the hyperparameters and the gradients' scale.
type setting struct {
	hyper    rule.Hyper
	scale    float64
	extremes int // how many of its numbers are at an end of their range
}

// settings returns every combination of r's flags off and on, and of its numbers ordinary,
// lowest and highest. An extreme can hide a fault, as an LR of 0 does, so those with fewer come first.
func settings(r *rule.Rule) []setting {
	h := rule.Hyper{Rule: r}
	all := []setting{{h, 0.37, 0}, {h, 1, 1}, {h, 0x1p-40, 1}}
	for i, p := range r.Hyperparameters {
		ordinary := p.Min + (min(p.Below, p.Min+1)-p.Min)*0.9/float64(i+1) // no two are equal
		values := []float64{ordinary, p.Min, math.Nextafter(p.Below, p.Min)}
		if p.IsFlag {
			values = []float64{0, 1}
		}
		var longer []setting
		for _, value := range values {
			for _, s := range all {
				s.hyper.Values[i] = value
				if !p.IsFlag && value != ordinary {
					s.extremes++
				}
				longer = append(longer, s)
			}
		}
		all = longer
	}
	slices.SortStableFunc(all, func(a, b setting) int { return a.extremes - b.extremes })
	return all
}

// fits reports whether h is valid, and l holds the optional arrays that it asks for.
func fits(h *rule.Hyper, l Layout) bool {
	for _, array := range h.Rule.State {
		if h.Flags()&array.Flag != 0 && !l.Holds(array.Role) {
			return false
		}
	}
	return h.Validate() == nil
}

var knownVariants = map[Plan][]*Coefs{}

// variants returns the coefficients that p's kernels are tested with: those of each setting
// that has no extreme, or is the first with some value or with its set of branches.
func variants(p Plan) []*Coefs {
	p.Layout = Layout{Value: p.Compute(), Moments: p.Moments} // nothing else matters
	if knownVariants[p] != nil {
		return knownVariants[p]
	}
	var all []*Coefs
	seen := map[any]bool{}
	for _, s := range settings(p.Rule) {
		if !fits(&s.hyper, p.Layout) {
			continue
		}
		var c Coefs
		c.Set(p, &s.hyper, 3, Scale{Factor: s.scale}, 0)
		before := len(seen)
		seen[c.flags] = true
		seen[s.scale] = true
		for i, value := range s.hyper.Values {
			seen[[2]float64{float64(i), value}] = true
		}
		if s.extremes > 0 && len(seen) == before {
			continue
		}
		// Each runs with and without ZeroGrad, and with and without Prefetch.
		opposite := c
		c.flags |= []rule.Flags{0, ZeroGrad}[len(all)/2%2]
		opposite.flags = c.flags ^ (ZeroGrad | Prefetch)
		all = append(all, &c, &opposite)
	}
	knownVariants[p] = all
	return all
}

// variant goes round p's variants as n counts up.
func variant(p Plan, n int) *Coefs {
	all := variants(p)
	return all[n%len(all)]
}

// lowest returns r's hyperparameters at their minimum, where LR is 0.
func lowest(r *rule.Rule) *rule.Hyper {
	h := &rule.Hyper{Rule: r}
	for i, p := range r.Hyperparameters {
		h.Values[i] = p.Min
	}
	return h
}
