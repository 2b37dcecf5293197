// The functions of <math.h> that some target has no instruction for.
#include "../fallback/math.h"

// Adding large rounds a fraction away, and a number of that size or more has none.
#define MATH(type, f, large, almost_half) \
	SUPPLIED type sqrt##f(type x) { return __builtin_sqrt##f(x); } \
	SUPPLIED type fabs##f(type x) { return __builtin_fabs##f(x); } \
	SUPPLIED type copysign##f(type x, type y) { return __builtin_copysign##f(x, y); } \
	SUPPLIED type fmin##f(type x, type y) { return __builtin_fmin##f(x, y); } \
	SUPPLIED type fmax##f(type x, type y) { return __builtin_fmax##f(x, y); } \
	SUPPLIED int __fpclassify##f(type x) { return __builtin_fpclassify(0, 1, 4, 3, 2, x); } /* with glibc's numbers */ \
	static type nearest##f(type x) { return __builtin_fabs##f(x) < large ? __builtin_copysign##f(__builtin_fabs##f(x) + large - large, x) : x; } \
	static type down##f(type x) { return nearest##f(x) > x ? nearest##f(x) - 1 : nearest##f(x); } \
	SUPPLIED type rint##f(type x) { return nearest##f(x); } \
	SUPPLIED type floor##f(type x) { return down##f(x); } \
	SUPPLIED type ceil##f(type x) { return -down##f(-x); } \
	SUPPLIED type trunc##f(type x) { return __builtin_copysign##f(down##f(__builtin_fabs##f(x)), x); } \
	SUPPLIED type round##f(type x) { return __builtin_copysign##f(down##f(__builtin_fabs##f(x) + almost_half), x); }
MATH(double, , 0x1p52, 0x1.fffffffffffffp-2)
MATH(float, f, 0x1p23f, 0x1.fffffep-2f)

#if defined(__aarch64__) || defined(__FMA__)
SUPPLIED double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
SUPPLIED float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
#else
#include <simdop/vec.h>

SUPPLIED float fmaf(float x, float y, float z) { return vf32_fma(x, y, z); }

typedef union { double value; uint64_t bits; } number;

// split returns the significand of a finite x that is not zero, with bit 52 set, and its exponent.
static uint64_t split(double x, int *exponent) {
	const uint64_t bits = (number){__builtin_fabs(x)}.bits;
	const int field = (int)(bits >> 52), zeros = field ? 0 : __builtin_clzll(bits) - 11;
	*exponent = (field ? field : 1) - 1075 - zeros;
	return (bits << zeros & ((1ull << 52) - 1)) | 1ull << 52;
}

// fma works on whole numbers of 128 bits. The terms start near the top, with 20 zeros
// or more below them. So bits are dropped only from a term so small that little cancels.
SUPPLIED double fma(double x, double y, double z) {
	if (!isfinite(x) || !isfinite(y) || x == 0 || y == 0)
		return x * y + z;
	if (!isfinite(z))
		return z;
	if (z == 0)
		return x * y;
	int ex, ey, ez;
	wide product = (wide)split(x, &ex) * split(y, &ey) << 20, addend = (wide)split(z, &ez) << 73;
	const int ep = ex + ey - 20, ea = ez - 73;
	int exponent = ep > ea ? ep : ea, negative = (x < 0) != (y < 0);
	product = shift_sticky(product, exponent - ep);
	addend = shift_sticky(addend, exponent - ea);
	wide sum = product + addend;
	if (negative != (z < 0)) {
		sum = product > addend ? product - addend : addend - product;
		negative ^= product < addend;
	}
	if (sum == 0)
		return 0;

	// Keep 53 bits, or fewer of a subnormal number, and two more to round by.
	const int length = bit_length(sum);
	const int drop = length - 53 > -1074 - exponent ? length - 53 : -1074 - exponent;
	const uint64_t kept = (uint64_t)(drop >= 2 ? shift_sticky(sum, drop - 2) : sum << (2 - drop));
	exponent += drop;
	// The leading bit, and any carry from rounding, add to the exponent's field.
	const double size = exponent > 971 ? HUGE_VAL : (number){.bits = ((uint64_t)(exponent + 1074) << 52) + ((kept + 1 + (kept >> 2 & 1)) >> 2)}.value;
	return negative ? -size : size;
}
#endif
