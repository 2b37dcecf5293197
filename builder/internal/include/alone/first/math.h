#include_next <math.h>

#ifndef SIMDOP_FIRST_MATH_H
#define SIMDOP_FIRST_MATH_H

#ifndef M_PI // which a library leaves out under -std=c11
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
#endif

#ifdef __x86_64__
// These make the prelude's fmin and fmax inline. A definition of the op's own takes their place.
#ifdef __cplusplus
extern "C" {
#endif
#define SIMDOP_INLINE_(type, name) \
	extern __inline__ __attribute__((gnu_inline)) type name(type x, type y) { return __builtin_##name(x, y); }
SIMDOP_INLINE_(double, fmin) SIMDOP_INLINE_(float, fminf) SIMDOP_INLINE_(double, fmax) SIMDOP_INLINE_(float, fmaxf)
#ifdef __cplusplus
}
#endif
#endif

#endif
