package main

import "github.com/simdop/simdop/adam/internal/rule"

func init() { formulas[rule.SGD] = sgd }

// sgd follows package rule's sgd.go line by line. Here g itself becomes the direction.
var sgd = formula{
	factors: fieldsOf[rule.SGDFactors[float32]](),

	accumulate: func(f *program) {
		g := f.mul(f.flush(f.load(rule.Grad), "GradFloor"), f.factor("GradScale"))
		f.releaseGrad()
		f.when(rule.SGDDecay, func() { f.set(g, f.add(g, f.weightTimes("L2"))) })
		f.usually(rule.SGDMomentum, func() {
			f.updateMoments(func(store func(rule.Role, value)) {
				m := f.flush(f.add(f.loadTimes(rule.FirstMoment, "Momentum"), g), "MFloor")
				store(rule.FirstMoment, m)
				f.when(rule.Nesterov, func() { f.set(m, f.add(f.mul(m, f.factor("Momentum")), g)) })
				f.set(g, m)
			})
		})
		change := f.mul(f.flush(g, "MFloor"), f.factor("LR"))
		f.updateWeight(func() value { return f.sub(f.weight(), change) })
	},
}
