// The method of three lookups is from Keiser and Lemire, "Validating UTF-8 in less than one
// instruction per byte". The rules are those of the Unicode Standard's table 3-7.
#include <simdop/highway.h>

HWY_BEFORE_NAMESPACE();
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
constexpr Bytes d;
constexpr size_t lanes = hn::MaxLanes(d);
constexpr size_t history = 3; // a byte is judged by this many before it

// What can be wrong with two bytes in a row. Each has a bit, and is told by three nibbles:
// both of the first byte's, and the high one of the second.
enum : uint8_t {
	cut_short = 1 << 0,  // C0..FF, then anything but 80..BF
	stray = 1 << 1,      // 00..7F, then 80..BF
	overlong2 = 1 << 2,  // C0..C1, then 80..BF
	overlong3 = 1 << 3,  // E0, then 80..9F
	surrogate = 1 << 4,  // ED, then A0..BF
	bad_f_8 = 1 << 5,    // F0 (overlong) or F5..FF (too large), then 80..8F
	too_large = 1 << 6,  // F4..FF, then 90..BF
	two_tails = 1 << 7,  // 80..BF twice, which is right only in a sequence of three or four
};

// pair_faults has, for each pair of bytes, the faults that all three nibbles agree on.
HWY_INLINE hn::Vec<Bytes> pair_faults(hn::Vec<Bytes> first, hn::Vec<Bytes> second) {
	const auto by_first_high = hn::Dup128VecFromValues(d,
		stray, stray, stray, stray, stray, stray, stray, stray, // 0 to 7
		two_tails, two_tails, two_tails, two_tails,             // 8 to B
		cut_short | overlong2,                                  // C
		cut_short,                                              // D
		cut_short | overlong3 | surrogate,                      // E
		cut_short | bad_f_8 | too_large);                       // F

	constexpr uint8_t any = cut_short | stray | two_tails, from_5 = any | bad_f_8 | too_large;
	const auto by_first_low = hn::Dup128VecFromValues(d,
		any | overlong2 | overlong3 | bad_f_8,                          // 0
		any | overlong2,                                                // 1
		any, any,                                                       // 2 and 3
		any | too_large,                                                // 4
		from_5, from_5, from_5, from_5, from_5, from_5, from_5, from_5, // 5 to C
		from_5 | surrogate,                                             // D
		from_5, from_5);                                                // E and F

	constexpr uint8_t tail = stray | overlong2 | two_tails;
	const auto by_second_high = hn::Dup128VecFromValues(d,
		cut_short, cut_short, cut_short, cut_short,                 // 0 to 3
		cut_short, cut_short, cut_short, cut_short,                 // 4 to 7
		tail | overlong3 | bad_f_8,                                 // 8
		tail | overlong3 | too_large,                               // 9
		tail | surrogate | too_large, tail | surrogate | too_large, // A and B
		cut_short, cut_short, cut_short, cut_short);                // C to F

	const auto of_first = hn::And(hn::TableLookupBytes(by_first_high, hn::ShiftRight<4>(first)),
		hn::TableLookupBytes(by_first_low, hn::And(first, hn::Set(d, 15))));
	return hn::And(of_first, hn::TableLookupBytes(by_second_high, hn::ShiftRight<4>(second)));
}

// faults is not zero where a byte of the vector at p cannot follow the three before it, which it reads too.
HWY_INLINE hn::Vec<Bytes> faults(const uint8_t *p) {
	// Two bytes after E0..FF and three after F0..FF, two_tails is required. These differences have its bit just there.
	const auto is_third = hn::SaturatedSub(hn::LoadU(d, p - 2), hn::Set(d, 0xE0 - two_tails));
	const auto is_fourth = hn::SaturatedSub(hn::LoadU(d, p - 3), hn::Set(d, 0xF0 - two_tails));
	const auto required = hn::And(hn::Or(is_third, is_fourth), hn::Set(d, two_tails));
	return hn::Xor(pair_faults(hn::LoadU(d, p - 1), hn::LoadU(d, p)), required);
}

// edge_faults is faults for a vector that reaches past an end of the text. It sees zeros there.
HWY_INLINE hn::Vec<Bytes> edge_faults(const uint8_t *text, size_t n, size_t at) {
	uint8_t padded[history + lanes] = {};
	for (size_t back = 1; back <= history && back <= at; back++)
		padded[history - back] = text[at - back];
	hn::StoreU(hn::LoadN(d, text + at, n - at), d, padded + history);
	return faults(padded + history);
}

HWY_INLINE bool is_zero(hn::Vec<Bytes> v) { return hn::AllTrue(d, hn::Eq(v, hn::Zero(d))); }

// is_ascii reports whether the size bytes at p, and the three before them, are all ASCII.
HWY_INLINE bool is_ascii(const uint8_t *p, size_t size) {
	constexpr hn::RebindToSigned<Bytes> di;
	auto all = hn::LoadU(d, p - history);
	for (size_t k = 0; k < size; k += lanes)
		all = hn::Or(all, hn::LoadU(d, p + k));
	return hn::AllFalse(di, hn::IsNegative(hn::BitCast(di, all)));
}

} // namespace

// valid_utf8 reports whether s is well-formed UTF-8, as RFC 3629 defines it.
SIMDOP_EXPORT SIMDOP_NOESCAPE bool valid_utf8(size_t n, SIMDOP_STRING s[SIMDOP_LEN(n)]) {
	constexpr size_t step = 4 * lanes; // several vectors share one test for ASCII, and one for faults
	const uint8_t *text = reinterpret_cast<const uint8_t *>(s);
	auto found = edge_faults(text, n, 0);
	size_t at = lanes;
	for (; at + step <= n; at += step) {
		if (is_ascii(text + at, step))
			continue;
		for (size_t k = 0; k < step; k += lanes)
			found = hn::Or(found, faults(text + at + k));
		if (!is_zero(found))
			return false;
	}
	for (; at + lanes <= n; at += lanes)
		found = hn::Or(found, faults(text + at));
	// The last vector may have no text at all: its first zero shows a sequence that the end cuts short.
	if (at <= n)
		found = hn::Or(found, edge_faults(text, n, at));
	return is_zero(found);
}
HWY_AFTER_NAMESPACE();
