// What C++ compilers call by themselves, and what the library's headers need to be included.

// MANGLED declares a function whose symbol is given, and starts its definition.
#define MANGLED(symbol, result, name, ...) \
	SUPPLIED result name(__VA_ARGS__) __asm__(symbol); \
	result name(__VA_ARGS__)

// A guard keeps two goroutines from giving a static local its value. Compilers read its first byte.
typedef struct {
	bool is_done, is_taken, is_abandoned;
} guard;

SUPPLIED int __cxa_guard_acquire(guard *g) {
	// The goroutine that has it is never preempted. If it has panicked, nothing else would end the wait.
	for (uint32_t patience = 1 << 28; patience > 0; patience--) {
		if (__atomic_load_n(&g->is_done, __ATOMIC_ACQUIRE))
			return 0;
		if (__atomic_load_n(&g->is_abandoned, __ATOMIC_RELAXED))
			break;
		if (!__atomic_load_n(&g->is_taken, __ATOMIC_RELAXED) && !__atomic_test_and_set(&g->is_taken, __ATOMIC_ACQUIRE))
			return 1;
#ifdef __x86_64__
		__asm__ volatile("pause");
#else
		__asm__ volatile("isb");
#endif
	}
	__atomic_store_n(&g->is_abandoned, true, __ATOMIC_RELAXED);
	simdop_fail_("a static local never got its value, since an earlier call failed on the way", NULL, 0);
}

SUPPLIED void __cxa_guard_release(guard *g) { __atomic_store_n(&g->is_done, true, __ATOMIC_RELEASE); }

// Nothing runs when a Go program ends.
SUPPLIED const char __dso_handle = 0;
SUPPLIED int __cxa_atexit(void) { return 0; }
SUPPLIED int atexit(void) { return 0; }

// <iostream> has a variable with these.
MANGLED("_ZNSt8ios_base4InitC1Ev", void, start_streams, void) {}
MANGLED("_ZNSt8ios_base4InitD1Ev", void, end_streams, void) {}

// new needs a malloc of the op's own. A virtual destructor names delete even where nothing is ever allocated.
void *malloc(size_t);
__attribute__((weak, visibility("default"))) void free(void *);

MANGLED("_Znwm", void *, new_object, size_t bytes) {
	void *object = malloc(bytes ? bytes : 1);
	if (!object)
		simdop_fail_("new got no memory from malloc", NULL, 0);
	return object;
}
MANGLED("_Znam", void *, new_array, size_t bytes) { return new_object(bytes); }
SUPPLIED const char _ZSt7nothrow = 0;
MANGLED("_ZnwmRKSt9nothrow_t", void *, new_object_or_null, size_t bytes) { return malloc(bytes ? bytes : 1); }
MANGLED("_ZnamRKSt9nothrow_t", void *, new_array_or_null, size_t bytes) { return new_object_or_null(bytes); }
MANGLED("_ZdlPv", void, delete_object, void *object) {
	if (free)
		free(object);
}
MANGLED("_ZdaPv", void, delete_array, void *array) { delete_object(array); }
MANGLED("_ZdlPvm", void, delete_sized_object, void *object) { delete_object(object); }
MANGLED("_ZdaPvm", void, delete_sized_array, void *array) { delete_array(array); }

// Type information points to these, and only dynamic_cast and catch would look into them.
SUPPLIED const char _ZTVN10__cxxabiv117__class_type_infoE[24] = {0};
SUPPLIED const char _ZTVN10__cxxabiv120__si_class_type_infoE[24] = {0};
SUPPLIED const char _ZTVN10__cxxabiv121__vmi_class_type_infoE[24] = {0};

#define FAILS(symbol, what) \
	SUPPLIED void symbol(void) { simdop_fail_(what, NULL, 0); }

FAILS(__cxa_pure_virtual, "a pure virtual function was called")
FAILS(__cxa_deleted_virtual, "a deleted virtual function was called")
FAILS(_ZSt9terminatev, "std::terminate was called")
FAILS(_ZSt17__throw_bad_allocv, "std::bad_alloc")
FAILS(_ZSt28__throw_bad_array_new_lengthv, "std::bad_array_new_length")
FAILS(_ZSt25__throw_bad_function_callv, "std::bad_function_call")
FAILS(_ZSt19__throw_logic_errorPKc, "std::logic_error")
FAILS(_ZSt20__throw_length_errorPKc, "std::length_error")
FAILS(_ZSt20__throw_out_of_rangePKc, "std::out_of_range")
FAILS(_ZSt24__throw_out_of_range_fmtPKcz, "std::out_of_range")
FAILS(_ZSt20__throw_domain_errorPKc, "std::domain_error")
FAILS(_ZSt21__throw_runtime_errorPKc, "std::runtime_error")
FAILS(_ZSt19__throw_range_errorPKc, "std::range_error")
FAILS(_ZSt22__throw_overflow_errorPKc, "std::overflow_error")
FAILS(_ZSt23__throw_underflow_errorPKc, "std::underflow_error")
FAILS(_ZSt24__throw_invalid_argumentPKc, "std::invalid_argument")

// Only code that handles an exception calls these. It never runs, since what throws one is refused.
FAILS(_Unwind_Resume, "an exception")
FAILS(__cxa_begin_catch, "an exception")
FAILS(__cxa_end_catch, "an exception")
FAILS(__cxa_rethrow, "an exception")
FAILS(__cxa_guard_abort, "an exception")
