// It compiles, so that the error can say that the stack has no bound.
#define alloca(n) __builtin_alloca(n)
