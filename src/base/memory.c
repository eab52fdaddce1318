#include "base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static bool (*gate)(size_t size);

void mem_set_gate(bool (*allow)(size_t size)) { gate = allow; }

/* The bytes to ask the C library for, or 0 if the request must fail. */
static size_t admit(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX) return 0;
    if (gate && !gate(total)) return 0;
    return total ? total : 1;
}

void *mem_alloc(size_t size) { return mem_resize(NULL, size, 1); }

void *mem_calloc(size_t count, size_t size) {
    size_t total = admit(count, size);
    return total ? calloc(1, total) : NULL;
}

void *mem_resize(void *block, size_t count, size_t size) {
    size_t total = admit(count, size);
    return total ? realloc(block, total) : NULL;
}

char *mem_strdup(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = mem_alloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void mem_free(void *block) { free(block); }

void mem_give_back(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
