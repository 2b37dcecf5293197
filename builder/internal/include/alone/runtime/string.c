// The rest of <string.h> that keeps no state and needs no locale.

SUPPLIED size_t strnlen(const char *s, size_t most) {
	const char *end = memchr(s, 0, most);
	return end ? (size_t)(end - s) : most;
}

SUPPLIED size_t strlen(const char *s) { return strnlen(s, PTRDIFF_MAX); }

SUPPLIED int strncmp(const char *a, const char *b, size_t most) {
	for (size_t i = 0; i < most; i++)
		if (a[i] != b[i] || a[i] == 0)
			return (uint8_t)a[i] - (uint8_t)b[i];
	return 0;
}

SUPPLIED int strcmp(const char *a, const char *b) { return strncmp(a, b, PTRDIFF_MAX); }

SUPPLIED void *memrchr(const void *start, int byte, size_t n) {
	const uint8_t *x = start;
	while (n-- > 0)
		if (x[n] == (uint8_t)byte)
			return (void *)(x + n);
	return NULL;
}

SUPPLIED char *strrchr(const char *s, int byte) { return memrchr(s, byte, strlen(s) + 1); }

SUPPLIED char *strchrnul(const char *s, int byte) {
	while (*s != 0 && *s != (char)byte)
		s++;
	return (char *)s;
}

SUPPLIED char *strchr(const char *s, int byte) {
	char *found = strchrnul(s, byte);
	return *found == (char)byte ? found : NULL;
}

static size_t span(const char *s, const char *set, bool is_in_set) {
	size_t n = 0;
	while (s[n] != 0 && (strchr(set, s[n]) != NULL) == is_in_set)
		n++;
	return n;
}

SUPPLIED size_t strspn(const char *s, const char *set) { return span(s, set, true); }
SUPPLIED size_t strcspn(const char *s, const char *set) { return span(s, set, false); }

SUPPLIED char *strpbrk(const char *s, const char *set) {
	s += strcspn(s, set);
	return *s ? (char *)s : NULL;
}

SUPPLIED void *memmem(const void *text, size_t n, const void *part, size_t length) {
	for (size_t i = 0; i + length <= n; i++)
		if (memcmp((const char *)text + i, part, length) == 0)
			return (char *)text + i;
	return NULL;
}

SUPPLIED char *strstr(const char *text, const char *part) {
	for (const size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
		if (*text == 0)
			return NULL;
	return (char *)text;
}

SUPPLIED void *mempcpy(void *to, const void *from, size_t n) { return (char *)memcpy(to, from, n) + n; }
SUPPLIED char *stpcpy(char *to, const char *from) { return (char *)mempcpy(to, from, strlen(from) + 1) - 1; }
SUPPLIED char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

SUPPLIED void *memccpy(void *to, const void *from, int byte, size_t most) {
	const char *last = memchr(from, byte, most);
	void *end = mempcpy(to, from, last ? (size_t)(last + 1 - (const char *)from) : most);
	return last ? end : NULL;
}

SUPPLIED char *strncpy(char *to, const char *from, size_t n) {
	const size_t length = strnlen(from, n);
	memset(mempcpy(to, from, length), 0, n - length);
	return to;
}

SUPPLIED char *strncat(char *to, const char *from, size_t most) {
	*(char *)mempcpy(to + strlen(to), from, strnlen(from, most)) = 0;
	return to;
}

SUPPLIED char *strcat(char *to, const char *from) { return strncat(to, from, PTRDIFF_MAX); }
