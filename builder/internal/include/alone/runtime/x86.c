// The thunks of calls through pointers, and what __builtin_cpu_supports reads.
#include <cpuid.h>

#define THUNK(register) IN_ASSEMBLY("__x86_indirect_thunk_" #register, "jmp *%" #register)
THUNK(rax) THUNK(rbx) THUNK(rcx) THUNK(rdx) THUNK(rsi) THUNK(rdi)
THUNK(r8) THUNK(r9) THUNK(r10) THUNK(r11) THUNK(r12) THUNK(r13) THUNK(r14) THUNK(r15)

// The make and model stay unknown, so __builtin_cpu_is is false.
SUPPLIED struct {
	uint32_t vendor, type, subtype, features;
} __cpu_model;
SUPPLIED uint32_t __cpu_features2[3];

// The words that cpuid gives, by leaf and register.
enum { LEAF_1_C, LEAF_1_D, LEAF_7_B, LEAF_7_C, LEAF_7_D, LEAF_7_1_A, EXTENDED_C, WORDS };

// The bits of XCR0 that say that the system saves a kind of register.
enum { YMM = 0x06, ZMM = 0xe6 };

// number is the bit that compilers test. Any that is not here counts as missing.
static const struct {
	uint8_t number, word, bit, registers;
} features[] = {
	{0, LEAF_1_D, 15, 0},     // cmov
	{1, LEAF_1_D, 23, 0},     // mmx
	{2, LEAF_1_C, 23, 0},     // popcnt
	{3, LEAF_1_D, 25, 0},     // sse
	{4, LEAF_1_D, 26, 0},     // sse2
	{5, LEAF_1_C, 0, 0},      // sse3
	{6, LEAF_1_C, 9, 0},      // ssse3
	{7, LEAF_1_C, 19, 0},     // sse4.1
	{8, LEAF_1_C, 20, 0},     // sse4.2
	{9, LEAF_1_C, 28, YMM},   // avx
	{10, LEAF_7_B, 5, YMM},   // avx2
	{14, LEAF_1_C, 12, YMM},  // fma
	{15, LEAF_7_B, 16, ZMM},  // avx512f
	{16, LEAF_7_B, 3, 0},     // bmi
	{17, LEAF_7_B, 8, 0},     // bmi2
	{18, LEAF_1_C, 25, 0},    // aes
	{19, LEAF_1_C, 1, 0},     // pclmul
	{20, LEAF_7_B, 31, ZMM},  // avx512vl
	{21, LEAF_7_B, 30, ZMM},  // avx512bw
	{22, LEAF_7_B, 17, ZMM},  // avx512dq
	{23, LEAF_7_B, 28, ZMM},  // avx512cd
	{26, LEAF_7_C, 1, ZMM},   // avx512vbmi
	{27, LEAF_7_B, 21, ZMM},  // avx512ifma
	{30, LEAF_7_C, 14, ZMM},  // avx512vpopcntdq
	{31, LEAF_7_C, 6, ZMM},   // avx512vbmi2
	{32, LEAF_7_C, 8, 0},     // gfni
	{33, LEAF_7_C, 10, YMM},  // vpclmulqdq
	{34, LEAF_7_C, 11, ZMM},  // avx512vnni
	{35, LEAF_7_C, 12, ZMM},  // avx512bitalg
	{36, LEAF_7_1_A, 5, ZMM}, // avx512bf16
	{37, LEAF_7_D, 8, ZMM},   // avx512vp2intersect
	{40, LEAF_7_B, 19, 0},    // adx
	{41, EXTENDED_C, 5, 0},   // abm
	{46, LEAF_1_C, 13, 0},    // cmpxchg16b
	{49, LEAF_1_C, 29, YMM},  // f16c
	{57, EXTENDED_C, 5, 0},   // lzcnt
	{58, LEAF_1_C, 22, 0},    // movbe
	{62, LEAF_1_C, 27, 0},    // osxsave
	{69, LEAF_1_C, 30, 0},    // rdrnd
	{70, LEAF_7_B, 18, 0},    // rdseed
	{74, LEAF_7_B, 29, 0},    // sha
	{78, LEAF_7_C, 9, YMM},   // vaes
	{81, LEAF_1_C, 26, 0},    // xsave
	{93, LEAF_7_1_A, 4, YMM}, // avxvnni
	{95, LEAF_1_D, 26, 0},    // x86-64
};

// The levels x86-64-v2 to v4 have the next numbers. Each needs the one before it, and these.
enum { FIRST_LEVEL = 96 };
static const uint8_t levels[3][8] = {{2, 5, 6, 7, 8, 46}, {9, 10, 14, 16, 17, 49, 57, 58}, {15, 20, 21, 22, 23}};

static uint32_t *word_of(unsigned number) { return number < 32 ? &__cpu_model.features : &__cpu_features2[number / 32 - 1]; }
static bool is_supported(unsigned number) { return *word_of(number) >> number % 32 & 1; }
static void support_if(bool is_there, unsigned number) { *word_of(number) |= (uint32_t)is_there << number % 32; }

SUPPLIED __attribute__((constructor(101))) void __cpu_indicator_init(void) {
	if (__cpu_model.features != 0)
		return;
	unsigned words[WORDS] = {0}, unused, saved = 0;
	__get_cpuid(1, &unused, &unused, &words[LEAF_1_C], &words[LEAF_1_D]);
	__get_cpuid_count(7, 0, &unused, &words[LEAF_7_B], &words[LEAF_7_C], &words[LEAF_7_D]);
	__get_cpuid_count(7, 1, &words[LEAF_7_1_A], &unused, &unused, &unused);
	__get_cpuid(0x80000001, &unused, &unused, &words[EXTENDED_C], &unused);
	if (words[LEAF_1_C] & bit_OSXSAVE)
		__asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
	for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
		const bool is_there = words[features[i].word] >> features[i].bit & 1;
		const bool is_saved = (saved & features[i].registers) == features[i].registers;
		support_if(is_there && is_saved, features[i].number);
	}
	bool has_level = true;
	for (unsigned level = 0; level < 3; level++) {
		for (size_t i = 0; i < sizeof *levels; i++)
			has_level &= is_supported(levels[level][i]); // 0 is cmov, which all have
		support_if(has_level, FIRST_LEVEL + level);
	}
}
