package main

import "github.com/simdop/simdop/adam/internal/rule"

func init() { formulas[rule.Adam] = adam }

// adam follows package rule's adam.go line by line.
var adam = formula{
	factors: fieldsOf[rule.AdamFactors[float32]](),
	specialised: []string{"bfloat16", "bfloat16+master", "float16+master", "float32+bfloat16moments", "bfloat16+bfloat16moments",
		"bfloat16+master+float32grads", "float32+packedmoments", "bfloat16+packedmoments"},
	notPrefetched: rule.AMSGrad,

	setUp: func(f *program) { f.chooseArray(rule.AMSGrad, rule.MaxSecondMoment, rule.SecondMoment) },

	accumulate: func(f *program) {
		g := f.load(rule.Grad)
		f.releaseGrad()
		size := f.abs(g)
		f.when(rule.AdamAdjust, func() {
			scaled := f.mul(f.flush(g, "GradFloor"), f.factor("GradScale"))
			f.set(g, f.add(scaled, f.weightTimes("L2")))
			f.set(size, f.abs(g))
			f.when(rule.DropLost, func() { dropLost(f, g, size) })
		})
		g, mul := f.flushForProduct(size, f.factor("GradFloorM"), g)
		forM := mul(g, f.factor("OneMinusBeta1"))
		if !f.onlyPacks() { // packed moments have one floor for both
			g, mul = f.flushForProduct(size, f.factor("GradFloorV"), size)
		}
		forV := mul(mul(g, f.factor("OneMinusBeta2")), g)

		f.updateMoments(func(store func(rule.Role, value)) {
			m := f.unlessPacked(f.add(f.loadTimes(rule.FirstMoment, "Beta1"), forM), f.flush, "MFloor")
			store(rule.FirstMoment, m)
			v := f.unlessPacked(f.add(f.loadTimes(rule.SecondMoment, "Beta2"), forV), f.flushPositive, "VFloor")
			store(rule.SecondMoment, v)
			f.when(rule.AMSGrad, func() {
				store(rule.MaxSecondMoment, f.max(f.flushPositive(f.load(rule.MaxSecondMoment), "VFloor"), v))
			})
		})
	},

	// An estimate of the root with a Newton step, even for only every other vector, is slower on Zen 4.
	descend: []stage{
		func(f *program, _ value) value { return f.sqrt(f.load(chosen)) },
		func(f *program, root value) value {
			root = f.add(root, f.factor("Eps"))
			return f.div(f.load(rule.FirstMoment), root)
		},
		func(f *program, ratio value) value {
			f.updateWeight(func() value { return f.sub(f.weightTimes("Decay"), f.mul(ratio, f.factor("StepSize"))) })
			return none
		},
	},
}

// dropLost makes g zero where its size is at least KeepBelow and below GradFloorV. It clears
// the size from the one bound on and restores it from the other, which needs the fewest registers.
func dropLost(f *program, g, size value) {
	f.set(g, f.xor(g, f.flushPositive(size, "KeepBelow")))
	f.set(g, f.or(g, f.flushPositive(size, "GradFloorV")))
}
