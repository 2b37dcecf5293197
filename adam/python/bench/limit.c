// Loops that move the cache lines that a step moves, and compute nothing. limit.py builds this file.
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { CACHE_LINE = 64, CHUNK = 1 << 14, MOST_THREADS = 256 };

struct array {
	char *data;
	int64_t element_bytes;
	bool is_written;
};

// A pass is one loop over some arrays.
struct pass {
	struct array *arrays;
	int64_t array_count;
	int64_t length;    // of each, a multiple of CHUNK
	int64_t stride;    // the elements of one array that it touches before it turns to the next
	int64_t near, far; // how many bytes ahead it prefetches to the first and second cache; 0 for not at all
	int64_t threads;
};

// Each thread starts on a share of the chunks, and then helps with the others, as in a step.
static struct share {
	_Alignas(2 * CACHE_LINE) atomic_long next;
	long end;
} shares[MOST_THREADS];
static atomic_int started;

static void move_chunk(struct pass pass, int64_t chunk) {
	for (int64_t first = chunk * CHUNK; first < (chunk + 1) * CHUNK; first += pass.stride) {
		for (int64_t i = 0; i < pass.array_count; i++) {
			struct array array = pass.arrays[i];
			char *start = array.data + first * array.element_bytes;
			for (char *line = start; line < start + pass.stride * array.element_bytes; line += CACHE_LINE) {
				if (pass.near)
					__builtin_prefetch(line + pass.near, 0, 3);
				if (pass.far)
					__builtin_prefetch(line + pass.far, 0, 2);
				char byte = *(volatile char *)line;
				if (array.is_written)
					*(volatile char *)line = byte;
			}
		}
	}
}

static void member(void *argument) {
	const struct pass *pass = argument;
	int home = started++;
	for (int i = 0; i < pass->threads; i++) {
		struct share *share = &shares[(home + i) % pass->threads];
		for (long chunk = share->next++; chunk < share->end; chunk = share->next++)
			move_chunk(*pass, chunk);
	}
}

// run makes a pass on the threads of the OpenMP library whose GOMP_parallel it is given.
void run(struct pass *pass, void (*parallel)(void (*)(void *), void *, unsigned threads, unsigned flags)) {
	long chunks = pass->length / CHUNK;
	for (int i = 0; i < pass->threads; i++) {
		shares[i].next = chunks * i / pass->threads;
		shares[i].end = chunks * (i + 1) / pass->threads;
	}
	started = 0;
	parallel(member, pass, (unsigned)pass->threads, 0);
}
