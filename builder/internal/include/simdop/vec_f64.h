// Vectors of float64, with the operations and the rules of <simdop/vec.h>:
//
//     VF64_LANES                  8, 4, 2 and 1 on avx512, avx2, neon and scalar
//     vf64  vf64_mask
//     VF64_FOR(i, lanes, n)       runs a statement for each vector of n elements
//     vf64_set(x)  vf64_load(p)  vf64_store(p, a)
//     vf64_load_n(p, n)           the first n elements, and 0 in the other lanes
//     vf64_store_n(p, n, a)       neither touches memory beyond them
//     vf64_add  vf64_sub  vf64_mul  vf64_div  vf64_sqrt  vf64_abs  vf64_neg
//     vf64_fma(a, b, c)           a*b + c, rounded once; a slow call on x86-64's scalar
//     vf64_min(a, b)  vf64_max    a < b ? a : b, and a > b ? a : b
//     vf64_lt  vf64_le  vf64_eq  vf64_gt  vf64_ge    masks, false for a NaN
//     vf64_first(n)               a mask that is true in the first n lanes
//     vf64_select(mask, a, b)     mask ? a : b
//     vf64_reduce_sum             its rounding depends on the number of lanes
//     vf64_reduce_min  vf64_reduce_max    NaN if any lane is one, and -0 is less than +0
#ifndef SIMDOP_VEC_F64_H
#define SIMDOP_VEC_F64_H

#include <simdop/vec.h>

#if defined(__AVX512__)

#define VF64_LANES 8
typedef __m512d vf64;
typedef __mmask8 vf64_mask;

