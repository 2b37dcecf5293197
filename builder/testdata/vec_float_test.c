// Tests vec_f64.h, vec_half.h and vec_math.h against scalar definitions, and prints "ok".
// Compiled with -DEVERY_FLOAT=1, it tries every float32 and prints the largest errors first.
#include <math.h>
#include <simdop/vec_f64.h>
#include <simdop/vec_half.h>
#include <simdop/vec_math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef EVERY_FLOAT
#define EVERY_FLOAT 0
#endif

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(condition, input) \
	do { \
		if (!(condition)) { \
			printf("line %d: %s is false for %a\n", __LINE__, #condition, (double)(input)); \
			exit(1); \
		} \
	} while (0)

enum { BLOCK = 256 }; // a multiple of every number of lanes

static uint32_t bits_of(float x) { return (union { float x; uint32_t bits; }){x}.bits; }
static float float_of(uint32_t bits) { return (union { uint32_t bits; float x; }){bits}.x; }
static int same_number(double a, double b) { return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b); }

static uint32_t random_word(void) {
	static uint64_t state = 1;
	state = state * 6364136223846793005u + 1442695040888963407u;
	return (uint32_t)(state >> 32);
}

static double random_double(void) {
	static const double special[] = {0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 0x1p-1074, 0x1p1023, 1 + 0x1p-52, 1 - 0x1p-52};
	const uint32_t pick = random_word() % (2 * LENGTH(special));
	return pick < LENGTH(special) ? special[pick] : (int32_t)random_word() / 12345.0;
}

static void test_f64(void) {
	for (int round = 0; round < 4000; round++) {
		double as[VF64_LANES], bs[VF64_LANES], cs[VF64_LANES], got[VF64_LANES];
		for (int i = 0; i < VF64_LANES; i++) {
			as[i] = round % 4 ? random_double() : random_word() % VF64_LANES ? 0.0 : -0.0;
			bs[i] = random_double();
			cs[i] = round % 3 ? random_double() : -as[i] * bs[i]; // only a fused sum leaves anything
		}
		const vf64 x = vf64_load(as), y = vf64_load(bs), z = vf64_load(cs);
		const size_t n = round % (VF64_LANES + 2);
#define EACH_F64(vector, scalar) \
	vf64_store(got, vector); \
	for (size_t i = 0; i < VF64_LANES; i++) { \
		__attribute__((unused)) const double a = as[i], b = bs[i], c = cs[i]; \
		REQUIRE(same_number(got[i], scalar), a); \
	}
		EACH_F64(vf64_set(bs[0]), bs[0])
		EACH_F64(vf64_add(x, y), a + b)
		EACH_F64(vf64_sub(x, y), a - b)
		EACH_F64(vf64_mul(x, y), a * b)
		EACH_F64(vf64_div(x, y), a / b)
		EACH_F64(vf64_sqrt(x), sqrt(a))
		EACH_F64(vf64_abs(x), fabs(a))
		EACH_F64(vf64_neg(x), -a)
		EACH_F64(vf64_fma(x, y, z), fma(a, b, c))
		EACH_F64(vf64_min(x, y), a < b ? a : b)
		EACH_F64(vf64_max(x, y), a > b ? a : b)
		EACH_F64(vf64_select(vf64_lt(x, y), z, x), a < b ? c : a)
		EACH_F64(vf64_select(vf64_le(x, y), z, x), a <= b ? c : a)
		EACH_F64(vf64_select(vf64_eq(x, y), z, x), a == b ? c : a)
		EACH_F64(vf64_select(vf64_gt(x, y), z, x), a > b ? c : a)
		EACH_F64(vf64_select(vf64_ge(x, y), z, x), a >= b ? c : a)
		EACH_F64(vf64_select(vf64_first(n), x, y), i < n ? a : b)
		EACH_F64(vf64_select(vf64_first(SIZE_MAX), x, y), a)

		double least = as[0], greatest = as[0], sum = 0;
		for (int i = 0; i < VF64_LANES; i++) {
			if (isnan(as[i]) || as[i] < least || (as[i] == least && signbit(as[i])))
				least = as[i];
			if (isnan(as[i]) || as[i] > greatest || (as[i] == greatest && !signbit(as[i])))
				greatest = as[i];
			sum += cs[i] = random_word(); // exact in any order
		}
		REQUIRE(same_number(vf64_reduce_min(x), least), least);
		REQUIRE(same_number(vf64_reduce_max(x), greatest), greatest);
		REQUIRE(same_number(vf64_reduce_min(vf64_neg(x)), -greatest), greatest);
		REQUIRE(same_number(vf64_reduce_max(vf64_neg(x)), -least), least);
		REQUIRE(vf64_reduce_sum(vf64_load(cs)) == sum, sum);
	}
}

