// Functions of each lane of a vf32, with the same bits on every target:
//
//     vf32_exp(x)     e^x; 1 at both zeros, +0 at -Inf, and Inf above 88.72
//     vf32_log(x)     the natural logarithm; -Inf at both zeros, +0 at 1, and NaN below zero
//     vf32_tanh(x)    keeps the sign of a zero, and is -1 and 1 at the infinities
//     vf32_floor(x)  vf32_ceil  vf32_trunc    the whole number below, above and towards zero
//     vf32_rint(x)    the nearest whole number, ties to even
//
// The first three are within 2 ulp of the true value, subnormal arguments and results
// included. The others are exact, and a zero has the sign of x. A NaN gives a NaN.
//
// The first three rest on vf32_fma, so on x86-64's scalar they are slower than the C library's.
#ifndef SIMDOP_VEC_MATH_H
#define SIMDOP_VEC_MATH_H

#include <simdop/vec_int.h>
#include <simdop/vec_mask.h>

#if defined(__AVX512__)
VF32_INLINE vf32 vf32_floor(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
VF32_INLINE vf32 vf32_ceil(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
VF32_INLINE vf32 vf32_trunc(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
VF32_INLINE vf32 vf32_rint(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
#elif defined(__AVX256__)
VF32_INLINE vf32 vf32_floor(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
VF32_INLINE vf32 vf32_ceil(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
VF32_INLINE vf32 vf32_trunc(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
VF32_INLINE vf32 vf32_rint(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
#elif defined(__NEON__)
VF32_INLINE vf32 vf32_floor(vf32 x) { return vrndmq_f32(x); }
VF32_INLINE vf32 vf32_ceil(vf32 x) { return vrndpq_f32(x); }
VF32_INLINE vf32 vf32_trunc(vf32 x) { return vrndq_f32(x); }
VF32_INLINE vf32 vf32_rint(vf32 x) { return vrndnq_f32(x); }
#else
VF32_INLINE vf32 vf32_floor(vf32 x) { return __builtin_floorf(x); }
VF32_INLINE vf32 vf32_ceil(vf32 x) { return __builtin_ceilf(x); }
VF32_INLINE vf32 vf32_trunc(vf32 x) { return __builtin_truncf(x); }
VF32_INLINE vf32 vf32_rint(vf32 x) { return __builtin_rintf(x); }
#endif

// vf32_rounded_ is a, which the compiler may not merge with the arithmetic around it.
VF32_INLINE vf32 vf32_rounded_(vf32 a) {
	VF32_OPAQUE_(a);
	return a;
}

// ln 2 as a float, and what that leaves out.
#define VF32_LN2_HIGH_ 0x1.62e43p-1f
#define VF32_LN2_LOW_ -0x1.05c61p-29f

// vf32_horner_ evaluates a polynomial of n coefficients, the constant first. Those
// below minimise the largest relative error of their function. Each was rounded to a
// float before the higher ones were fitted again.
VF32_INLINE vf32 vf32_horner_(vf32 x, const float *coefficients, int n) {
	vf32 y = vf32_set(coefficients[n - 1]);
#ifdef __clang__ // which otherwise finds scalar's vf32_fma too long to unroll
#pragma clang loop unroll(full)
#endif
	for (int i = n - 2; i >= 0; i--)
		y = vf32_fma(y, x, vf32_set(coefficients[i]));
	return y;
}

// e^x = e^r * 2^k, where x = k ln 2 + r for the nearest whole k. Each way to
// multiply by 2^k rounds at most once, so all give the same bits.
VF32_INLINE vf32 vf32_exp(vf32 x) {
	const float exp_r[] = {1, 1, 0x1.fffffcp-2f, 0x1.555492p-3f, 0x1.5558bp-5f, 0x1.12398ap-7f, 0x1.6a4d72p-10f};
	const vf32 vanishes = vf32_set(-104), overflows = vf32_set(89);
#ifdef __AVX512__
	x = vf32_min(overflows, vf32_max(vanishes, x)); // this order keeps a NaN
#endif
	// Adding 1.5 * 2^23 rounds the fraction away, and leaves k in the sum's low bits.
	const vf32 rounder = vf32_set(0x1.8p23f), sum = vf32_rounded_(vf32_fma(x, vf32_set(0x1.715476p0f /* 1 / ln 2 */), rounder));
	const vf32 k = vf32_rounded_(vf32_sub(sum, rounder));
	const vf32 r = vf32_fma(k, vf32_set(-VF32_LN2_LOW_), vf32_rounded_(vf32_fma(k, vf32_set(-VF32_LN2_HIGH_), x)));
	vf32 y = vf32_horner_(r, exp_r, 7);
#ifdef __AVX512__
	return _mm512_scalef_ps(y, k);
#else
	// If every result is a normal number, k can be added to the exponent's field.
	if (__builtin_expect(!vf32_mask_any(vf32_mask_not(vf32_le(vf32_abs(x), vf32_set(86)))), 1))
		return vf32_from_bits(vi32_add(vi32_from_bits(y), vi32_shl(vi32_from_bits(sum), 23)));

	// 2^k may be no float, so it comes in two factors, each with a bias of 127.
	const vi32 both = vi32_add(vi32_from_bits(sum), vi32_set(2 * 127)), first = vi32_shr(both, 1), second = vi32_sub(both, first);
	y = vf32_rounded_(vf32_mul(y, vf32_from_bits(vi32_shl(first, 23))));
	y = vf32_mul(y, vf32_from_bits(vi32_shl(second, 23)));
	y = vf32_select(vf32_gt(x, overflows), vf32_set(__builtin_inff()), y);
	return vf32_select(vf32_lt(x, vanishes), vf32_set(0), y);
#endif
}

// log x = k ln 2 + r + r^2 q(r), where x = 2^k (1 + r), and 1 + r is from sqrt(1/2) to sqrt(2).
VF32_INLINE vf32 vf32_log(vf32 x) {
	const float q[] = {-0x1.fffffap-2f, 0x1.5556f2p-2f, -0x1.0004aep-2f, 0x1.98d33p-3f,
	                   -0x1.535aaap-3f, 0x1.317ee4p-3f, -0x1.251124p-3f, 0x1.66033ap-4f};
	const vf32 zero = vf32_set(0), infinity = vf32_set(__builtin_inff());
	const vf32_mask subnormal = vf32_lt(x, vf32_set(0x1p-126f));
	const vi32 bits = vi32_from_bits(vf32_select(subnormal, vf32_mul(x, vf32_set(0x1p23f)), x));
	const vi32 exponent = vi32_shr(vi32_sub(bits, vi32_set(0x3f3504f3 /* sqrt(1/2) */)), 23);
	const vf32 k = vf32_sub(vf32_from_i32(exponent), vf32_select(subnormal, vf32_set(23), zero));
	const vf32 r = vf32_rounded_(vf32_sub(vf32_from_bits(vi32_sub(bits, vi32_shl(exponent, 23))), vf32_set(1)));
	const vf32 small = vf32_rounded_(vf32_fma(vf32_mul(r, r), vf32_horner_(r, q, 8), vf32_mul(k, vf32_set(VF32_LN2_LOW_))));
	vf32 y = vf32_fma(k, vf32_set(VF32_LN2_HIGH_), vf32_rounded_(vf32_add(r, small)));
	y = vf32_select(vf32_lt(x, infinity), y, x);
	y = vf32_select(vf32_lt(x, zero), vf32_set(__builtin_nanf("")), y);
	return vf32_select(vf32_eq(x, zero), vf32_neg(infinity), y);
}

// tanh a = 1 - 2 / (e^2a + 1). That cancels near zero, where it is a + a^3 q(a^2).
VF32_INLINE vf32 vf32_tanh(vf32 x) {
	const float q[] = {-0x1.555532p-2f, 0x1.1106fap-3f, -0x1.b8367ap-5f, 0x1.51ffb2p-6f, -0x1.753096p-8f};
	const vf32 one = vf32_set(1), a = vf32_abs(x), square = vf32_mul(a, a);
	const vf32 small = vf32_fma(vf32_mul(square, vf32_horner_(square, q, 5)), a, a);
	const vf32 divisor = vf32_add(vf32_exp(vf32_add(a, a)), one);
#if defined(__clang__) && defined(__x86_64__) // no macro shows -fno-honor-infinities, under which it estimates too
	const vf32 large = vf32_sub(one, vf32_exact_div_(vf32_set(2), divisor));
#else
	const vf32 large = vf32_sub(one, vf32_div(vf32_set(2), divisor));
#endif
	const vi32 sign = vi32_xor(vi32_from_bits(x), vi32_from_bits(a));
	return vf32_from_bits(vi32_or(sign, vi32_from_bits(vf32_select(vf32_lt(a, vf32_set(0.625f)), small, large))));
}

#endif
