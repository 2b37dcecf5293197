package main

import "github.com/simdop/simdop/adam/internal/kernel"

// The formula, for every target and layout, is moments and then
// descend(ratio(root())). It follows ../reference.go line by line.

func (f *program) moments() {
	l := f.layout
	g := f.load("Grad", l.Value)
	f.when(kernel.ZeroGrad, func() { f.emit(instr{op: opClear, buffer: "Grad", typ: l.Value}) })
	size := f.abs(g)
	f.when(kernel.Adjust, func() {
		scaled := f.mul(f.zeroIfBelow(f.abs(g), f.factor("GradFloor"), g), f.factor("GradScale"))
		f.set(g, f.add(scaled, f.valueTimes("L2")))
		f.set(size, f.abs(g))
	})
	g, mul := f.flushForProduct(size, f.factor("PullFloor"), g)
	pull := mul(g, f.factor("Pull"))
	size, mul = f.flushForProduct(size, f.factor("ShareFloor"), size)
	share := mul(mul(size, f.factor("Share")), size)

	var noise value
	if l.Moments == kernel.BFloat16 {
		noise = f.noise(momentCounter)
	}
	m := f.add(f.loadTimes("M", l.Moments, "Beta1"), pull)
	m = f.zeroIfBelow(f.abs(m), f.factor("MFloor"), m)
	f.storeRounded("M", l.Moments, m, func() value { return f.high16(noise) })

	v := f.flushPositive(f.add(f.loadTimes("V", l.Moments, "Beta2"), share), f.factor("VFloor"))
	f.storeRounded("V", l.Moments, v, func() value { return f.low16(noise) })
	f.when(kernel.AMSGrad, func() {
		most := f.max(f.flushPositive(f.load("VMax", l.Moments), f.factor("VFloor")), v)
		f.storeRounded("VMax", l.Moments, most, func() value { return f.low16(noise) })
	})
}

func (f *program) root() value { return f.sqrt(f.load(divisor, f.layout.Moments)) }

func (f *program) ratio(root value) value {
	root = f.add(root, f.factor("Eps"))
	return f.div(f.load("M", f.layout.Moments), root)
}

func (f *program) descend(ratio value) {
	l := f.layout
	p := f.sub(f.valueTimes("Decay"), f.mul(ratio, f.factor("StepSize")))
	if l.Master {
		f.store("Master", kernel.Float32, p)
		f.store("Value", l.Value, f.readyToStore(p))
	} else {
		f.storeRounded("Value", l.Value, p, func() value { return f.high16(f.scramble(f.noise(valueCounter))) })
	}
}

// valueTimes scales the master copy where the value is its rounded form, and
// elsewhere the value.
func (f *program) valueTimes(factor string) value {
	if !f.layout.Master {
		return f.loadTimes("Value", f.layout.Value, factor)
	}
	p, master := f.load("Value", f.layout.Value), f.load("Master", kernel.Float32)
	var rounded value
	if f.layout.Value == kernel.BFloat16 {
		rounded = f.and(f.readyToStore(master), f.literal(0xffff_0000))
	} else {
		rounded = f.apply(opThroughFloat16, master)
	}
	return f.mul(f.xor(f.apply(opZeroIfDifferent, rounded, p, f.xor(master, p)), p), f.factor(factor))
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
	return f.apply(opAddInt, f.apply(opZeroIfNaN, x, x, amount), x)
}

// noise returns the random bits of the counter's next vector.
func (f *program) noise(counter value) value {
	bits := f.scramble(counter)
	f.set(counter, f.apply(opAddInt, counter, f.literal(uint64(uint32(f.lanes)*kernel.NoiseStride))))
	return bits
}

func (f *program) scramble(x value) value {
	return f.apply(opMulInt, f.xor(f.high16(x), x), f.literal(kernel.NoiseMultiplier))
}

func (f *program) abs(x value) value {
	return f.and(x, f.literal(1<<(8*f.layout.Compute().Size()-1)-1))
}

func (f *program) flushPositive(x, floor value) value { return f.zeroIfBelow(x, floor, x) }
func (f *program) low16(x value) value                { return f.and(x, f.literal(0xffff)) }
