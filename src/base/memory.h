/* Every allocation goes through here, so that tests can make any one of them fail. */
#ifndef LOCHAN_BASE_MEMORY_H
#define LOCHAN_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Each returns NULL on failure or overflow, and never for a size of 0. */
void *mem_alloc(size_t size);
void *mem_calloc(size_t count, size_t size);
/* Like realloc for `count` items; on failure `block` is untouched. */
void *mem_resize(void *block, size_t count, size_t size);
char *mem_strdup(const char *text);
void mem_free(void *block);

/* Returns freed pages to the system, which the C library would keep for the thread that had them.
 * Using them again costs a fault each, so it is for the ends of long steps. */
void mem_give_back(void);

/* `allow` is asked before each allocation, from any thread; NULL allows all. Set it only while
 * the library is idle. */
void mem_set_gate(bool (*allow)(size_t size));

#endif
