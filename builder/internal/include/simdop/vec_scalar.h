// The vector layer with one lane. Include <simdop/vec.h>, which describes it.

#define VF32_LANES 1
typedef float vf32;
typedef int vf32_mask;

VF32_INLINE vf32 vf32_set(float x) { return x; }
VF32_INLINE vf32 vf32_load(const float *p) { return *p; }
VF32_INLINE void vf32_store(float *p, vf32 a) { *p = a; }

VF32_INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
VF32_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return a - b; }
VF32_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return a * b; }
#if !VF32_ESTIMATES_
VF32_INLINE vf32 vf32_div(vf32 a, vf32 b) { return a / b; }
VF32_INLINE vf32 vf32_sqrt(vf32 a) { return __builtin_sqrtf(a); }
#endif
VF32_INLINE vf32 vf32_abs(vf32 a) { return __builtin_fabsf(a); }
VF32_INLINE vf32 vf32_neg(vf32 a) { return -a; }
VF32_INLINE vf32 vf32_min(vf32 a, vf32 b) { return a < b ? a : b; }
VF32_INLINE vf32 vf32_max(vf32 a, vf32 b) { return a > b ? a : b; }

#if defined(__SSE2_MATH__) && !defined(__FMA__)
// vf32_difference_ is a - b under any flags.
VF32_INLINE double vf32_difference_(double a, double b) {
	VF32_OPAQUE_(a);
	double difference = a - b;
	VF32_OPAQUE_(difference);
	return difference;
}

// Baseline x86 has no fused instruction. The product is exact as a double, so the sum
// is rounded just twice, to a double and to a float. That can go wrong only where the
// double lands halfway between two floats. There an inexact sum is rounded to odd
// instead, which takes it off the tie and towards the true value.
VF32_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
	const double product = (double)a * (double)b, addend = (double)c;
	union { double value; uint64_t bits; } sum = {product + addend};
	const uint64_t min_normal = (uint64_t)(1023 - 126) << 52;
	const int halfway = (uint32_t)sum.bits << 3 == 0x80000000u;     // in the 29 bits that a float lacks
	const int subnormal = (sum.bits << 1) - 1 < (min_normal << 1) - 1; // it lacks more; zero wraps around
	if (__builtin_expect(halfway || subnormal, 0)) {
		const double added = vf32_difference_(sum.value, product); // Knuth's two-sum
		const double lost = vf32_difference_(product, vf32_difference_(sum.value, added)) + vf32_difference_(addend, added);
		if (lost < 0 || lost > 0)
			sum.bits = (sum.bits - ((lost < 0) != (sum.value < 0))) | 1;
	}
	return (float)sum.value;
}
#else
VF32_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return __builtin_fmaf(a, b, c); }
#endif

VF32_INLINE vf32_mask vf32_lt(vf32 a, vf32 b) { return a < b; }
VF32_INLINE vf32_mask vf32_le(vf32 a, vf32 b) { return a <= b; }
VF32_INLINE vf32_mask vf32_eq(vf32 a, vf32 b) { return a == b; }
VF32_INLINE vf32 vf32_select(vf32_mask m, vf32 a, vf32 b) { return m ? a : b; }

VF32_INLINE float vf32_reduce_sum(vf32 a) { return a; }
VF32_INLINE float vf32_reduce_min(vf32 a) { return a; }
VF32_INLINE float vf32_reduce_max(vf32 a) { return a; }
