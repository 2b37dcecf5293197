#include <simdop/highway.h>

HWY_BEFORE_NAMESPACE();
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
constexpr Bytes d;
constexpr hn::Repartition<uint16_t, Bytes> d16;
constexpr hn::Repartition<uint32_t, Bytes> d32;
constexpr size_t lanes = hn::MaxLanes(d);

// spread deals the first three quarters of a vector out, 12 bytes to each block of 16,
// since a byte shuffle stays within its block.
HWY_INLINE hn::Vec<Bytes> spread(hn::Vec<Bytes> bytes) {
	static constexpr uint32_t from[16] = {0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0};
	return hn::BitCast(d, hn::TableLookupLanes(hn::BitCast(d32, bytes), hn::SetTableIndices(d32, from)));
}

// load_spread spreads the whole vector at src.
HWY_INLINE hn::Vec<Bytes> load_spread(const uint8_t *src) {
#if HWY_TARGET == HWY_AVX2 // on Zen 3, a load for each block is faster than moving lanes between them
	constexpr hn::Half<Bytes> block;
	return hn::Combine(d, hn::LoadU(block, src + 12), hn::LoadU(block, src));
#else
	return spread(hn::LoadU(d, src));
#endif
}

// sextets cuts the first 12 bytes of each block into values of six bits, one to a byte.
HWY_INLINE hn::Vec<Bytes> sextets(hn::Vec<Bytes> blocks) {
	// Each group of three bytes becomes two big-endian pairs: aaaaaabb bbbbcccc and bbbbcccc ccdddddd.
	const auto order = hn::Dup128VecFromValues(d, 1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10);
	const auto pairs = hn::BitCast(d16, hn::TableLookupBytes(blocks, order));

	// Multiplying shifts the two pairs by different counts, which few targets can do with a shift.
	const auto per_pair = [](uint16_t first, uint16_t second) HWY_ATTR {
		return hn::Dup128VecFromValues(d16, first, second, first, second, first, second, first, second);
	};
	const auto a_and_c = hn::MulHigh(hn::And(pairs, per_pair(63 << 10, 63 << 6)), per_pair(1 << 6, 1 << 10));
	const auto b_and_d = hn::Mul(hn::And(pairs, per_pair(63 << 4, 63)), per_pair(1 << 4, 1 << 8));
	return hn::BitCast(d, hn::Or(a_and_c, b_and_d));
}

// characters maps values of six bits to the alphabet.
HWY_INLINE hn::Vec<Bytes> characters(hn::Vec<Bytes> values) {
	if constexpr (HWY_TARGET == HWY_AVX3_DL) { // where one instruction looks up in all 64
		static constexpr uint8_t alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
		return hn::TableLookupLanes(hn::LoadU(d, alphabet), hn::IndicesFromVec(d, values));
	}
	// Number the runs of the alphabet, and look up what each adds to a value:
	// 0 is the capitals, 1 the small letters, 2 to 11 the digits, 12 is + and 13 is /.
	constexpr hn::RebindToSigned<Bytes> di;
	const auto past_capitals = hn::VecFromMask(di, hn::Gt(hn::BitCast(di, values), hn::Set(di, 25))); // -1 or 0
	const auto run = hn::Sub(hn::SaturatedSub(values, hn::Set(d, 51)), hn::BitCast(d, past_capitals));
	constexpr int8_t digit = '0' - 52;
	const auto offsets = hn::Dup128VecFromValues(di, 'A', 'a' - 26, digit, digit, digit, digit, digit,
		digit, digit, digit, digit, digit, '+' - 62, '/' - 63, 0, 0);
	return hn::Add(values, hn::TableLookupBytes(offsets, run));
}

} // namespace

// base64_encode writes src to dst in the base64 of RFC 4648, with padding and no line breaks,
// and returns the number of characters. The two must not overlap.
SIMDOP_EXPORT SIMDOP_NOESCAPE
size_t base64_encode(size_t n, uint8_t dst[SIMDOP_MIN_LEN((n + 2) / 3 * 4)], const uint8_t src[SIMDOP_LEN(n)]) {
	constexpr size_t step = lanes / 4 * 3;
	const size_t length = (n + 2) / 3 * 4;
	size_t read = 0, written = 0;
	for (; read + lanes <= n; read += step, written += lanes)
		hn::StoreU(characters(sextets(load_spread(src + read))), d, dst + written);

	// LoadN fills up with zeros, which are the bits that a short last group needs.
	for (; read < n; read += step, written += lanes)
		hn::StoreN(characters(sextets(spread(hn::LoadN(d, src + read, n - read)))), d, dst + written, length - written);
	if (n % 3 != 0)
		dst[length - 1] = '=';
	if (n % 3 == 1)
		dst[length - 2] = '=';
	return length;
}
HWY_AFTER_NAMESPACE();
