// Copying, filling, comparing and searching bytes.

#ifdef __AVX__
enum { VECTOR = 32 };
#else
enum { VECTOR = 16 };
#endif

// Each of these may lie at any address.
#define UNALIGNED __attribute__((aligned(1), may_alias))
typedef uint16_t UNALIGNED bytes2;
typedef uint32_t UNALIGNED bytes4;
typedef uint64_t UNALIGNED bytes8;
typedef uint8_t bytes16 __attribute__((vector_size(16))) UNALIGNED;
typedef uint8_t vector __attribute__((vector_size(VECTOR))) UNALIGNED;

#define AT(type, address) (*(type *)(address))
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")
#define IN_ORDER __asm__ volatile("" : : : "memory")

// MOVE_ENDS moves from one to two of a type, as the first and the last, which may overlap.
#define MOVE_ENDS(type, to, from, n) \
	do { \
		const type first = AT(type, from), last = AT(type, from + n - sizeof(type)); \
		AT(type, to) = first; \
		AT(type, to + n - sizeof(type)) = last; \
	} while (0)

// move_vectors moves count vectors at the start of n bytes and as many at their end. It loads all before it stores any.
INLINE void move_vectors(uint8_t *to, const uint8_t *from, size_t n, const int count) {
	vector first[4], last[4];
	UNROLLED for (int i = 0; i < count; i++) {
		first[i] = AT(vector, from + i * VECTOR);
		last[i] = AT(vector, from + n - (i + 1) * VECTOR);
	}
	UNROLLED for (int i = 0; i < count; i++) {
		AT(vector, to + i * VECTOR) = first[i];
		AT(vector, to + n - (i + 1) * VECTOR) = last[i];
	}
}

enum { ROUND = 4 * VECTOR };

// move_round stores in the direction of the whole move, which the caches follow best.
INLINE void move_round(uint8_t *to, const uint8_t *from, const bool is_forward) {
	vector round[4];
	UNROLLED for (int i = 0; i < 4; i++)
		round[i] = AT(vector, from + (is_forward ? i : 3 - i) * VECTOR);
	UNROLLED for (int i = 0; i < 4; i++) {
		AT(vector, to + (is_forward ? i : 3 - i) * VECTOR) = round[i];
		IN_ORDER;
	}
}

// move_long stores whole rounds at aligned addresses, in the order that an overlap allows.
// A round at one end and a vector at the other are loaded before that, and stored after.
INLINE void move_long(uint8_t *to, const uint8_t *from, size_t n, const bool is_forward) {
	const size_t round_at = is_forward ? n - ROUND : 0, vector_at = is_forward ? 0 : n - VECTOR;
	vector round[4];
	UNROLLED for (int i = 0; i < 4; i++)
		round[i] = AT(vector, from + round_at + i * VECTOR);
	const vector edge = AT(vector, from + vector_at);
	if (is_forward)
		for (size_t i = VECTOR - (uintptr_t)to % VECTOR; i < round_at; i += ROUND)
			move_round(to + i, from + i, true);
	else
		for (size_t end = n - (uintptr_t)(to + n) % VECTOR; end > ROUND; end -= ROUND)
			move_round(to + end - ROUND, from + end - ROUND, false);
	UNROLLED for (int i = 0; i < 4; i++)
		AT(vector, to + round_at + i * VECTOR) = round[i];
	AT(vector, to + vector_at) = edge;
}

// From this size, x86's string instructions beat a loop over vectors.
enum { STRING_FROM = VECTOR == 32 ? 8192 : 1536 };

INLINE void *move(uint8_t *to, const uint8_t *from, size_t n) {
	if (n <= 16) {
		if (n >= 8)
			MOVE_ENDS(bytes8, to, from, n);
		else if (n >= 4)
			MOVE_ENDS(bytes4, to, from, n);
		else if (n >= 2)
			MOVE_ENDS(bytes2, to, from, n);
		else if (n == 1)
			*to = *from;
	} else if (n <= 32) {
		MOVE_ENDS(bytes16, to, from, n);
	} else if (n <= 2 * VECTOR) {
		move_vectors(to, from, n, 1);
	} else if (n <= 4 * VECTOR) {
		move_vectors(to, from, n, 2);
	} else if (n <= 8 * VECTOR) {
		move_vectors(to, from, n, 4);
	} else if ((uintptr_t)to - (uintptr_t)from < n) {
		move_long(to, from, n, false);
#ifdef __x86_64__
	} else if (n >= STRING_FROM && (uintptr_t)from - (uintptr_t)to >= n) {
		void *next = to;
		__asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(n) : : "memory");
#endif
	} else {
		move_long(to, from, n, true);
	}
	return to;
}