// f16_size is the size of a float16 by the standard's formula, which makes 65536 of Inf.
static float f16_size(uint32_t h) {
	const uint32_t exponent = h >> 10 & 31, fraction = h & 1023;
	return exponent ? (float)(1024 + fraction) * (float)(1u << exponent) * 0x1p-25f : (float)fraction * 0x1p-24f;
}

static uint32_t from_f16(uint32_t h) {
	const uint32_t size = h & 0x7fff;
	return (h & 0x8000) << 16 | (size > 0x7c00 ? 0x7fc00000 | size << 13 : bits_of(size == 0x7c00 ? INFINITY : f16_size(size)));
}

// to_f16 searches for the neighbours of x, and takes the nearer.
static uint32_t to_f16(float x) {
	const uint32_t sign = bits_of(x) >> 16 & 0x8000;
	if (isnan(x))
		return sign | 0x7e00 | (bits_of(x) >> 13 & 1023);
	if (fabsf(x) >= 65536)
		return sign | 0x7c00;
	uint32_t below = 0;
	for (uint32_t step = 0x4000; step; step /= 2)
		if (f16_size(below + step) <= fabsf(x))
			below += step;
	const float middle = (f16_size(below) + f16_size(below + 1)) / 2;
	return sign | (below + (fabsf(x) == middle ? below % 2 : fabsf(x) > middle));
}

static uint32_t to_bf16(float x) {
	const uint32_t upper = bits_of(x) >> 16, lower = bits_of(x) & 0xffff;
	return isnan(x) ? upper | 0x40 : upper + (lower == 0x8000 ? upper % 2 : lower > 0x8000);
}

static void check_half_stores(const float x[VF32_LANES]) {
	uint16_t f16[VF32_LANES], bf16[VF32_LANES];
	vf32_store_f16(f16, vf32_load(x));
	vf32_store_bf16(bf16, vf32_load(x));
	for (int i = 0; i < VF32_LANES; i++) {
		REQUIRE(bf16[i] == to_bf16(x[i]), x[i]);
		REQUIRE(f16[i] == to_f16(x[i]), x[i]);
	}
}

// Every 16-bit value is loaded and stored, as are the floats at and around the tie above it.
static void test_half(void) {
	for (uint32_t first = 0; first < 0x10000; first += VF32_LANES) {
		uint16_t h[VF32_LANES];
		float f16[VF32_LANES], bf16[VF32_LANES];
		for (int i = 0; i < VF32_LANES; i++)
			h[i] = (uint16_t)(first + i);
		vf32_store(f16, vf32_load_f16(h));
		vf32_store(bf16, vf32_load_bf16(h));
		for (int i = 0; i < VF32_LANES; i++) {
			REQUIRE(bits_of(f16[i]) == from_f16(h[i]), h[i]);
			REQUIRE(bits_of(bf16[i]) == (uint32_t)h[i] << 16, h[i]);
		}
		check_half_stores(f16);
		check_half_stores(bf16);
		for (int offset = -1; offset <= 1; offset++) {
			for (int i = 0; i < VF32_LANES; i++) {
				f16[i] = float_of(bits_of(copysignf((f16_size(h[i]) + f16_size(h[i] + 1)) / 2, f16[i])) + offset);
				bf16[i] = float_of(((uint32_t)h[i] << 16) + 0x8000 + offset);
			}
			check_half_stores(f16);
			check_half_stores(bf16);
		}
	}
}

