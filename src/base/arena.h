/* Memory for things that die together. A zeroed arena is empty. Not thread-safe. */
#ifndef LOCHAN_BASE_ARENA_H
#define LOCHAN_BASE_ARENA_H

#include "base/bytes.h"
#include "base/error.h"

struct arena {
    struct arena_block *newest;
    size_t used; /* of the newest block */
};

/* Zeroed and aligned for any type. Each of these returns NULL on failure, and never otherwise. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
/* A NUL-terminated copy. */
char *arena_text(struct arena *arena, struct bytes text);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Frees everything and leaves the arena empty. */
void arena_release(struct arena *arena);

#endif