VF32_INLINE vf64 vf64_set(double x) { return _mm512_set1_pd(x); }
VF32_INLINE vf64 vf64_load(const double *p) { return _mm512_loadu_pd(p); }
VF32_INLINE void vf64_store(double *p, vf64 a) { _mm512_storeu_pd(p, a); }
VF32_INLINE vf64 vf64_sqrt(vf64 a) { return _mm512_sqrt_pd(a); }
VF32_INLINE vf64 vf64_abs(vf64 a) { return _mm512_andnot_pd(vf64_set(-0.0), a); }
VF32_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return _mm512_fmadd_pd(a, b, c); }
VF32_INLINE vf64 vf64_min(vf64 a, vf64 b) { return _mm512_min_pd(a, b); }
VF32_INLINE vf64 vf64_max(vf64 a, vf64 b) { return _mm512_max_pd(a, b); }
VF32_INLINE vf64_mask vf64_lt(vf64 a, vf64 b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
VF32_INLINE vf64_mask vf64_le(vf64 a, vf64 b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
VF32_INLINE vf64_mask vf64_eq(vf64 a, vf64 b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
VF32_INLINE vf64 vf64_select(vf64_mask m, vf64 a, vf64 b) { return _mm512_mask_blend_pd(m, b, a); }
VF32_INLINE double vf64_reduce_sum(vf64 a) { return _mm512_reduce_add_pd(a); }

// Given a NaN or two zeros, the instruction returns its second operand. The OR of
// both orders is then a NaN, or -0 if either zero is.
VF32_INLINE vf64 vf64_least_(vf64 a, vf64 b) { return _mm512_or_pd(vf64_min(a, b), vf64_min(b, a)); }
VF32_INLINE double vf64_reduce_min(vf64 a) {
	a = vf64_least_(a, _mm512_shuffle_f64x2(a, a, _MM_SHUFFLE(1, 0, 3, 2)));
	a = vf64_least_(a, _mm512_shuffle_f64x2(a, a, _MM_SHUFFLE(2, 3, 0, 1)));
	return vf64_least_(a, _mm512_unpackhi_pd(a, a))[0];
}

#elif defined(__AVX256__)

#define VF64_LANES 4
typedef __m256d vf64;
typedef __m256d vf64_mask;

VF32_INLINE vf64 vf64_set(double x) { return _mm256_set1_pd(x); }
VF32_INLINE vf64 vf64_load(const double *p) { return _mm256_loadu_pd(p); }
VF32_INLINE void vf64_store(double *p, vf64 a) { _mm256_storeu_pd(p, a); }
VF32_INLINE vf64 vf64_sqrt(vf64 a) { return _mm256_sqrt_pd(a); }
VF32_INLINE vf64 vf64_abs(vf64 a) { return _mm256_andnot_pd(vf64_set(-0.0), a); }
VF32_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return _mm256_fmadd_pd(a, b, c); }
VF32_INLINE vf64 vf64_min(vf64 a, vf64 b) { return _mm256_min_pd(a, b); }
VF32_INLINE vf64 vf64_max(vf64 a, vf64 b) { return _mm256_max_pd(a, b); }
VF32_INLINE vf64_mask vf64_lt(vf64 a, vf64 b) { return _mm256_cmp_pd(a, b, _CMP_LT_OQ); }
VF32_INLINE vf64_mask vf64_le(vf64 a, vf64 b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }
VF32_INLINE vf64_mask vf64_eq(vf64 a, vf64 b) { return _mm256_cmp_pd(a, b, _CMP_EQ_OQ); }
VF32_INLINE vf64 vf64_select(vf64_mask m, vf64 a, vf64 b) { return _mm256_blendv_pd(b, a, m); }
VF32_INLINE double vf64_reduce_sum(vf64 a) { return (a[0] + a[2]) + (a[1] + a[3]); }

// The OR of both orders keeps a NaN or a -0, as above.
VF32_INLINE vf64 vf64_least_(vf64 a, vf64 b) { return _mm256_or_pd(vf64_min(a, b), vf64_min(b, a)); }
VF32_INLINE double vf64_reduce_min(vf64 a) {
	a = vf64_least_(a, _mm256_permute2f128_pd(a, a, 1));
	return vf64_least_(a, _mm256_unpackhi_pd(a, a))[0];
}

#elif defined(__NEON__)

#define VF64_LANES 2
typedef float64x2_t vf64;
typedef uint64x2_t vf64_mask;

VF32_INLINE vf64 vf64_set(double x) { return vdupq_n_f64(x); }
VF32_INLINE vf64 vf64_load(const double *p) { return vld1q_f64(p); }
VF32_INLINE void vf64_store(double *p, vf64 a) { vst1q_f64(p, a); }
VF32_INLINE vf64 vf64_sqrt(vf64 a) { return vsqrtq_f64(a); }
VF32_INLINE vf64 vf64_abs(vf64 a) { return vabsq_f64(a); }
VF32_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return vfmaq_f64(c, a, b); }
VF32_INLINE vf64_mask vf64_lt(vf64 a, vf64 b) { return vcltq_f64(a, b); }
VF32_INLINE vf64_mask vf64_le(vf64 a, vf64 b) { return vcleq_f64(a, b); }
VF32_INLINE vf64_mask vf64_eq(vf64 a, vf64 b) { return vceqq_f64(a, b); }
VF32_INLINE vf64 vf64_select(vf64_mask m, vf64 a, vf64 b) { return vbslq_f64(m, a, b); }
VF32_INLINE double vf64_reduce_sum(vf64 a) { return vaddvq_f64(a); }
VF32_INLINE double vf64_reduce_min(vf64 a) { return vminvq_f64(a); }

// Not vminq_f64 and vmaxq_f64, which differ from x86 on NaN and -0.
VF32_INLINE vf64 vf64_min(vf64 a, vf64 b) { return vf64_select(vf64_lt(a, b), a, b); }
VF32_INLINE vf64 vf64_max(vf64 a, vf64 b) { return vf64_select(vf64_lt(b, a), a, b); }

#else

#define VF64_LANES 1
typedef double vf64;
typedef int vf64_mask;

VF32_INLINE vf64 vf64_set(double x) { return x; }
VF32_INLINE vf64 vf64_load(const double *p) { return *p; }
VF32_INLINE void vf64_store(double *p, vf64 a) { *p = a; }
VF32_INLINE vf64 vf64_sqrt(vf64 a) { return __builtin_sqrt(a); }
VF32_INLINE vf64 vf64_abs(vf64 a) { return __builtin_fabs(a); }
#if defined(__clang__) && defined(__x86_64__) && !defined(__FMA__)
// Under -ffast-math clang replaces a call of fma with a product and a sum, unless it has another name.
#define VF64_QUOTE_(text) #text
#define VF64_SYMBOL_(prefix, name) VF64_QUOTE_(prefix) name
double vf64_library_fma_(double, double, double) __asm__(VF64_SYMBOL_(__USER_LABEL_PREFIX__, "fma")) __attribute__((const));
VF32_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return vf64_library_fma_(a, b, c); }
#else
VF32_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return __builtin_fma(a, b, c); }
#endif
VF32_INLINE vf64 vf64_min(vf64 a, vf64 b) { return a < b ? a : b; }
VF32_INLINE vf64 vf64_max(vf64 a, vf64 b) { return a > b ? a : b; }
VF32_INLINE vf64_mask vf64_lt(vf64 a, vf64 b) { return a < b; }
VF32_INLINE vf64_mask vf64_le(vf64 a, vf64 b) { return a <= b; }
VF32_INLINE vf64_mask vf64_eq(vf64 a, vf64 b) { return a == b; }
VF32_INLINE vf64 vf64_select(vf64_mask m, vf64 a, vf64 b) { return m ? a : b; }
VF32_INLINE double vf64_reduce_sum(vf64 a) { return a; }
VF32_INLINE double vf64_reduce_min(vf64 a) { return a; }

