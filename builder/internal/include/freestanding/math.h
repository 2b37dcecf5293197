// The <math.h> of an op that stands alone. What a target has no instruction for is in runtime.c.
#ifndef SIMDOP_MATH_H
#define SIMDOP_MATH_H

typedef float float_t;
typedef double double_t;

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401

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

// Nothing defines these. They are declared so that the error can say what to do instead.
SIMDOP_1_(exp) SIMDOP_1_(exp2) SIMDOP_1_(expm1) SIMDOP_1_(log) SIMDOP_1_(log2) SIMDOP_1_(log10) SIMDOP_1_(log1p) SIMDOP_1_(cbrt)
SIMDOP_1_(sin) SIMDOP_1_(cos) SIMDOP_1_(tan) SIMDOP_1_(asin) SIMDOP_1_(acos) SIMDOP_1_(atan) SIMDOP_1_(sinh) SIMDOP_1_(cosh)
SIMDOP_1_(tanh) SIMDOP_1_(erf) SIMDOP_1_(erfc) SIMDOP_1_(nearbyint) SIMDOP_2_(pow) SIMDOP_2_(atan2) SIMDOP_2_(hypot) SIMDOP_2_(fmod)

// Without a C library, compilers no longer take a name for its instruction. In C++,
// floats keep their type, and SIMDOP_BY_TYPE_ stands for the overloads.
#ifdef __cplusplus
#include <stdlib.h> // abs
#define SIMDOP_OVERLOAD_(name, for_floats, for_others) \
	extern "C++" template <typename... T> inline __attribute__((always_inline)) auto simdop_by_type_##name(T... x) { \
		if constexpr ((__is_same(T, float) && ...)) \
			return for_floats(x...); \
		else \
			return for_others(x...); \
	}
#define SIMDOP_BY_TYPE_(name, for_others) simdop_by_type_##name
#else
#define SIMDOP_OVERLOAD_(name, for_floats, for_others)
#define SIMDOP_BY_TYPE_(name, for_others) for_others
#endif
#define SIMDOP_BUILTIN_(name) SIMDOP_OVERLOAD_(name, __builtin_##name##f, __builtin_##name)
SIMDOP_BUILTIN_(sqrt) SIMDOP_BUILTIN_(fabs) SIMDOP_BUILTIN_(copysign) SIMDOP_BUILTIN_(fma) SIMDOP_BUILTIN_(floor)
SIMDOP_BUILTIN_(ceil) SIMDOP_BUILTIN_(trunc) SIMDOP_BUILTIN_(rint) SIMDOP_BUILTIN_(round)

#define sqrt(x) SIMDOP_BY_TYPE_(sqrt, __builtin_sqrt)(x)
#define sqrtf(x) __builtin_sqrtf(x)
#define fabs(x) SIMDOP_BY_TYPE_(fabs, __builtin_fabs)(x)
#define fabsf(x) __builtin_fabsf(x)
#define copysign(x, y) SIMDOP_BY_TYPE_(copysign, __builtin_copysign)(x, y)
#define copysignf(x, y) __builtin_copysignf(x, y)
#define fma(x, y, z) SIMDOP_BY_TYPE_(fma, __builtin_fma)(x, y, z)
#define fmaf(x, y, z) __builtin_fmaf(x, y, z)
#define floor(x) SIMDOP_BY_TYPE_(floor, __builtin_floor)(x)
#define floorf(x) __builtin_floorf(x)
#define ceil(x) SIMDOP_BY_TYPE_(ceil, __builtin_ceil)(x)
#define ceilf(x) __builtin_ceilf(x)
#define trunc(x) SIMDOP_BY_TYPE_(trunc, __builtin_trunc)(x)
#define truncf(x) __builtin_truncf(x)
#define rint(x) SIMDOP_BY_TYPE_(rint, __builtin_rint)(x)
#define rintf(x) __builtin_rintf(x)
#define round(x) SIMDOP_BY_TYPE_(round, __builtin_round)(x)
#define roundf(x) __builtin_roundf(x)

// The instructions differ between architectures on two zeros. Here -0 is less than +0.
#define SIMDOP_MIN_MAX_(type, f) \
	static inline __attribute__((unused)) type simdop_fmin##f##_(type x, type y) { \
		return x < y || y != y || (x == y && __builtin_copysign##f(1, x) < 0) ? x : y; \
	} \
	static inline __attribute__((unused)) type simdop_fmax##f##_(type x, type y) { return -simdop_fmin##f##_(-x, -y); }
SIMDOP_MIN_MAX_(double, )
SIMDOP_MIN_MAX_(float, f)
SIMDOP_OVERLOAD_(fmin, simdop_fminf_, simdop_fmin_)
SIMDOP_OVERLOAD_(fmax, simdop_fmaxf_, simdop_fmax_)
#define fmin(x, y) SIMDOP_BY_TYPE_(fmin, simdop_fmin_)(x, y)
#define fminf(x, y) simdop_fminf_(x, y)
#define fmax(x, y) SIMDOP_BY_TYPE_(fmax, simdop_fmax_)(x, y)
#define fmaxf(x, y) simdop_fmaxf_(x, y)

#endif
