package main

import "github.com/simdop/simdop/adam/internal/rule"

func init() { formulas[rule.SGD] = sgd }

// sgd follows package rule's sgd.go. One flush serves both the moment and the direction, which are the same but for Nesterov.
var sgd = formula{
	factors: fieldsOf[rule.SGDFactors[float32]](),

	accumulate: func(f *program) {
		g := f.mul(f.flush(f.load(rule.Grad), "GradFloor"), f.factor("GradScale"))
		f.releaseGrad()
		f.when(rule.SGDDecay, func() { f.set(g, f.add(g, f.weightTimes("L2"))) })
		sum := f.apply(opCopy, g)
		f.usually(rule.SGDMomentum, func() { f.set(sum, f.add(f.loadTimes(rule.FirstMoment, "Momentum"), g)) })
		direction := f.flush(sum, "MFloor")
		f.usually(rule.SGDMomentum, func() {
			f.updateMoments(func(store func(rule.Role, value)) { store(rule.FirstMoment, direction) })
			f.when(rule.Nesterov, func() {
				f.set(direction, f.flush(f.add(f.mul(direction, f.factor("Momentum")), g), "MFloor"))
			})
		})
		change := f.mul(direction, f.factor("LR"))
		f.updateWeight(func() value { return f.sub(f.weight(), change) })
	},
}
