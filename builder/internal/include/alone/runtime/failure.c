// Ending a call with a panic in Go.

// IN_ASSEMBLY defines a function with a section of its own.
#define IN_ASSEMBLY(name, code) \
	__asm__(".pushsection .text." name ", \"ax\"; .weak " name "; .type " name ", %function; " name ": " code "; .size " name ", .-" name "; .popsection");

// The linker puts a jump in place of these traps. file may be null.
__attribute__((noreturn)) void simdop_fail_(const char *what, const char *file, int64_t line);
#ifdef __x86_64__
IN_ASSEMBLY("simdop_fail_", "ud2; ud2; ud2")
#else
IN_ASSEMBLY("simdop_fail_", "brk #1")
#endif

SUPPLIED void abort(void) { simdop_fail_("abort was called", NULL, 0); }

SUPPLIED void __assert_fail(const char *condition, const char *file, unsigned line) { simdop_fail_(condition, file, line); }

// Those of Highway's library. Their messages stay unformatted.
SUPPLIED void highway_abort(const char *file, int line, const char *format) __asm__("_ZN3hwy5AbortEPKciS1_z");
void highway_abort(const char *file, int line, const char *format) { simdop_fail_(format, file, (unsigned)line); }

SUPPLIED void highway_warn(void) __asm__("_ZN3hwy4WarnEPKciS1_z");
void highway_warn(void) {}
