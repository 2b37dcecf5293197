// Read before each source. With every symbol hidden, code reaches another source's
// functions and constants by their distance, and needs no table of addresses.
#pragma GCC visibility push(hidden)

#define SIMDOP_STANDS_ALONE_

#ifdef __x86_64__
// Of two zeros, x86's instructions give the second. Here -0 is less than +0, as on arm64.
#define SIMDOP_LESSER_(type, sign, x, y) \
	__extension__({ \
		const type simdop_x_ = sign(type)(x), simdop_y_ = sign(type)(y); \
		const int simdop_wins_tie_ = simdop_x_ == simdop_y_ && __builtin_signbit(simdop_x_); \
		sign(simdop_x_ < simdop_y_ || simdop_y_ != simdop_y_ || simdop_wins_tie_ ? simdop_x_ : simdop_y_); \
	})
#define __builtin_fmin(x, y) SIMDOP_LESSER_(double, +, x, y)
#define __builtin_fminf(x, y) SIMDOP_LESSER_(float, +, x, y)
#define __builtin_fmax(x, y) SIMDOP_LESSER_(double, -, x, y)
#define __builtin_fmaxf(x, y) SIMDOP_LESSER_(float, -, x, y)
#endif
