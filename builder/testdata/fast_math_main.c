// Holds the two compilations of fast_math.c to the same numbers, and prints "ok". The flags
// promise that there is no NaN and that a zero's sign does not matter, so neither is compared.
#include <math.h>
#include <stdint.h>
#include <stdio.h>

typedef const char *functions(int function, size_t n, const float *a, const float *b, const float *c, float *out);
functions fast, strict;

enum { N = 1 << 13 };
static float a[N], b[N], c[N], got[N], want[N];

static float random_float(int i) {
	static uint64_t state = 1;
	state = state * 6364136223846793005u + 1442695040888963407u;
	const union { uint32_t bits; float any; } x = {(uint32_t)(state >> 32)};
	if (i % 3 == 0 && !isnan(x.any))
		return x.any;
	return (float)(int32_t)x.bits * (i % 3 == 1 ? 0x1p-24f : 0x1p-30f);
}

int main(void) {
	static const float edges[] = {50, 88.5f, 89, 100, 104, 0, 1, 0.5f, 2.5f, 1e-40f, 1e-7f, 65520, 0x1p23f, 0x1p31f, 3e38f, INFINITY};
	for (int i = 0; i < N; i++) {
		a[i] = i < 32 ? edges[i / 2] * (i % 2 ? -1 : 1) : random_float(i);
		b[i] = random_float(i / 3);
		c[i] = random_float(i / 9);
	}
	// This product is halfway between two floats, and only the sum's last bits break the tie.
	a[32] = b[32] = 1 + 0x1p-12f;
	c[32] = 0x1p-100f;

	int failures = 0;
	for (int function = 0; strict(function, N, a, b, c, want); function++) {
		const char *name = fast(function, N, a, b, c, got);
		for (int i = 0; i < N; i++) {
			if (got[i] != want[i] && !isnan(want[i])) {
				printf("%s is %a, want %a; a=%a b=%a c=%a\n", name, got[i], want[i], a[i], b[i], c[i]);
				failures++;
				break;
			}
		}
	}
	if (failures == 0)
		puts("ok");
	return failures != 0;
}
