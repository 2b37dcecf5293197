// Checks <simdop/vec_int.h> and <simdop/vec_mask.h> lane by lane against plain C, and against guard pages.
#include <math.h>
#include <simdop/vec_mask.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int int_failures;

static __attribute__((noinline)) void int_expect(const char *what, int64_t got, int64_t want) {
	if (got != want && int_failures++ < 20)
		printf("%s is %lld, want %lld\n", what, (long long)got, (long long)want);
}
#define INT_EXPECT(got, want) int_expect(#got, (int64_t)(got), (int64_t)(want))

// Unrolled, these loops would take several times as long to compile.
#define EACH_LANE(i, lanes) _Pragma("GCC unroll 1") for (int i = 0; i < (lanes); i++)

#define CHECK_LANES(type, store, lanes, vector, scalar) \
	store(out, vector); \
	EACH_LANE(i, lanes) { \
		__attribute__((unused)) const int64_t a = as[i], b = bs[i]; \
		int_expect(#vector, out[i], (type)(scalar)); \
	}
#define CHECK_BYTES(vector, scalar) CHECK_LANES(uint8_t, vu8_store, VU8_LANES, vector, scalar)
#define CHECK_INTS(vector, scalar) CHECK_LANES(int32_t, vi32_store, VI32_LANES, vector, scalar)

#define CHECK_SHARED(CHECK, T) \
	CHECK(T##_set(-100), -100) \
	CHECK(T##_add(x, y), a + b) \
	CHECK(T##_sub(x, y), a - b) \
	CHECK(T##_mul(x, y), a * b) \
	CHECK(T##_and(x, y), a & b) \
	CHECK(T##_or(x, y), a | b) \
	CHECK(T##_xor(x, y), a ^ b) \
	CHECK(T##_not(x), ~a) \
	CHECK(T##_min(x, y), a < b ? a : b) \
	CHECK(T##_max(x, y), a > b ? a : b) \
	CHECK(T##_popcount(x), __builtin_popcount((uint32_t)a)) \
	CHECK(T##_select(T##_eq(x, y), x, ~x), a == b ? a : ~a) \
	CHECK(T##_select(T##_lt(x, y), x, ~x), a < b ? a : ~a) \
	CHECK(T##_select(T##_le(x, y), x, ~x), a <= b ? a : ~a) \
	CHECK(T##_select(T##_gt(x, y), x, ~x), a > b ? a : ~a) \
	CHECK(T##_select(T##_ge(x, y), x, ~x), a >= b ? a : ~a) \
	CHECK(T##_select(T##_first((size_t)n), x, ~x), (size_t)i < (size_t)n ? a : ~a) \
	int64_t sum = 0, least = as[0], most = as[0]; \
	EACH_LANE(i, (int)(sizeof as / sizeof *as)) { \
		sum += as[i]; \
		least = as[i] < least ? as[i] : least; \
		most = as[i] > most ? as[i] : most; \
	} \
	INT_EXPECT(T##_reduce_sum(x), (int32_t)sum); \
	INT_EXPECT(T##_reduce_min(x), least); \
	INT_EXPECT(T##_reduce_max(x), most);

// Lane i has first + i * stride and second + i * stride.
static __attribute__((noinline)) void check_bytes(int first, int second, int stride) {
	static const uint8_t table[16] = {200, 3, 141, 59, 26, 53, 58, 97, 93, 238, 46, 255, 0, 33, 83, 128};
	uint8_t as[VU8_LANES], bs[VU8_LANES], out[VU8_LANES];
	EACH_LANE(i, VU8_LANES) {
		as[i] = (uint8_t)(first + i * stride);
		bs[i] = (uint8_t)(second + i * stride);
	}
	const vu8 x = vu8_load((const char *)as), y = vu8_load((const int8_t *)bs);
	const int n = second - first;
	CHECK_SHARED(CHECK_BYTES, vu8)
	CHECK_BYTES(vu8_add_sat(x, y), a + b > 255 ? 255 : a + b)
	CHECK_BYTES(vu8_sub_sat(x, y), a < b ? 0 : a - b)
	CHECK_BYTES(vu8_shl(x, n), a << (n & 7))
	CHECK_BYTES(vu8_shr(x, n), a >> (n & 7))
	CHECK_BYTES(vu8_lookup(table, x), table[a % 16])
}

// With a stride of 0, all four products of a lane are at their extreme together.
static __attribute__((noinline)) void check_widening(int first, int second, int stride) {
	uint8_t as[VU8_LANES], bs[VU8_LANES];
	int32_t dots[VI32_LANES], sums[VI32_LANES];
	EACH_LANE(i, VU8_LANES) {
		as[i] = (uint8_t)(first + i * stride);
		bs[i] = (uint8_t)(second + i * stride);
	}
	const int32_t start = INT32_MAX - 300; // so that sums wrap
	vi32_store(dots, vi32_dot_i8(vi32_set(start), vu8_load(as), vu8_load(bs)));
	vi32_store(sums, vi32_sum_u8(vi32_set(start), vu8_load(as)));
	EACH_LANE(i, VI32_LANES) {
		int64_t dot = start, sum = start;
		for (int j = 4 * i; j < 4 * i + 4; j++) {
			dot += (int8_t)as[j] * (int8_t)bs[j];
			sum += as[j];
		}
		INT_EXPECT(dots[i], (int32_t)dot);
		INT_EXPECT(sums[i], (int32_t)sum);
	}
}

static int32_t float_to_bits(float x) { return (union { float from; int32_t to; }){x}.to; }
static float float_of_bits(int64_t x) { return (union { int32_t from; float to; }){(int32_t)x}.to; }
static int64_t saturated(double x) { return isnan(x) ? 0 : x > INT32_MAX ? INT32_MAX : x < INT32_MIN ? INT32_MIN : (int64_t)x; }

// As floats, the second row is 2^31 and its neighbour, -2^31 and its neighbour, infinities, NaN, 1.5 and -2.75.
static const uint32_t int_samples[] = {
	0, 1, 2, 0xffffffff, 0x7fffffff, 0x80000000, 0x80000001, 0xffff, 0x10000, 0x1000001, 0x1000003, 0x12345678, 0xdeadbeef,
	0x4f000000, 0x4effffff, 0xcf000000, 0xcf000001, 0x7f800000, 0xff800000, 0x7fc00000, 0x3fc00000, 0xc0300000};
enum { INT_SAMPLES = sizeof int_samples / sizeof *int_samples };

static __attribute__((noinline)) void check_ints(int first, int second, int n) {
	int32_t as[VI32_LANES], bs[VI32_LANES], out[VI32_LANES];
	EACH_LANE(i, VI32_LANES) {
		as[i] = (int32_t)int_samples[(first + i) % INT_SAMPLES];
		bs[i] = (int32_t)int_samples[(second + i) % INT_SAMPLES];
	}
	const vi32 x = vi32_load(as), y = vi32_load(bs);
	CHECK_SHARED(CHECK_INTS, vi32)
	CHECK_INTS(vi32_neg(x), -a)
	CHECK_INTS(vi32_abs(x), a < 0 ? -a : a)
	CHECK_INTS(vi32_shl(x, n), (uint32_t)a << (n & 31))
	CHECK_INTS(vi32_shr(x, n), a >> (n & 31))
	CHECK_INTS(vi32_shr_logical(x, n), (uint32_t)a >> (n & 31))
	CHECK_INTS(vi32_from_f32(vf32_from_bits(x)), saturated(float_of_bits(a)))
	CHECK_INTS(vi32_from_bits(vf32_from_i32(x)), float_to_bits((float)a))
	CHECK_INTS(vi32_from_f32(vf32_set(3e9f)), INT32_MAX) // which the compiler works out itself
	CHECK_INTS(vi32_from_f32(vf32_set(NAN)), 0)
}

// One mask is true from lane low on, and the other below lane high.
#define CHECK_MASKS(T, type, lanes) \
	EACH_LANE(pair, (lanes + 1) * (lanes + 1)) { \
		const int low = pair / (lanes + 1), high = pair % (lanes + 1), both = high > low ? high - low : 0; \
		type index[lanes]; \
		EACH_LANE(i, lanes) index[i] = (type)i; \
		const T##_mask from = T##_ge(T##_load(index), T##_set((type)low)), below = T##_lt(T##_load(index), T##_set((type)high)); \
		INT_EXPECT(T##_mask_any(T##_mask_and(from, below)), both > 0); \
		INT_EXPECT(T##_mask_count(T##_mask_and(from, below)), both); \
		INT_EXPECT(T##_mask_first(T##_mask_and(from, below)), both ? low : lanes); \
		INT_EXPECT(T##_mask_count(T##_mask_or(from, below)), lanes - low + high - both); \
		INT_EXPECT(T##_mask_first(T##_mask_not(below)), high); \
		INT_EXPECT(T##_mask_count(T##_mask_not(from)), low); \
		INT_EXPECT(T##_mask_bits(T##_mask_and(from, below)), both ? UINT64_MAX >> (64 - both) << low : 0); \
	}

// p has n elements, and lies against a guard page. The loop adds 1 to each.
#define CHECK_PARTIAL(name, T, type, FOR, LANES) \
	static __attribute__((noinline)) void name(type *p, int n) { \
		type out[LANES], kept[LANES]; \
		EACH_LANE(i, n) p[i] = (type)(i + 1); \
		T##_store(out, T##_load_n(p, (size_t)n)); \
		EACH_LANE(i, LANES) INT_EXPECT(out[i], i < n ? i + 1 : 0); \
		T##_store(kept, T##_set(7)); \
		T##_store_n(kept, (size_t)n, T##_set(9)); \
		EACH_LANE(i, LANES) INT_EXPECT(kept[i], i < n ? 9 : 7); \
		FOR(i, lanes, (size_t)n) T##_store_n(p + i, lanes, T##_add(T##_load_n(p + i, lanes), T##_set(1))); \
		EACH_LANE(i, n) INT_EXPECT(p[i], i + 2); \
		int rounds = 0; \
		FOR(i, lanes, (size_t)n) if (++rounds) break; \
		INT_EXPECT(rounds, n > 0); \
	}
CHECK_PARTIAL(check_partial_bytes, vu8, uint8_t, VU8_FOR, VU8_LANES)
CHECK_PARTIAL(check_partial_ints, vi32, int32_t, VI32_FOR, VI32_LANES)

int main(void) {
	for (int first = 0; first < 256; first++)
		for (int second = 0; second < 256; second++) {
			if (first % VU8_LANES == 0) // the other lanes make up every pair
				check_bytes(first, second, 1);
			check_widening(first, second, 0);
		}
	for (int i = 0; i < 256; i++) {
		check_bytes(i, 7 * i, 37);
		check_widening(i, 7 * i, 37);
	}
	for (int i = 0; i < INT_SAMPLES * INT_SAMPLES; i++)
		check_ints(i / INT_SAMPLES, i % INT_SAMPLES, i % 71 - 3);
	CHECK_MASKS(vf32, float, VF32_LANES)
	CHECK_MASKS(vf64, double, VF64_LANES)
	CHECK_MASKS(vi32, int32_t, VI32_LANES)
	CHECK_MASKS(vu8, uint8_t, VU8_LANES)

	const size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_READ | PROT_WRITE) != 0)
		return 1;
	for (int n = 0; n <= 3 * VU8_LANES; n++) {
		check_partial_bytes(pages + page, n);
		check_partial_bytes(pages + 2 * page - n, n);
		check_partial_ints((int32_t *)(pages + page), n);
		check_partial_ints((int32_t *)(pages + 2 * page) - n, n);
	}
	if (int_failures == 0)
		puts("ok");
	return int_failures != 0;
}
