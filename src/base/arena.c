#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

enum { BLOCK_BYTES = 8192, ALIGNMENT = alignof(max_align_t) };

struct arena_block {
    struct arena_block *older;
    alignas(max_align_t) uint8_t space[];
};

static void *take_new_block(struct arena *arena, size_t size) {
    /* A large request gets a block of its own, so that the newest block's rest is not wasted. */
    bool aside = arena->newest && size > BLOCK_BYTES / 4;
    struct arena_block *block =
        mem_calloc(1, sizeof *block + (aside ? size : MAX(size, BLOCK_BYTES)));
    if (!block) return NULL;
    struct arena_block **link = aside ? &arena->newest->older : &arena->newest;
    block->older = *link;
    *link = block;
    if (!aside) arena->used = size;
    return block->space;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX / 2) return NULL;
    total = (total + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->newest || arena->used + total > BLOCK_BYTES) return take_new_block(arena, total);
    arena->used += total;
    return arena->newest->space + arena->used - total;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_alloc(arena, count, size);
    if (copy && count && size) memcpy(copy, items, count * size);
    return copy;
}

char *arena_text(struct arena *arena, struct bytes text) {
    char *copy = arena_alloc(arena, text.size + 1, 1);
    if (copy && text.size) memcpy(copy, text.data, text.size);
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text) {
    return arena_text(arena, bytes_of(text));
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = size < 0 ? NULL : arena_alloc(arena, (size_t)size + 1, 1);
    if (!text) return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_release(struct arena *arena) {
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        mem_free(arena->newest);
        arena->newest = older;
    }
    arena->used = 0;
}
