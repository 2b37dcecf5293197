#include <simdop/highway.h>

// A decoded is the outcome of base64_decode.
typedef struct {
	size_t written;
	int64_t corrupt_at;
} decoded;

HWY_BEFORE_NAMESPACE();
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
constexpr Bytes d;
constexpr hn::RebindToSigned<Bytes> di;
constexpr hn::Repartition<int16_t, Bytes> d16;
constexpr hn::Repartition<int32_t, Bytes> d32;
constexpr size_t lanes = hn::MaxLanes(d);

constexpr uint8_t foreign = 0x80; // the value of a character that is not in the alphabet
constexpr int64_t sound = -1;     // the corrupt_at of good input

// Values is filled in by the compiler, so it is a constant like any other.
struct Values {
	uint8_t of[256] = {};
	constexpr Values() {
		for (uint8_t &value : of)
			value = foreign;
		constexpr uint8_t alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
		for (uint8_t value = 0; value < 64; value++)
			of[alphabet[value]] = value;
	}
};
constexpr Values values;

struct Sextets {
	hn::Vec<Bytes> values;
	hn::Mask<Bytes> is_foreign;
};

// sextets maps characters to their values of six bits.
HWY_INLINE Sextets sextets(hn::Vec<Bytes> text) {
	if constexpr (HWY_TARGET == HWY_AVX3_DL) { // where one instruction looks up in all of ASCII
		const auto ascii = hn::IndicesFromVec(d, hn::And(text, hn::Set(d, 127)));
		const auto found = hn::TwoTablesLookupLanes(d, hn::LoadU(d, values.of), hn::LoadU(d, values.of + lanes), ascii);
		return {found, hn::RebindMask(d, hn::IsNegative(hn::BitCast(di, hn::Or(found, text))))};
	}
	// Think of ASCII as rows of 16. Each kind of row has a bit, and each column lists the kinds
	// of row in which it belongs to the alphabet.
	constexpr uint8_t signs = 1, digits = 2, a_to_o = 4, p_to_z = 8, letters = a_to_o | p_to_z;
	constexpr uint8_t most = digits | letters;
	const auto kinds = hn::Dup128VecFromValues(d, 0, 0, signs, digits, a_to_o, p_to_z, a_to_o, p_to_z, 0, 0, 0, 0, 0, 0, 0, 0);
	const auto columns = hn::Dup128VecFromValues(d, digits | p_to_z, most, most, most, most, most, most, most, most, most,
		letters, signs | a_to_o, a_to_o, a_to_o, a_to_o, signs | a_to_o);
	const auto row = hn::ShiftRight<4>(text);
	const auto column = hn::And(text, hn::Set(d, 15));
	const auto belongs = hn::And(hn::TableLookupBytes(kinds, row), hn::TableLookupBytes(columns, column));

	// The row tells what to add to a character. Only / differs from its row, so it moves up to the unused row 1.
	const auto offsets = hn::Dup128VecFromValues(di, 0, 63 - '/', 62 - '+', 52 - '0', -'A', -'A', 26 - 'a', 26 - 'a', 0, 0, 0, 0, 0, 0, 0, 0);
	const auto is_slash = hn::VecFromMask(d, hn::Eq(text, hn::Set(d, '/'))); // -1 or 0
	return {hn::Add(text, hn::TableLookupBytes(offsets, hn::Add(row, is_slash))), hn::Eq(belongs, hn::Zero(d))};
}

