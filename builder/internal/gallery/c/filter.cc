#include <simdop/highway.h>

HWY_BEFORE_NAMESPACE();

// keep_above copies the elements of x that are above limit to the start of out, in order, and
// returns their number. All of out[:n] may be overwritten. out may be x.
SIMDOP_EXPORT SIMDOP_NOESCAPE
size_t keep_above(size_t n, const int64_t x[SIMDOP_LEN(n)], int64_t limit, int64_t out[SIMDOP_MIN_LEN(n)]) {
	constexpr hn::ScalableTag<int64_t> d;
	constexpr size_t lanes = hn::MaxLanes(d);
	const auto limits = hn::Set(d, limit);
	size_t i = 0, kept = 0;
	HWY_UNROLL(4)
	for (; i < n - n % lanes; i += lanes) {
		const auto values = hn::LoadU(d, x + i);
		const auto above = hn::Gt(values, limits);
		// CompressStore would do, but on AVX-512 it is an instruction that Zen 4 runs in microcode.
		// A whole vector fits, since kept is at most i.
		hn::StoreU(hn::Compress(values, above), d, out + kept);
		kept += hn::CountTrue(d, above);
	}
	for (; i < n; i++) {
		const int64_t value = x[i];
		out[kept] = value;
		kept += value > limit;
	}
	return kept;
}
HWY_AFTER_NAMESPACE();