SUPPLIED void *memmove(void *to, const void *from, size_t n) { return move(to, from, n); }
SUPPLIED void *memcpy(void *to, const void *from, size_t n) { return move(to, from, n); }

#define SET_ENDS(type, to, n, value) (AT(type, to) = AT(type, to + n - sizeof(type)) = (value))

INLINE void set_vectors(uint8_t *to, size_t n, vector value, const int count) {
	UNROLLED for (int i = 0; i < count; i++)
		AT(vector, to + i * VECTOR) = AT(vector, to + n - (i + 1) * VECTOR) = value;
}

static const uint64_t each_byte = 0x0101010101010101;

SUPPLIED void *memset(void *start, int value, size_t n) {
	uint8_t *to = start;
	const uint8_t byte = (uint8_t)value;
	if (n <= 16) {
		if (n >= 8)
			SET_ENDS(bytes8, to, n, byte * each_byte);
		else if (n >= 4)
			SET_ENDS(bytes4, to, n, (uint32_t)(byte * each_byte));
		else if (n > 0)
			to[0] = to[n / 2] = to[n - 1] = byte;
	} else if (n <= 32) {
		SET_ENDS(bytes16, to, n, (bytes16){0} + byte);
	} else if (n <= 2 * VECTOR) {
		set_vectors(to, n, (vector){0} + byte, 1);
#ifdef __x86_64__
	} else if (n >= STRING_FROM) {
		__asm__ volatile("rep stosb" : "+D"(to), "+c"(n) : "a"(byte) : "memory");
#endif
	} else {
		set_vectors(to, n, (vector){0} + byte, 2);
		for (size_t i = 2 * VECTOR - (uintptr_t)to % VECTOR; i + ROUND < n; i += ROUND)
			UNROLLED for (int k = 0; k < 4; k++)
				AT(vector, to + i + k * VECTOR) = (vector){0} + byte;
		if (n > ROUND)
			set_vectors(to + n - ROUND, 2 * VECTOR, (vector){0} + byte, 1);
	}
	return start;
}

SUPPLIED int memcmp(const void *a, const void *b, size_t n) {
	const uint8_t *x = a, *y = b;
	size_t i = 0;
	while (i + 16 <= n && ((AT(bytes8, x + i) ^ AT(bytes8, y + i)) | (AT(bytes8, x + i + 8) ^ AT(bytes8, y + i + 8))) == 0)
		i += 16;
	for (; i + 8 <= n; i += 8)
		if (AT(bytes8, x + i) != AT(bytes8, y + i))
			return __builtin_bswap64(AT(bytes8, x + i)) < __builtin_bswap64(AT(bytes8, y + i)) ? -1 : 1;
	for (; i < n; i++)
		if (x[i] != y[i])
			return x[i] - y[i];
	return 0;
}

SUPPLIED int bcmp(const void *a, const void *b, size_t n) { return memcmp(a, b, n); }

static bool has_zero_byte(uint64_t x) { return (x - each_byte) & ~x & each_byte << 7; }

// n may reach past the object if the byte is in it. So only aligned words are read, which never cross into another page.
SUPPLIED void *memchr(const void *start, int value, size_t n) {
	const uint8_t *x = start, byte = (uint8_t)value;
	for (size_t i = 0; i < n; i++) {
		if ((uintptr_t)(x + i) % 8 == 0)
			while (n - i > 8 && !has_zero_byte(AT(bytes8, x + i) ^ byte * each_byte))
				i += 8;
		if (x[i] == byte)
			return (void *)(x + i);
	}
	return NULL;
}