// pack joins values of six bits into the first three quarters of a vector.
HWY_INLINE hn::Vec<Bytes> pack(hn::Vec<Bytes> sixes) {
	// Each step multiplies the first of two neighbours, to make room for the second, and adds them.
	const auto twelves = hn::SatWidenMulPairwiseAdd(d16, sixes, hn::BitCast(di, hn::Set(d16, 1 << 8 | 1 << 6)));
	const auto groups = hn::WidenMulPairwiseAdd(d32, twelves, hn::BitCast(d16, hn::Set(d32, 1 << 16 | 1 << 12)));

	// Put each group's three bytes in big-endian order, and then close the gaps between blocks of 16.
	const auto order = hn::Dup128VecFromValues(d, 2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 0, 0, 0, 0);
	const auto blocks = hn::BitCast(d32, hn::TableLookupBytes(groups, order));
	static constexpr int32_t gather[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
	const auto in_range = hn::And(hn::LoadU(d32, gather), hn::Set(d32, lanes / 4 - 1)); // as Highway requires of the unused ones too
	return hn::BitCast(d, hn::TableLookupLanes(blocks, hn::IndicesFromVec(d32, in_range)));
}

struct Decoder {
	const uint8_t *src;
	uint8_t *dst;
	size_t n, read = 0, written = 0;

	// plain_groups decodes groups of four characters of the alphabet, for as long as there are any.
	HWY_INLINE void plain_groups() {
		// A store is a whole vector, which dst has room for while two vectors of src are left.
		for (; read + 2 * lanes <= n; read += lanes, written += lanes / 4 * 3) {
			const Sextets next = sextets(hn::LoadU(d, src + read));
			if (!hn::AllFalse(d, next.is_foreign))
				break;
			hn::StoreU(pack(next.values), d, dst + written);
		}
		// LoadN fills up with zeros, which are foreign, so the end of src needs no test of its own.
		intptr_t first_foreign = -1;
		while (first_foreign < 0) {
			const Sextets next = sextets(hn::LoadN(d, src + read, n - read));
			first_foreign = hn::FindFirstTrue(d, next.is_foreign);
			const size_t groups = (first_foreign < 0 ? lanes : size_t(first_foreign)) / 4;
			hn::StoreN(pack(next.values), d, dst + written, 3 * groups);
			read += 4 * groups;
			written += 3 * groups;
		}
	}

	void skip_line_breaks() {
		while (read < n && (src[read] == '\r' || src[read] == '\n'))
			read++;
	}

	// odd_group decodes one group that may have line breaks, padding or a fault, and returns its corrupt_at.
	int64_t odd_group() {
		uint32_t bits = 0;
		size_t count = 0;
		skip_line_breaks();
		while (count < 4 && read < n && values.of[src[read]] != foreign) {
			bits |= uint32_t(values.of[src[read]]) << (18 - 6 * count);
			count++;
			read++;
			skip_line_breaks();
		}
		if (count < 4 && read == n)
			return count == 0 ? sound : int64_t(n - count);
		if (count < 2)
			return int64_t(read);

		// Padding fills the group. If its second = is amiss, encoding/base64 blames the byte before.
		for (size_t place = count; place < 4; place++) {
			if (read == n)
				return int64_t(n);
			if (src[read] != '=')
				return int64_t(place == count ? read : read - 1);
			read++;
			skip_line_breaks();
		}
		for (size_t k = 0; k < count - 1; k++)
			dst[written++] = uint8_t(bits >> (16 - 8 * k));
		const bool text_follows_padding = count < 4 && read < n;
		return text_follows_padding ? int64_t(read) : sound;
	}
};

} // namespace

// base64_decode decodes the base64 of RFC 4648 as encoding/base64's StdEncoding does: padding is
// required and ends the text, the spare bits before it are ignored, and CR and LF are skipped anywhere.
//
// Written is the number of bytes decoded. CorruptAt is -1, or for bad input the offset that a
// CorruptInputError has. All of dst[:n/4*3] may be overwritten, and must not overlap src.
SIMDOP_EXPORT SIMDOP_NOESCAPE
decoded base64_decode(size_t n, uint8_t dst[SIMDOP_MIN_LEN(n / 4 * 3)], const uint8_t src[SIMDOP_LEN(n)]) {
	Decoder decoder{src, dst, n};
	int64_t corrupt_at = sound;
	while (decoder.read < n && corrupt_at == sound) {
		decoder.plain_groups();
		corrupt_at = decoder.odd_group();
	}
	return {decoder.written, corrupt_at};
}
HWY_AFTER_NAMESPACE();
