// The arithmetic that compilers leave to a library: on 128-bit integers, complex numbers and 16-bit floats.

SUPPLIED int abs(int x) { return x < 0 ? -x : x; }
SUPPLIED long labs(long x) { return x < 0 ? -x : x; }
SUPPLIED long long llabs(long long x) { return labs(x); }

SUPPLIED int __popcountdi2(uint64_t x) {
	x -= x >> 1 & 0x5555555555555555;
	x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
	return (int)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

SUPPLIED int __clrsbdi2(int64_t x) { return __builtin_clzll((uint64_t)(x ^ x >> 63) << 1 | 1); }

static int bit_length(wide x) {
	const uint64_t high = (uint64_t)(x >> 64), low = (uint64_t)x;
	return high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
}

// divide_digit divides three digits of 32 bits by a divisor of two, whose top bit is set and which is above the upper two.
// The estimate from the divisor's upper digit is at most two too large.
static uint64_t divide_digit(uint64_t *upper, uint32_t lowest, uint64_t divisor) {
	const wide dividend = (wide)*upper << 32 | lowest;
	uint64_t digit = *upper / (divisor >> 32);
	while ((wide)digit * divisor > dividend)
		digit--;
	*upper = (uint64_t)dividend - digit * divisor;
	return digit;
}

// divide_to_64 needs a quotient that fits.
static uint64_t divide_to_64(wide x, uint64_t divisor) {
	const int shift = __builtin_clzll(divisor);
	x <<= shift;
	uint64_t upper = (uint64_t)(x >> 64);
	const uint64_t high = divide_digit(&upper, (uint32_t)(x >> 32), divisor << shift);
	return high << 32 | divide_digit(&upper, (uint32_t)x, divisor << shift);
}

SUPPLIED wide __udivmodti4(wide x, wide y, wide *remainder) {
	wide quotient;
	if (y == 0)
		simdop_fail_("a 128-bit integer was divided by zero", NULL, 0);
	if (y >> 64 == 0) {
		const uint64_t high = (uint64_t)(x >> 64), divisor = (uint64_t)y;
		quotient = (wide)(high / divisor) << 64 | divide_to_64((wide)(high % divisor) << 64 | (uint64_t)x, divisor);
	} else { // the divisor's top 64 bits give the quotient, or one more
		const int dropped = bit_length(y) - 64;
		quotient = divide_to_64(x >> 1, (uint64_t)(y >> dropped)) >> (dropped - 1);
		quotient -= quotient != 0;
		quotient += x - quotient * y >= y;
	}
	if (remainder)
		*remainder = x - quotient * y;
	return quotient;
}

static wide negated_if(bool is_negative, wide x) { return is_negative ? -x : x; }
static wide size_of(__int128 x) { return negated_if(x < 0, (wide)x); }

SUPPLIED wide __udivti3(wide x, wide y) { return __udivmodti4(x, y, NULL); }
SUPPLIED wide __umodti3(wide x, wide y) { return x - __udivti3(x, y) * y; }
SUPPLIED wide __divti3(__int128 x, __int128 y) { return negated_if((x < 0) != (y < 0), __udivti3(size_of(x), size_of(y))); }
SUPPLIED wide __modti3(__int128 x, __int128 y) { return (wide)x - __divti3(x, y) * (wide)y; }

SUPPLIED wide __divmodti4(__int128 x, __int128 y, wide *remainder) {
	const wide quotient = __divti3(x, y);
	*remainder = (wide)x - quotient * (wide)y;
	return quotient;
}

SUPPLIED wide __muloti4(__int128 x, __int128 y, int *overflows) {
	const wide largest = ((wide)1 << 127) - ((x < 0) == (y < 0));
	*overflows = y != 0 && size_of(x) > __udivti3(largest, size_of(y));
	return (wide)x * (wide)y;
}

// Shifts are calls only under -Os.
SUPPLIED wide __ashlti3(wide x, int bits) { return x << bits; }
SUPPLIED wide __lshrti3(wide x, int bits) { return x >> bits; }
SUPPLIED __int128 __ashrti3(__int128 x, int bits) { return x >> bits; }

// shift_sticky shifts right, and sets the last bit if any that it drops is set.
static wide shift_sticky(wide x, int n) { return n > 127 ? x != 0 : x >> n | ((x >> n << n) != x); }

#define CONVERSIONS(type, mode) \
	SUPPLIED type __floatunti##mode(wide x) { \
		const int dropped = x >> 64 ? bit_length(x) - 64 : 0; \
		return dropped ? (type)(uint64_t)shift_sticky(x, dropped) * (type)(1ull << (dropped - 1)) * 2 : (type)(uint64_t)x; \
	} \
	SUPPLIED type __floatti##mode(__int128 x) { return x < 0 ? -__floatunti##mode(size_of(x)) : __floatunti##mode(size_of(x)); } \
	SUPPLIED wide __fixuns##mode##ti(type x) { \
		const uint64_t high = (uint64_t)(x * (type)0x1p-64); \
		return (wide)high << 64 | (uint64_t)(x - (type)high * (type)0x1p64); \
	} \
	SUPPLIED wide __fix##mode##ti(type x) { return negated_if(x < 0, __fixuns##mode##ti(x < 0 ? -x : x)); } \
	SUPPLIED type __powi##mode##2(type x, int exponent) { \
		type power = 1; \
		for (int rest = exponent; rest != 0; rest /= 2, x *= x) \
			power *= rest % 2 ? x : 1; \
		return exponent < 0 ? 1 / power : power; \
	}
