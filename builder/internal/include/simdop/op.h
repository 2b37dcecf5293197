// What every op includes: the macros for prototypes, and the standard integer types.
#ifndef SIMDOP_OP_H
#define SIMDOP_OP_H

#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512__) + defined(__AVX256__) + defined(__NEON__) + defined(__SCALAR__) != 1
#error "define exactly one of __AVX512__, __AVX256__, __NEON__ and __SCALAR__; simdop flags prints the flags"
#endif

#ifdef __cplusplus
#define SIMDOP_LINKAGE_ extern "C"
#else
#define SIMDOP_LINKAGE_
#endif

// SIMDOP_EXPORT marks a function that Go may call.
#ifndef SIMDOP_EXPORT
#ifdef _WIN32
#define SIMDOP_EXPORT SIMDOP_LINKAGE_ __declspec(dllexport)
#else
#define SIMDOP_EXPORT SIMDOP_LINKAGE_ __attribute__((visibility("default")))
#endif
#endif

// Marks follow SIMDOP_EXPORT, in any order. Only simdop gen reads them.
//
// SIMDOP_NOESCAPE promises that the function keeps no argument's address once it has returned.
// Go may then leave the arguments on its stack, which moves.
#ifndef SIMDOP_NOESCAPE
#define SIMDOP_NOESCAPE
#endif

// SIMDOP_LONG_FROM(bytes) lets Go's collector and scheduler go on beside a call whose arrays have that many bytes together.
#ifndef SIMDOP_LONG_FROM
#define SIMDOP_LONG_FROM(...)
#endif

// SIMDOP_STACK(bytes) is the stack that the function takes, for when gen --asm cannot work that out, as with recursion.
#ifndef SIMDOP_STACK
#define SIMDOP_STACK(...)
#endif

// SIMDOP_STRING s[n] is const char to the compiler, and a string in Go. No zero byte need follow it.
typedef char simdop_string_char_;
#define SIMDOP_STRING const simdop_string_char_

// x[SIMDOP_LEN(n)] has exactly n elements, and x[SIMDOP_MIN_LEN(n)] has at least n.
// C++ has no way to say so, and only simdop reads the bound.
#ifndef SIMDOP_LEN
#ifdef __cplusplus
#define SIMDOP_LEN(n)
#define SIMDOP_MIN_LEN(n)
#else
#define SIMDOP_LEN(n) n
#define SIMDOP_MIN_LEN(n) static n
#endif
#endif

#endif
