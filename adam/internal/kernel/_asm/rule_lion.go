package main

import "github.com/simdop/simdop/adam/internal/rule"

func init() { formulas[rule.Lion] = lion }

// lion follows package rule's lion.go line by line.
var lion = formula{
	factors: fieldsOf[rule.LionFactors[float32]](),

	accumulate: func(f *program) {
		g := f.mul(f.flush(f.load(rule.Grad), "GradFloor"), f.factor("GradScale"))
		f.releaseGrad()
		blend := f.flush(f.add(f.loadTimes(rule.FirstMoment, "Beta1"), f.mul(g, f.factor("OneMinusBeta1"))), "MFloor")
		f.updateMoments(func(store func(rule.Role, value)) {
			store(rule.FirstMoment, f.flush(f.add(f.loadTimes(rule.FirstMoment, "Beta2"), f.mul(g, f.factor("OneMinusBeta2"))), "MFloor"))
		})
		sign := f.max(f.number(-1), f.min(f.number(1), f.mul(blend, f.factor("OverMFloor"))))
		f.updateWeight(func() value { return f.sub(f.weightTimes("Decay"), f.mul(sign, f.factor("LR"))) })
	},
}