CONVERSIONS(float, sf)
CONVERSIONS(double, df)

// C's annex G wants an infinite result where the plain formulas give two NaNs.

static bool is_infinite(double real, double imaginary) { return __builtin_isinf(real) || __builtin_isinf(imaginary); }
static bool is_finite(double real, double imaginary) { return __builtin_isfinite(real) && __builtin_isfinite(imaginary); }

// direction gives a part of an infinite number as 1 or 0, and direction_if leaves one of any other, but for a NaN.
static double direction(double x) { return __builtin_copysign(__builtin_isinf(x) ? 1 : 0, x); }
static double direction_if(bool infinite, double x) { return infinite || x != x ? direction(x) : x; }

#define COMPLEX(type, real, imaginary) ({ \
	_Complex type z; \
	__real__ z = (type)(real); \
	__imag__ z = (type)(imaginary); \
	z; \
})

#define PRODUCT(type, mode) \
	SUPPLIED _Complex type __mul##mode##3(type a, type b, type c, type d) { \
		const type real = a * c - b * d, imaginary = a * d + b * c; \
		const bool first = is_infinite(a, b), second = is_infinite(c, d); \
		const bool overflows = is_infinite(a * c, b * d) || is_infinite(a * d, b * c); \
		if (real == real || imaginary == imaginary || !(first || second || overflows)) \
			return COMPLEX(type, real, imaginary); \
		a = (type)direction_if(first, a), b = (type)direction_if(first, b); \
		c = (type)direction_if(second, c), d = (type)direction_if(second, d); \
		return COMPLEX(type, __builtin_inf() * (a * c - b * d), __builtin_inf() * (a * d + b * c)); \
	}
PRODUCT(float, sc)
PRODUCT(double, dc)

// This is Smith's method, which does not square the divisor's parts.
SUPPLIED _Complex double __divdc3(double a, double b, double c, double d) {
	double real, imaginary;
	if (__builtin_fabs(c) >= __builtin_fabs(d)) {
		const double ratio = d / c, divisor = c + d * ratio;
		real = (a + b * ratio) / divisor;
		imaginary = (b - a * ratio) / divisor;
	} else {
		const double ratio = c / d, divisor = c * ratio + d;
		real = (a * ratio + b) / divisor;
		imaginary = (b * ratio - a) / divisor;
	}
	const double infinity = __builtin_inf();
	if (real == real || imaginary == imaginary)
		return COMPLEX(double, real, imaginary);
	if (c == 0 && d == 0)
		return COMPLEX(double, __builtin_copysign(infinity, c) * a, __builtin_copysign(infinity, c) * b);
	if (is_infinite(a, b) && is_finite(c, d))
		return COMPLEX(double, infinity * (direction(a) * c + direction(b) * d), infinity * (direction(b) * c - direction(a) * d));
	if (is_finite(a, b) && is_infinite(c, d))
		return COMPLEX(double, 0 * (a * direction(c) + b * direction(d)), 0 * (b * direction(c) - a * direction(d)));
	return COMPLEX(double, real, imaginary);
}

SUPPLIED _Complex float __divsc3(float a, float b, float c, float d) { return (_Complex float)__divdc3(a, b, c, d); }

#ifdef __x86_64__
// A compiler that has _Float16 passes it as it does a float's low bits, and an older one as an integer.
#ifdef __FLT16_MAX__
typedef float passed_half;
#else
typedef uint32_t passed_half;
#endif
typedef union { passed_half passed; uint32_t bits; } half;
typedef union { float value; uint32_t bits; } single;

SUPPLIED float __gnu_h2f_ieee(uint16_t bits) {
	const uint32_t size = bits & 0x7fff, sign = (uint32_t)(bits ^ size) << 16;
	const uint32_t moved = size << 13;
	const single result = size >= 0x7c00 ? (single){.bits = moved | 0x7f800000} : (single){(single){.bits = moved}.value * 0x1p112f};
	return (single){.bits = result.bits | sign}.value;
}

static uint16_t half_bits(double x) {
	const uint16_t sign = __builtin_signbit(x) ? 0x8000 : 0;
	const double size = __builtin_fabs(x);
	if (!(size < 65520))
		return sign | (x == x ? 0x7c00 : 0x7e00);
	// Count in units of the last place. Adding 2^52 rounds to a whole number, and a carry goes into the exponent.
	uint16_t exponent = 0;
	double units = size * 0x1p24;
	for (; units >= 2048; units /= 2)
		exponent++;
	return sign | (uint16_t)((exponent << 10) + (int)(units + 0x1p52 - 0x1p52));
}

SUPPLIED uint16_t __gnu_f2h_ieee(float x) { return half_bits(x); }
SUPPLIED float __extendhfsf2(passed_half x) { return __gnu_h2f_ieee((uint16_t)(half){x}.bits); }
SUPPLIED double __extendhfdf2(passed_half x) { return __extendhfsf2(x); }
SUPPLIED passed_half __truncdfhf2(double x) { return (half){.bits = half_bits(x)}.passed; }
SUPPLIED passed_half __truncsfhf2(float x) { return __truncdfhf2(x); }
#endif
