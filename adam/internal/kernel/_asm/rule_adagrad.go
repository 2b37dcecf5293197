package main

import "github.com/simdop/simdop/adam/internal/rule"

func init() { formulas[rule.Adagrad] = adagrad }

// adagrad follows package rule's adagrad.go line by line.
var adagrad = formula{
	factors: fieldsOf[rule.AdagradFactors[float32]](),

	accumulate: func(f *program) {
		g := f.flush(adagradGrad(f), "RootFloor")
		square := f.mul(g, g)
		f.updateMoments(func(store func(rule.Role, value)) {
			store(rule.SecondMoment, f.flushPositive(f.add(f.load(rule.SecondMoment), square), "SumFloor"))
		})
	},

	descend: []stage{
		func(f *program, _ value) value { return f.sqrt(f.load(rule.SecondMoment)) },
		func(f *program, root value) value {
			g := f.flush(adagradGrad(f), "StepFloor")
			return f.div(g, f.add(root, f.factor("Eps")))
		},
		func(f *program, ratio value) value {
			f.releaseGrad()
			f.updateWeight(func() value { return f.sub(f.weight(), f.mul(ratio, f.factor("LR"))) })
			return none
		},
	},
}

func adagradGrad(f *program) value {
	g := f.load(rule.Grad)
	f.when(rule.AdagradScale, func() {
		f.set(g, f.mul(f.flush(g, "GradFloor"), f.factor("GradScale")))
		f.when(rule.AdagradDecay, func() { f.set(g, f.add(g, f.weightTimes("L2"))) })
	})
	return g
}
