// Checks <simdop/vec.h> lane by lane against plain C, and against a guard page.
#include <math.h>
#include <simdop/vec.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int failures;

static void expect(const char *what, float got, float want) {
	if (memcmp(&got, &want, sizeof got) != 0 && !(isnan(got) && isnan(want))) {
		printf("%s is %a, want %a\n", what, got, want);
		failures++;
	}
}

static const float samples[] = {0.0f, -0.0f, 1, -1, 0.1f, 3.3f, -7e20f, 1e-40f, 1 + 0x1p-23f, INFINITY, -INFINITY, NAN, 2};
enum { SAMPLES = sizeof samples / sizeof *samples };

#define LANEWISE(vector, scalar) \
	vf32_store(out, vector); \
	for (int i = 0; i < VF32_LANES; i++) { \
		const float a = as[i], b = bs[i]; \
		(void)b; \
		expect(#vector, out[i], scalar); \
	}

static void lanewise(int first, int second) {
	float as[VF32_LANES], bs[VF32_LANES], out[VF32_LANES];
	for (int i = 0; i < VF32_LANES; i++) {
		as[i] = samples[(first + i) % SAMPLES];
		bs[i] = samples[(second + i) % SAMPLES];
	}
	const vf32 x = vf32_load(as), y = vf32_load(bs), nine = vf32_set(9);
	LANEWISE(vf32_add(x, y), a + b)
	LANEWISE(vf32_sub(x, y), a - b)
	LANEWISE(vf32_mul(x, y), a * b)
	LANEWISE(vf32_div(x, y), a / b)
	LANEWISE(vf32_sqrt(x), sqrtf(a))
	LANEWISE(vf32_abs(x), fabsf(a))
	LANEWISE(vf32_neg(x), -a)
	LANEWISE(vf32_fma(x, y, vf32_set(-1)), fmaf(a, b, -1))
	LANEWISE(vf32_min(x, y), a < b ? a : b)
	LANEWISE(vf32_max(x, y), a > b ? a : b)
	LANEWISE(vf32_select(vf32_lt(x, y), x, nine), a < b ? a : 9)
	LANEWISE(vf32_select(vf32_le(x, y), x, nine), a <= b ? a : 9)
	LANEWISE(vf32_select(vf32_gt(x, y), x, nine), a > b ? a : 9)
	LANEWISE(vf32_select(vf32_ge(x, y), x, nine), a >= b ? a : 9)
	LANEWISE(vf32_select(vf32_eq(x, y), x, nine), a == b ? a : 9)
}

static void reductions(int lane) {
	float x[VF32_LANES];
	for (int i = 0; i < VF32_LANES; i++)
		x[i] = 1 << (i + lane) % VF32_LANES;
	expect("the sum", vf32_reduce_sum(vf32_load(x)), (1 << VF32_LANES) - 1);
	expect("the least", vf32_reduce_min(vf32_load(x)), 1);
	expect("the most", vf32_reduce_max(vf32_load(x)), 1 << (VF32_LANES - 1));
}

// odd is in one lane, and rest in the others.
static void extremes(int lane, float odd, float rest) {
	float x[VF32_LANES];
	for (int i = 0; i < VF32_LANES; i++)
		x[i] = i == lane ? odd : rest;
	if (VF32_LANES == 1)
		rest = odd;
	const int odd_is_less = odd == rest ? signbit(odd) != 0 : odd < rest;
	const int any_nan = isnan(odd) || isnan(rest);
	expect("the least of two values", vf32_reduce_min(vf32_load(x)), any_nan ? NAN : odd_is_less ? odd : rest);
	expect("the most of two values", vf32_reduce_max(vf32_load(x)), any_nan ? NAN : odd_is_less ? rest : odd);
}

static void fused(float a, float b, float c) {
	float out[VF32_LANES];
	vf32_store(out, vf32_fma(vf32_set(a), vf32_set(b), vf32_set(c)));
	const int before = failures;
	expect("vf32_fma", out[0], fmaf(a, b, c));
	if (failures > before)
		printf("\tof %a, %a and %a\n", a, b, c);
}

// The products are at or next to half a unit in the last place of c, often too near
// for a double to tell. c takes every exponent, from subnormal to about to overflow.
static void fused_near_ties(void) {
	static const float factors[][2] = {
		{1, 1},
		{1 + 0x1p-23f, 1 - 0x1p-23f},        // 1 - 2^-46
		{641 * 0x1p-9f, 6700417 * 0x1p-23f}, // 1 + 2^-32
		{1 + 0x7p-17f, 1 - 0x7p-17f},        // 1 - 49 * 2^-34: the double is next to the tie
	};
	static const float units[] = {0, 1, 2, 0x400000, 0x400001, 0x7fffff, 0x800000, 0x800001, 0xfffffe, 0xffffff};
	for (int exponent = -149; exponent <= 104; exponent++)
		for (size_t f = 0; f < sizeof factors / sizeof *factors; f++)
			for (size_t u = 0; u < sizeof units / sizeof *units; u++)
				for (int signs = 0; signs < 4; signs++) {
					const float a = ldexpf(factors[f][0], exponent / 2), b = ldexpf(factors[f][1], exponent - exponent / 2 - 1);
					const float c = ldexpf(units[u], exponent);
					fused(signs & 1 ? -a : a, b, signs & 2 ? -c : c);
				}
	// Here the product is the tie, and c is too small for the double.
	fused(1 + 0x1p-12f, 1 + 0x1p-12f, 0x1p-100f);
	fused(1 + 0x1p-23f, 1.5f, -0x1p-100f);
}

// The vector that holds element stop is where each loop jumps.
static void jumps(size_t n, size_t stop) {
	const size_t vectors = (n + VF32_LANES - 1) / VF32_LANES, before = stop < n ? stop / VF32_LANES : vectors;
	size_t count = 0;
	VF32_FOR(i, lanes, n) {
		if (i <= stop && stop < i + lanes)
			break;
		count++;
	}
	expect("the vectors before a break", count, before);

	count = 0;
	VF32_FOR(i, lanes, n) {
		if (i <= stop && stop < i + lanes)
			continue;
		count++;
	}
	expect("the vectors around a continue", count, vectors - (stop < n));

	count = 0;
	for (int twice = 0; twice < 2; twice++)
		VF32_FOR(i, rows, n)
			VF32_FOR(j, lanes, n) {
				if (j <= stop && stop < j + lanes)
					break;
				count++;
			}
	expect("the vectors before a nested break", count, 2 * vectors * before);

	count = 0;
	size_t evaluated = 0;
	if (stop < n)
		VF32_FOR(i, lanes, (evaluated++, n)) count++;
	else
		count = 1000;
	expect("the vectors of a loop before an else", count, stop < n ? vectors : 1000);
	expect("the evaluations of a loop's length", evaluated, stop < n);
}

// x has n elements, and the page after them faults.
static void partial(float *x, size_t n) {
	const size_t taken = n < VF32_LANES ? n : VF32_LANES;
	x[-1] = 5;
	for (size_t i = 0; i < n; i++)
		x[i] = 1;
	const vf32 loaded = vf32_load_n(x, n);
	expect("the sum of a partial load", vf32_reduce_sum(loaded), taken);
	expect("the count of the first lanes", vf32_reduce_sum(vf32_select(vf32_first(n), vf32_add(loaded, loaded), vf32_set(-1))),
	       3.0f * taken - VF32_LANES);
	vf32_store_n(x, n, vf32_set(2));
	for (size_t i = 0; i < n; i++)
		expect("an element after a partial store", x[i], i < taken ? 2 : 1);
	size_t next = 0;
	VF32_FOR(i, lanes, n) {
		expect("a vector's index", i, next);
		expect("a vector's length", lanes, n - i < VF32_LANES ? n - i : VF32_LANES);
		next += lanes;
	}
	expect("the elements of a loop", next, n);
	expect("the element before", x[-1], 5);
}

int main(void) {
	for (int i = 0; i < SAMPLES * SAMPLES; i++)
		lanewise(i / SAMPLES, i % SAMPLES);
	for (int lane = 0; lane < VF32_LANES; lane++)
		reductions(lane);
	for (int i = 0; i < VF32_LANES * SAMPLES * SAMPLES; i++)
		extremes(i / SAMPLES / SAMPLES, samples[i / SAMPLES % SAMPLES], samples[i % SAMPLES]);
	for (int i = 0; i < SAMPLES * SAMPLES * SAMPLES; i++)
		fused(samples[i / SAMPLES / SAMPLES], samples[i / SAMPLES % SAMPLES], samples[i % SAMPLES]);
	fused_near_ties();
	for (size_t n = 0; n <= 3 * VF32_LANES; n++)
		for (size_t stop = 0; stop <= n; stop++)
			jumps(n, stop);
	const size_t page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0)
		return 1;
	for (size_t n = 0; n <= 2 * VF32_LANES; n++)
		partial((float *)(pages + page) - n, n);
	if (failures == 0)
		puts("ok");
	return failures != 0;
}