// Each array ends where an inaccessible page begins.
static void test_partial_floats(void) {
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *const start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(start != MAP_FAILED && mprotect(start + page, page, PROT_NONE) == 0, page);

// DOUBLE_EACH doubles 1, 2, 3 and so on in place. A 0 stands before them.
#define DOUBLE_EACH(type, encode, FOR, v, lane_type, width, load_n, store_n) \
	for (size_t n = 0; n <= 3 * width; n++) { \
		type *const p = (type *)(start + page) - n; \
		for (int i = -1; i < (int)n; i++) \
			p[i] = encode(i + 1); \
		store_n(p + n, 0, v##_set(1)); \
		REQUIRE(v##_reduce_sum(load_n(p + n, 0)) == 0, n); \
		FOR(i, lanes, n) { \
			lane_type got[width]; \
			v##_store(got, load_n(p + i, n - i)); \
			for (size_t j = 0; j < width; j++) \
				REQUIRE(same_number(got[j], j < lanes ? i + j + 1 : 0), n); \
			store_n(p + i, n - i, v##_mul(v##_load(got), v##_set(2))); \
		} \
		for (int i = -1; i < (int)n; i++) \
			REQUIRE(p[i] == encode(2 * (i + 1)), n); \
	}
	DOUBLE_EACH(double, (double), VF64_FOR, vf64, double, VF64_LANES, vf64_load_n, vf64_store_n)
	DOUBLE_EACH(uint16_t, to_f16, VF32_FOR, vf32, float, VF32_LANES, vf32_load_f16_n, vf32_store_f16_n)
	DOUBLE_EACH(uint16_t, to_bf16, VF32_FOR, vf32, float, VF32_LANES, vf32_load_bf16_n, vf32_store_bf16_n)
}

static struct {
	const char *name;
	double (*exact)(double);
	double worst; // in ulp
	float worst_at;
} functions[] = {{"exp", exp, 0, 0}, {"log", log, 0, 0}, {"tanh", tanh, 0, 0}};

static uint64_t digest;

// ulps is the error of got, in steps between the floats around want.
static double ulps(float got, double want) {
	if (!isfinite((float)want) || !isfinite(got))
		return same_number(got, (float)want) ? 0 : INFINITY;
	uint32_t field = bits_of((float)want) & 0x7f800000;
	if (fabs(want) < float_of(field))
		field -= 1 << 23; // it was rounded up to a power of two
	return fabs(got - want) / (field ? float_of(field) * 0x1p-23 : 0x1p-149);
}

static void check_math(const float x[BLOCK]) {
	float got[7][BLOCK];
	for (int i = 0; i < BLOCK; i += VF32_LANES) {
		const vf32 a = vf32_load(x + i);
		const vf32 results[] = {vf32_exp(a), vf32_log(a), vf32_tanh(a), vf32_floor(a), vf32_ceil(a), vf32_trunc(a), vf32_rint(a)};
		for (size_t f = 0; f < LENGTH(results); f++)
			vf32_store(got[f] + i, results[f]);
	}
	for (int i = 0; i < BLOCK; i++) {
		for (size_t f = 0; f < LENGTH(functions); f++) {
			const double want = functions[f].exact(x[i]), error = ulps(got[f][i], want);
			if (x[i] == 0 || !isfinite(x[i]) || want == 0)
				REQUIRE(same_number(got[f][i], want), x[i]);
			if (error > functions[f].worst)
				functions[f].worst = error, functions[f].worst_at = x[i];
			digest = (digest ^ digest >> 32 ^ (isnan(got[f][i]) ? 1 : bits_of(got[f][i]))) * 0x100000001b3;
		}
		REQUIRE(same_number(got[3][i], floor(x[i])), x[i]);
		REQUIRE(same_number(got[4][i], ceil(x[i])), x[i]);
		REQUIRE(same_number(got[5][i], trunc(x[i])), x[i]);
		REQUIRE(same_number(got[6][i], rint(x[i])), x[i]);
	}
}

static void test_math_sample(void) {
	// Where results overflow, turn subnormal and vanish, where a formula changes, and ties.
	static const float edges[] = {0, INFINITY, 0x1p-126f, 88.72284f, 87.33655f, 103.97208f, 89, 104, 1, 0.70710678f,
	                              1.41421356f, 0.625f, 9.0109f, 0.5f, 1.5f, 2.5f, 0x1p22f, 0x1p23f, 0x1p31f};
	float x[BLOCK];
	for (size_t e = 0; e < LENGTH(edges); e++) {
		for (uint32_t i = 0; i < BLOCK; i++)
			x[i] = float_of((bits_of(edges[e]) + i / 2 - BLOCK / 4) ^ i << 31);
		check_math(x);
	}
	for (int round = 0; round < 300; round++) {
		for (int i = 0; i < BLOCK; i++)
			x[i] = round % 3 == 0 ? float_of(random_word()) : (float)(int32_t)random_word() * (round % 3 == 1 ? 0x1p-24f : 0x1p-30f);
		check_math(x);
	}
}

static void test_every_float(void) {
	for (uint64_t first = 0; first < 1ull << 32; first += BLOCK) {
		float x[BLOCK];
		for (int i = 0; i < BLOCK; i++)
			x[i] = float_of((uint32_t)first + i);
		check_math(x);
	}
}

int main(void) {
	test_math_sample(); // first, so that the seeded inputs do not depend on the number of lanes
	if (digest != 0xfe9d93bf5c87cc34) {
		printf("exp, log and tanh have the digest %#llx, unlike on other targets\n", (unsigned long long)digest);
		return 1;
	}
	if (EVERY_FLOAT)
		test_every_float();
	for (size_t f = 0; f < LENGTH(functions); f++) {
		if (EVERY_FLOAT || functions[f].worst > 2)
			printf("%s is off by %.3f ulp at %a\n", functions[f].name, functions[f].worst, functions[f].worst_at);
		REQUIRE(functions[f].worst <= 2, functions[f].worst_at);
	}
	test_f64();
	test_partial_floats();
	test_half();
	puts("ok");
	return 0;
}