#endif

// gcc and clang give every target's vector type the operators of C.
VF32_INLINE vf64 vf64_add(vf64 a, vf64 b) { return a + b; }
VF32_INLINE vf64 vf64_sub(vf64 a, vf64 b) { return a - b; }
VF32_INLINE vf64 vf64_mul(vf64 a, vf64 b) { return a * b; }
VF32_INLINE vf64 vf64_div(vf64 a, vf64 b) { return a / b; }
VF32_INLINE vf64 vf64_neg(vf64 a) { return -a; }

VF32_INLINE vf64_mask vf64_gt(vf64 a, vf64 b) { return vf64_lt(b, a); }
VF32_INLINE vf64_mask vf64_ge(vf64 a, vf64 b) { return vf64_le(b, a); }
VF32_INLINE double vf64_reduce_max(vf64 a) { return -vf64_reduce_min(vf64_neg(a)); }

// This is VF32_FOR, which explains the three loops, over doubles.
#define VF64_FOR(i, lanes, n) VF32_LOOP_(VF64_LANES, i, lanes, n)

VF32_INLINE vf64_mask vf64_first(size_t n) {
	static const double lane[8] = {0, 1, 2, 3, 4, 5, 6, 7};
	return vf64_lt(vf64_load(lane), vf64_set(n < VF64_LANES ? (int)n : VF64_LANES));
}

VF32_INLINE vf64 vf64_load_n(const double *p, size_t n) {
	if (__builtin_expect(n >= VF64_LANES, 1))
		return vf64_load(p);
#ifdef __AVX512__
	return _mm512_maskz_loadu_pd((__mmask8)((1u << n) - 1), p);
#else
	double lanes[VF64_LANES];
	for (size_t i = 0; i < VF64_LANES; i++)
		lanes[i] = i < n ? p[i] : 0;
	return vf64_load(lanes);
#endif
}

VF32_INLINE void vf64_store_n(double *p, size_t n, vf64 a) {
	if (__builtin_expect(n >= VF64_LANES, 1)) {
		vf64_store(p, a);
		return;
	}
#ifdef __AVX512__
	_mm512_mask_storeu_pd(p, (__mmask8)((1u << n) - 1), a);
#else
	volatile double *to = p; // or the compiler calls memcpy, and keeps no register across the loop
	double lanes[VF64_LANES];
	vf64_store(lanes, a);
	for (size_t i = 0; i < n; i++)
		to[i] = lanes[i];
#endif
}

#endif
