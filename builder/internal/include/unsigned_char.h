// gcc 12 takes the mask of a byte blend for a vector of plain char, and tests it for
// being negative. With -funsigned-char it never is, and the blend does nothing.
#if defined(__x86_64__) && defined(__CHAR_UNSIGNED__) && !defined(__clang__)
#define __builtin_ia32_pblendvb128(a, b, mask) ((a) ^ (((a) ^ (b)) & (__typeof__(a))((mask) > 127)))
#define __builtin_ia32_pblendvb256(a, b, mask) __builtin_ia32_pblendvb128(a, b, mask)
#endif
