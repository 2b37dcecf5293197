// What compilers call where a target has no instruction. An image gets only the
// functions that it uses, and an op's own definition wins.
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define SUPPLIED __attribute__((weak))

typedef struct __attribute__((packed, may_alias)) { uint64_t words[2]; } block;

SUPPLIED void *memmove(void *to, const void *from, size_t n) {
	unsigned char *t = to;
	const unsigned char *f = from;
	if ((uintptr_t)t - (uintptr_t)f >= n) {
		for (; n >= sizeof(block); n -= sizeof(block), t += sizeof(block), f += sizeof(block)) {
			const block b = *(const block *)f;
			*(block *)t = b;
		}
		for (size_t i = 0; i < n % sizeof(block); i++)
			t[i] = f[i];
		return to;
	}
	for (; n >= sizeof(block); n -= sizeof(block)) {
		const block b = *(const block *)(f + n - sizeof(block));
		*(block *)(t + n - sizeof(block)) = b;
	}
	while (n--)
		t[n] = f[n];
	return to;
}

SUPPLIED void *memcpy(void *to, const void *from, size_t n) { return memmove(to, from, n); }

SUPPLIED void *memset(void *to, int byte, size_t n) {
	unsigned char *t = to;
	const uint64_t word = (unsigned char)byte * 0x0101010101010101u;
	for (; n >= sizeof(block); n -= sizeof(block), t += sizeof(block))
		*(block *)t = (block){{word, word}};
	while (n--)
		t[n] = (unsigned char)byte;
	return to;
}

SUPPLIED int memcmp(const void *a, const void *b, size_t n) {
	const unsigned char *x = a, *y = b;
	for (; n >= sizeof(block); n -= sizeof(block), x += sizeof(block), y += sizeof(block))
		if ((((const block *)x)->words[0] ^ ((const block *)y)->words[0]) | (((const block *)x)->words[1] ^ ((const block *)y)->words[1]))
			break;
	for (size_t i = 0; i < n; i++)
		if (x[i] != y[i])
			return x[i] - y[i];
	return 0;
}

SUPPLIED int bcmp(const void *a, const void *b, size_t n) { return memcmp(a, b, n); }

SUPPLIED int __popcountdi2(uint64_t x) {
	x -= x >> 1 & 0x5555555555555555;
	x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
	return (int)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

SUPPLIED int __clrsbdi2(int64_t x) { return __builtin_clzll((uint64_t)(x ^ x >> 63) << 1 | 1); }

// The parentheses keep the macros of math.h away. Adding large rounds a fraction
// away, and a number of that size or more has none.
#define MATH(type, f, large, almost_half) \
	SUPPLIED type(sqrt##f)(type x) { return __builtin_sqrt##f(x); } \
	SUPPLIED type(fabs##f)(type x) { return __builtin_fabs##f(x); } \
	SUPPLIED type(copysign##f)(type x, type y) { return __builtin_copysign##f(x, y); } \
	SUPPLIED type(fmin##f)(type x, type y) { return fmin##f(x, y); } \
	SUPPLIED type(fmax##f)(type x, type y) { return fmax##f(x, y); } \
	static type nearest##f(type x) { return fabs##f(x) < large ? copysign##f(fabs##f(x) + large - large, x) : x; } \
	static type down##f(type x) { return nearest##f(x) > x ? nearest##f(x) - 1 : nearest##f(x); } \
	SUPPLIED type(rint##f)(type x) { return nearest##f(x); } \
	SUPPLIED type(floor##f)(type x) { return down##f(x); } \
	SUPPLIED type(ceil##f)(type x) { return -down##f(-x); } \
	SUPPLIED type(trunc##f)(type x) { return copysign##f(down##f(fabs##f(x)), x); } \
	SUPPLIED type(round##f)(type x) { return copysign##f(down##f(fabs##f(x) + almost_half), x); }
MATH(double, , 0x1p52, 0x1.fffffffffffffp-2)
MATH(float, f, 0x1p23f, 0x1.fffffep-2f)

#if defined(__aarch64__) || defined(__FMA__)
SUPPLIED double(fma)(double x, double y, double z) { return __builtin_fma(x, y, z); }
SUPPLIED float(fmaf)(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
#else
#include <simdop/vec.h>

SUPPLIED float(fmaf)(float x, float y, float z) { return vf32_fma(x, y, z); }

typedef unsigned __int128 wide;
typedef union { double value; uint64_t bits; } number;

// split returns the significand of a finite x that is not zero, with bit 52 set, and its exponent.
static uint64_t split(double x, int *exponent) {
	const uint64_t bits = (number){fabs(x)}.bits;
	const int field = (int)(bits >> 52), zeros = field ? 0 : __builtin_clzll(bits) - 11;
	*exponent = (field ? field : 1) - 1075 - zeros;
	return (bits << zeros & ((1ull << 52) - 1)) | 1ull << 52;
}

// shift_sticky shifts right, and sets the last bit if any that it drops is set.
static wide shift_sticky(wide x, int n) { return n > 127 ? x != 0 : x >> n | ((x >> n << n) != x); }

// fma works on whole numbers of 128 bits. The terms start near the top, with 20 zeros
// or more below them. So bits are dropped only from a term so small that little cancels.
SUPPLIED double(fma)(double x, double y, double z) {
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
	const int length = sum >> 64 ? 128 - __builtin_clzll((uint64_t)(sum >> 64)) : 64 - __builtin_clzll((uint64_t)sum);
	const int drop = length - 53 > -1074 - exponent ? length - 53 : -1074 - exponent;
	const uint64_t kept = (uint64_t)(drop >= 2 ? shift_sticky(sum, drop - 2) : sum << (2 - drop));
	exponent += drop;
	// The leading bit, and any carry from rounding, add to the exponent's field.
	const double size = exponent > 971 ? HUGE_VAL : (number){.bits = ((uint64_t)(exponent + 1074) << 52) + ((kept + 1 + (kept >> 2 & 1)) >> 2)}.value;
	return negative ? -size : size;
}
#endif
