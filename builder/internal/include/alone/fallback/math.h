#ifndef SIMDOP_MATH_H
#define SIMDOP_MATH_H

#include <simdop_c.h>

typedef float float_t;
typedef double double_t;

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()

#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf_sign(x)
#define isfinite(x) __builtin_isfinite(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)

#define SIMDOP_1_(name) SIMDOP_C_ double name(double); SIMDOP_C_ float name##f(float);
#define SIMDOP_2_(name) SIMDOP_C_ double name(double, double); SIMDOP_C_ float name##f(float, float);
SIMDOP_1_(sqrt) SIMDOP_1_(fabs) SIMDOP_1_(floor) SIMDOP_1_(ceil) SIMDOP_1_(trunc) SIMDOP_1_(rint) SIMDOP_1_(round)
SIMDOP_2_(copysign) SIMDOP_2_(fmin) SIMDOP_2_(fmax)
SIMDOP_C_ double fma(double, double, double);
SIMDOP_C_ float fmaf(float, float, float);

// simdop does not supply these.
SIMDOP_1_(exp) SIMDOP_1_(exp2) SIMDOP_1_(expm1) SIMDOP_1_(log) SIMDOP_1_(log2) SIMDOP_1_(log10) SIMDOP_1_(log1p) SIMDOP_1_(cbrt)
SIMDOP_1_(sin) SIMDOP_1_(cos) SIMDOP_1_(tan) SIMDOP_1_(asin) SIMDOP_1_(acos) SIMDOP_1_(atan) SIMDOP_1_(sinh) SIMDOP_1_(cosh)
SIMDOP_1_(tanh) SIMDOP_1_(erf) SIMDOP_1_(erfc) SIMDOP_1_(nearbyint) SIMDOP_2_(pow) SIMDOP_2_(atan2) SIMDOP_2_(hypot) SIMDOP_2_(fmod)

#ifdef __cplusplus
#include <stdlib.h> // abs

// Floats keep their type.
#define SIMDOP_OF_FLOATS_ONLY_(name) \
	extern "C++" template <typename... T, bool (*)[(__is_same(T, float) && ...) ? 1 : -1] = nullptr> inline float name(T... x) { return name##f(x...); }
SIMDOP_OF_FLOATS_ONLY_(sqrt) SIMDOP_OF_FLOATS_ONLY_(fabs) SIMDOP_OF_FLOATS_ONLY_(copysign) SIMDOP_OF_FLOATS_ONLY_(fma) SIMDOP_OF_FLOATS_ONLY_(floor)
SIMDOP_OF_FLOATS_ONLY_(ceil) SIMDOP_OF_FLOATS_ONLY_(trunc) SIMDOP_OF_FLOATS_ONLY_(rint) SIMDOP_OF_FLOATS_ONLY_(round)
SIMDOP_OF_FLOATS_ONLY_(fmin) SIMDOP_OF_FLOATS_ONLY_(fmax)
#endif

#endif
