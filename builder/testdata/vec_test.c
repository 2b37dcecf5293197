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
