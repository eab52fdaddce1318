/* Distinct strings, numbered in the order of their first arrival. A zeroed set is empty. */
#ifndef LOCHAN_BASE_NAME_SET_H
#define LOCHAN_BASE_NAME_SET_H

#include "base/arena.h"
#include "base/buffer.h"

#define NAME_ABSENT UINT32_MAX

struct name_set {
    struct arena text;
    struct buffer names; /* struct bytes */
    uint32_t *slots;
    size_t slot_count;
};

/* The number of `name`, which is copied if it is new. */
lochan_status name_set_add(struct name_set *set, struct bytes name, uint32_t *number,
                           lochan_error *err);
/* The number of `name`, or NAME_ABSENT. */
uint32_t name_set_find(const struct name_set *set, struct bytes name);
void name_set_release(struct name_set *set);

static inline size_t name_set_count(const struct name_set *set) {
    return BUFFER_COUNT(&set->names, struct bytes);
}

/* A NUL follows the bytes. They stay in place until the set is released. */
static inline struct bytes name_set_get(const struct name_set *set, size_t number) {
    return BUFFER_ITEMS(&set->names, struct bytes)[number];
}

#endif
