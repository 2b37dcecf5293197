package main

import "github.com/simdop/simdop/adam/internal/kernel"

// formula is the body of the step's loop for every target and layout. It
// follows update and updateWidened in ../reference.go line by line.
func formula(l kernel.Layout) *program {
	f := &program{layout: l}
	var noise value
	if l.Stochastic() {
		noise = f.scramble(f.emit(instr{op: opCounter}))
	}

	g := f.mul(f.flush(f.load("Grad", l.Value), f.factor("GradFloor")), f.factor("GradScale"))
	f.when(kernel.ZeroGrad, func() { f.emit(instr{op: opClear, buffer: "Grad", typ: l.Value}) })
	p := f.loadValue()
	f.when(kernel.L2, func() { f.set(g, f.add(g, f.mul(p, f.factor("L2")))) })

	m := f.add(f.mul(f.load("M", l.Moments), f.factor("Beta1")), f.mul(g, f.factor("Rest1")))
	m = f.flush(m, f.factor("MFloor"))
	f.storeRounded("M", l.Moments, m, func() value { return f.high16(noise) })

	g = f.flush(g, f.factor("ShareFloor"))
	share := f.mul(f.mul(g, f.factor("Rest2")), g)
	v := f.flushPositive(f.add(f.mul(f.load("V", l.Moments), f.factor("Beta2")), share), f.factor("VFloor"))
	f.storeRounded("V", l.Moments, v, func() value { return f.low16(noise) })
	f.when(kernel.AMSGrad, func() {
		f.set(v, f.max(f.flushPositive(f.load("VMax", l.Moments), f.factor("VFloor")), v))
		f.storeRounded("VMax", l.Moments, v, func() value { return f.low16(noise) })
	})

	ratio := f.div(m, f.add(f.sqrt(v), f.factor("Eps")))
	p = f.sub(f.mul(p, f.factor("Decay")), f.mul(ratio, f.factor("StepSize")))
	if l.Master {
		f.store("Master", kernel.Float32, p)
		f.store("Value", l.Value, f.readyToStore(p))
	} else {
		f.storeRounded("Value", l.Value, p, func() value { return f.high16(f.scramble(noise)) })
	}
	return f
}

// loadValue takes the master copy where the value is its rounded form, and
// elsewhere the value.
func (f *program) loadValue() value {
	p := f.load("Value", f.layout.Value)
	if !f.layout.Master {
		return p
	}
	master := f.load("Master", kernel.Float32)
	var rounded value
	if f.layout.Value == kernel.BFloat16 {
		rounded = f.and(f.readyToStore(master), f.literal(0xffff_0000))
	} else {
		rounded = f.apply(opThroughFloat16, master)
	}
	return f.xor(p, f.apply(opZeroIfDifferent, f.xor(master, p), rounded, p))
}

// readyToStore prepares x so that storing it as a 16-bit value rounds to nearest
// even. Float16 has instructions for that. Bfloat16 has none that Go's
// assembler knows, and those in hardware flush subnormals.
func (f *program) readyToStore(x value) value {
	if f.layout.Value == kernel.Float16 {
		return x
	}
	odd := f.and(f.high16(x), f.literal(1))
	return f.carry(x, f.apply(opAddInt, odd, f.literal(0x7fff)))
}

// storeRounded stores x, rounding stochastically if the buffer is bfloat16.
func (f *program) storeRounded(buffer string, t kernel.Type, x value, noise func() value) {
	if t == kernel.BFloat16 {
		x = f.carry(x, noise())
	}
	f.store(buffer, t, x)
}

// carry adds a 16-bit amount to the bits of x, so that its upper half is a
// rounded bfloat16. A NaN gets none, which could carry into its sign.
func (f *program) carry(x, amount value) value {
	return f.apply(opAddInt, x, f.apply(opZeroIfNaN, amount, x))
}

func (f *program) scramble(x value) value {
	return f.apply(opMulInt, f.xor(x, f.high16(x)), f.literal(kernel.NoiseMultiplier))
}

func (f *program) flush(x, floor value) value {
	allButSign := uint64(1)<<(8*f.layout.Compute().Size()-1) - 1
	return f.apply(opZeroIfBelow, x, f.and(x, f.literal(allButSign)), floor)
}

func (f *program) flushPositive(x, floor value) value { return f.apply(opZeroIfBelow, x, x, floor) }
func (f *program) low16(x value) value                { return f.and(x, f.literal(0xffff)) }
