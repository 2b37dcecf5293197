// Matrices are stored by rows. Vectors run along a row and sums run down a column, so
// the order of a sum does not depend on a vector's width, and every target gives the same bits.
#include <simdop/vec_math.h>

// A tile of 4 rows by 2 vectors has enough sums to hide the latency of an add, and fits the registers.
enum { HEIGHT = 4, WIDTH = 2 };

// Element (r, k) of a is at r * down + k * across.
VF32_INLINE void tile(size_t height, size_t width, size_t lanes, size_t inner, size_t cols,
                      const float *a, size_t down, size_t across, const float *b, float *c) {
	vf32 sum[HEIGHT * WIDTH];
#pragma GCC unroll 8
	for (size_t s = 0; s < height * width; s++)
		sum[s] = vf32_load_n(c + s / width * cols + s % width * VF32_LANES, lanes);
	for (size_t k = 0; k < inner; k++, a += across, b += cols)
#pragma GCC unroll 8
		for (size_t s = 0; s < height * width; s++)
			sum[s] = vf32_add(sum[s], vf32_mul(vf32_set(a[s / width * down]), vf32_load_n(b + s % width * VF32_LANES, lanes)));
#pragma GCC unroll 8
	for (size_t s = 0; s < height * width; s++)
		vf32_store_n(c + s / width * cols + s % width * VF32_LANES, lanes, sum[s]);
}

// add_product adds a times b to c. If transposed is set, a is stored by columns.
SIMDOP_EXPORT SIMDOP_NOESCAPE
void add_product(size_t rows, size_t inner, size_t cols, _Bool transposed,
                 const float a[rows * inner], const float b[inner * cols], float c[rows * cols]) {
	const size_t down = transposed ? 1 : inner, across = transposed ? rows : 1;
	const size_t tiled_rows = rows - rows % HEIGHT, tiled_cols = cols - cols % (WIDTH * VF32_LANES);
	for (size_t j = 0; j < tiled_cols; j += WIDTH * VF32_LANES)
		for (size_t i = 0; i < tiled_rows; i += HEIGHT)
			tile(HEIGHT, WIDTH, VF32_LANES, inner, cols, a + i * down, down, across, b + j, c + i * cols + j);
	for (size_t i = 0; i < rows; i++)
		for (size_t j = i < tiled_rows ? tiled_cols : 0; j < cols; j += VF32_LANES)
			tile(1, 1, cols - j, inner, cols, a + i * down, down, across, b + j, c + i * cols + j);
}

// The rest take whole vectors of the widest target, since code for a part of one would triple their size.
// With this bound, Go refuses any other length.
#define WHOLE(n) ((n) / 16 * 16)

// add adds x to y. The length must be a multiple of 16.
SIMDOP_EXPORT SIMDOP_NOESCAPE void add(size_t n, const float x[n], float y[WHOLE(n)]) {
	for (size_t i = 0; i < WHOLE(n); i += VF32_LANES)
		vf32_store(y + i, vf32_add(vf32_load(y + i), vf32_load(x + i)));
}

// multiply multiplies each element of y by that of x. The length must be a multiple of 16.
SIMDOP_EXPORT SIMDOP_NOESCAPE void multiply(size_t n, const float x[n], float y[WHOLE(n)]) {
	for (size_t i = 0; i < WHOLE(n); i += VF32_LANES)
		vf32_store(y + i, vf32_mul(vf32_load(y + i), vf32_load(x + i)));
}

// gelu replaces x with x·sigmoid(1.702·x), the sigmoid form of GELU, and sets slope to the derivative.
// The length must be a multiple of 16.
SIMDOP_EXPORT SIMDOP_NOESCAPE void gelu(size_t n, float x[n], float slope[WHOLE(n)]) {
	const vf32 one = vf32_set(1);
	for (size_t i = 0; i < WHOLE(n); i += VF32_LANES) {
		const vf32 in = vf32_load(x + i), z = vf32_mul(in, vf32_set(1.702f));
		const vf32 gate = vf32_div(one, vf32_add(one, vf32_exp(vf32_neg(z))));
		vf32_store(x + i, vf32_mul(in, gate));
		vf32_store(slope + i, vf32_mul(gate, vf32_add(one, vf32_mul(z, vf32_sub(one, gate)))));
	}
}

// softmax replaces each column of x with the softmax of scale times it.
// scale must be positive, and cols a multiple of 16.
SIMDOP_EXPORT SIMDOP_NOESCAPE void softmax(size_t rows, size_t cols, float scale, float x[rows * WHOLE(cols)]) {
	for (size_t j = 0; j < WHOLE(cols); j += VF32_LANES) {
		vf32 largest = vf32_set(-__builtin_inff()), sum = vf32_set(0);
		for (size_t i = j; i < rows * cols; i += cols)
			largest = vf32_max(vf32_load(x + i), largest);
		for (size_t i = j; i < rows * cols; i += cols) {
			const vf32 e = vf32_exp(vf32_mul(vf32_sub(vf32_load(x + i), largest), vf32_set(scale)));
			vf32_store(x + i, e);
			sum = vf32_add(sum, e);
		}
		for (size_t i = j; i < rows * cols; i += cols)
			vf32_store(x + i, vf32_div(vf32_load(x + i), sum));
	}
}

// softmax_backward turns grad from the gradient of softmax's result p into that of its input.
// cols must be a multiple of 16.
SIMDOP_EXPORT SIMDOP_NOESCAPE
void softmax_backward(size_t rows, size_t cols, float scale, const float p[rows * WHOLE(cols)], float grad[rows * WHOLE(cols)]) {
	for (size_t j = 0; j < WHOLE(cols); j += VF32_LANES) {
		vf32 mean = vf32_set(0);
		for (size_t i = j; i < rows * cols; i += cols)
			mean = vf32_add(mean, vf32_mul(vf32_load(p + i), vf32_load(grad + i)));
		for (size_t i = j; i < rows * cols; i += cols) {
			const vf32 weight = vf32_mul(vf32_load(p + i), vf32_set(scale));
			vf32_store(grad + i, vf32_mul(weight, vf32_sub(vf32_load(grad + i), mean)));
		}
	}
}
