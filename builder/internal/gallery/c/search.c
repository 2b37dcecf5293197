#include <simdop/vec_mask.h>

// index_byte returns the index of the first c in s, or -1.
SIMDOP_EXPORT SIMDOP_NOESCAPE int64_t index_byte(size_t n, const uint8_t s[n], uint8_t c) {
	enum { STEP = 4 * VU8_LANES }; // four vectors share one test and one branch
	const vu8 wanted = vu8_set(c);
	size_t start = 0;
	for (; start < n - n % STEP; start += STEP) {
		vu8_mask found = vu8_eq(vu8_load(s + start), wanted);
		for (size_t k = VU8_LANES; k < STEP; k += VU8_LANES)
			found = vu8_mask_or(found, vu8_eq(vu8_load(s + start + k), wanted));
		if (vu8_mask_any(found))
			break;
	}
	for (; start < n; start += VU8_LANES) {
		// The last vector overlaps the one before, which is quicker than a partial load.
		if (n - start < VU8_LANES && n >= VU8_LANES)
			start = n - VU8_LANES;
		const size_t lane = vu8_mask_first(vu8_eq(vu8_load_n(s + start, n - start), wanted));
		if (lane < VU8_LANES && lane < n - start)
			return (int64_t)(start + lane);
	}
	return -1;
}
