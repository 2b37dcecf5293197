#include <simdop/highway.h>

// A separators is the outcome of find_separators.
typedef struct {
	size_t count;
	bool quoted;
} separators;

HWY_BEFORE_NAMESPACE();
namespace {

constexpr size_t block = 64; // bytes, so that a uint64_t has a bit for each
using Bytes = hn::CappedTag<uint8_t, block>;
constexpr Bytes d;

// matches has bit i set if byte i of the block at p is one of the wanted characters.
template <char... wanted> HWY_INLINE uint64_t matches(const uint8_t *p) {
	uint64_t bits = 0;
	HWY_UNROLL(4)
	for (size_t i = 0; i < block; i += hn::Lanes(d)) {
		const auto bytes = hn::LoadU(d, p + i);
		auto found = hn::MaskFalse(d);
		((found = hn::Or(found, hn::Eq(bytes, hn::Set(d, wanted)))), ...);
		uint64_t part = 0;
		hn::StoreMaskBits(d, found, reinterpret_cast<uint8_t *>(&part));
		bits |= part << i;
	}
	return bits;
}

// prefix_xor has bit i set if an odd number of the bits 0 to i are. That is what a
// product with all ones gives, when its sums have no carries.
HWY_INLINE uint64_t prefix_xor(uint64_t bits) {
	constexpr hn::Full128<uint64_t> d64;
	return hn::GetLane(hn::CLMulLower(hn::Set(d64, bits), hn::Set(d64, ~uint64_t{0})));
}

// unquoted_separators has a bit for each separator in the block at p, and updates quoted to the block's end.
HWY_INLINE uint64_t unquoted_separators(const uint8_t *p, bool &quoted) {
	// A quote that is escaped by doubling closes and opens again, so it needs no case of its own.
	const uint64_t inside = prefix_xor(matches<'"'>(p)) ^ (quoted ? ~uint64_t{0} : 0);
	quoted = inside >> (block - 1);
	return matches<',', '\n'>(p) & ~inside;
}

} // namespace

// find_separators writes the offsets of the commas and line feeds in text that are outside quotes,
// which end the fields of RFC 4180. The CR of a CRLF stays with its field. Every quote
// opens or closes, wherever it stands.
//
// Count is the number of offsets, though all of offsets[:n] may be overwritten. quoted tells whether
// text starts inside quotes, and Quoted whether it ends there, so a file can be passed in pieces.
SIMDOP_EXPORT SIMDOP_NOESCAPE
separators find_separators(size_t n, const uint8_t text[SIMDOP_LEN(n)], bool quoted, size_t offsets[SIMDOP_MIN_LEN(n)]) {
	size_t at = 0, count = 0;
	for (; at + block <= n; at += block) {
		uint64_t bits = unquoted_separators(text + at, quoted);
		size_t *next = offsets + count;
		count += hwy::PopCount(bits);
		// A loop that stopped at the last bit would be mispredicted in most blocks. So write eight
		// at a time, and let the next block overwrite the surplus.
		while (bits != 0) {
			HWY_UNROLL(8)
			for (size_t k = 0; k < 8; k++) {
				*next++ = at + (bits == 0 ? 64 : hwy::Num0BitsBelowLS1Bit_Nonzero64(bits));
				bits &= bits - 1;
			}
		}
	}
	for (; at < n; at++) {
		if (text[at] == '"')
			quoted = !quoted;
		else if (!quoted && (text[at] == ',' || text[at] == '\n'))
			offsets[count++] = at;
	}
	return {count, quoted};
}
HWY_AFTER_NAMESPACE();
