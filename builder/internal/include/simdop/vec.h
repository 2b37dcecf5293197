// Vectors of float32, as wide as the target has them, so that one loop serves all:
//
//     VF32_FOR(i, lanes, n)
//         vf32_store_n(y + i, lanes, vf32_sqrt(vf32_load_n(x + i, lanes)));
//
// Each lane gets the same bits on every target, NaN payloads aside. A sum across
// lanes does not, since their number differs. No pointer needs alignment.
#ifndef SIMDOP_VEC_H
#define SIMDOP_VEC_H

#include <simdop/op.h>

#define VF32_INLINE static inline __attribute__((always_inline, unused))

// -ffast-math and its parts let a compiler regroup arithmetic, which would undo steps that rely
// on one rounding. VF32_OPAQUE_ hides from it how a variable got its value, and is no
// instruction. gcc says when it keeps to IEEE 754. clang does not, so there it is always on.
#if !defined(__clang__) && __GCC_IEC_559 > 0 && !defined(__ASSOCIATIVE_MATH__)
#define VF32_OPAQUE_(variable) (void)0
#elif defined(__x86_64__)
#define VF32_OPAQUE_(variable) __asm__("" : "+v"(variable))
#elif defined(__aarch64__)
#define VF32_OPAQUE_(variable) __asm__("" : "+w"(variable))
#else
#define VF32_OPAQUE_(variable) __asm__("" : "+r"(variable))
#endif

// With those flags, x86 compilers also estimate quotients and roots of floats, and the estimate
// is NaN or 0 near the ends of the range. This file then spells the instructions out.
#if defined(__x86_64__) && __FINITE_MATH_ONLY__
#define VF32_ESTIMATES_ 1
#else
#define VF32_ESTIMATES_ 0
#endif

// Each of these gives VF32_LANES, the types vf32 and vf32_mask, and:
//
//     vf32_set(x)  vf32_load(p)  vf32_store(p, a)
//     vf32_add  vf32_sub  vf32_mul  vf32_div  vf32_sqrt  vf32_abs  vf32_neg
//     vf32_fma(a, b, c)           a*b + c, rounded once
//     vf32_min(a, b)  vf32_max    a < b ? a : b, and a > b ? a : b
//     vf32_lt  vf32_le  vf32_eq   masks, false for a NaN
//     vf32_select(mask, a, b)     mask ? a : b
//     vf32_reduce_sum
//     vf32_reduce_min  _max       NaN if any lane is one, and -0 is less than +0
//
// A running maximum of vf32_max(x, best) passes over a NaN in x on every target.
// With the arguments swapped, whether the NaN lasts depends on the number of lanes.
#if defined(__AVX512__)
#include <simdop/vec_avx512.h>
#elif defined(__AVX256__)
#include <simdop/vec_avx2.h>
#elif defined(__NEON__)
#include <simdop/vec_neon.h>
#else
#include <simdop/vec_scalar.h>
#endif

// vf32_exact_div_ and vf32_exact_sqrt_ are never estimates. The braces hold AT&T's and Intel's syntax.
#if defined(__AVX512__) || defined(__AVX256__)
VF32_INLINE vf32 vf32_exact_div_(vf32 a, vf32 b) { __asm__("vdivps {%2, %1, %0|%0, %1, %2}" : "=v"(a) : "v"(a), "v"(b)); return a; }
VF32_INLINE vf32 vf32_exact_sqrt_(vf32 a) { __asm__("vsqrtps %0, %0" : "+v"(a)); return a; }
#elif defined(__x86_64__)
VF32_INLINE vf32 vf32_exact_div_(vf32 a, vf32 b) { __asm__("divss {%1, %0|%0, %1}" : "+x"(a) : "x"(b)); return a; }
VF32_INLINE vf32 vf32_exact_sqrt_(vf32 a) { __asm__("sqrtss %0, %0" : "+x"(a)); return a; }
#endif
#if VF32_ESTIMATES_
VF32_INLINE vf32 vf32_div(vf32 a, vf32 b) { return vf32_exact_div_(a, b); }
VF32_INLINE vf32 vf32_sqrt(vf32 a) { return vf32_exact_sqrt_(a); }
#endif

// VF32_FOR runs the statement after it for each vector of n elements, with i its
// first index and lanes its length. break and continue work as in any loop.
//
// Unrolling the middle loop gives whole vectors a copy of the statement in which
// lanes is a constant. Testing for the end in each load would cost up to 35%. The
// outer loop runs once; without it, gcc gives the pragma to a loop around this one.
// Only a break leaves the inner loop with its condition, i##_inside, still true.
#define VF32_FOR(i, lanes, n) VF32_LOOP_(VF32_LANES, i, lanes, n)
#define VF32_LOOP_(width, i, lanes, n) \
	for (size_t i##_count = (n), i##_whole = i##_count & -(size_t)(width), i##_once = 1; i##_once; i##_once = 0) \
		VF32_UNROLL_TWICE for (int i##_tail = 0, i##_inside = 0; (i##_tail < 2) & !i##_inside; i##_tail++) \
			for (size_t i = i##_tail ? i##_whole : 0, lanes __attribute__((unused)) = i##_tail ? i##_count % (width) : (width); \
			     (i##_inside = i < (i##_tail ? i##_count : i##_whole)); i += (width))
#ifdef __clang__
#define VF32_UNROLL_TWICE _Pragma("unroll 2")
#else
#define VF32_UNROLL_TWICE _Pragma("GCC unroll 2")
#endif

VF32_INLINE vf32_mask vf32_gt(vf32 a, vf32 b) { return vf32_lt(b, a); }
VF32_INLINE vf32_mask vf32_ge(vf32 a, vf32 b) { return vf32_le(b, a); }

// vf32_first is true in the first n lanes. With vf32_select it gives the other
// lanes of a partial load a value that a reduction ignores.
VF32_INLINE vf32_mask vf32_first(size_t n) {
	static const float lane[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
	return vf32_lt(vf32_load(lane), vf32_set(n < VF32_LANES ? (float)(int)n : VF32_LANES));
}

// vf32_load_n and vf32_store_n touch the first n elements, or a whole vector if
// there are that many, and no memory beyond. Lanes that are not loaded are 0.
//
// Only AVX-512's masks do that reliably: emulators let AVX2's masked loads fault.
VF32_INLINE vf32 vf32_load_n(const float *p, size_t n) {
	if (__builtin_expect(n >= VF32_LANES, 1))
		return vf32_load(p);
#ifdef __AVX512__
	return _mm512_maskz_loadu_ps((__mmask16)((1u << n) - 1), p);
#else
	float lanes[VF32_LANES];
	for (size_t i = 0; i < VF32_LANES; i++)
		lanes[i] = i < n ? p[i] : 0;
	return vf32_load(lanes);
#endif
}

VF32_INLINE void vf32_store_n(float *p, size_t n, vf32 a) {
	if (__builtin_expect(n >= VF32_LANES, 1)) {
		vf32_store(p, a);
		return;
	}
#ifdef __AVX512__
	_mm512_mask_storeu_ps(p, (__mmask16)((1u << n) - 1), a);
#else
	volatile float *to = p; // or the compiler calls memcpy, and keeps no register across the loop
	float lanes[VF32_LANES];
	vf32_store(lanes, a);
	for (size_t i = 0; i < n; i++)
		to[i] = lanes[i];
#endif
}

#endif
