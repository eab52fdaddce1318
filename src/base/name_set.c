#include "base/name_set.h"

#include "base/hash.h"
#include "base/memory.h"

/* The slot that holds `name`, or the empty one where it belongs. */
static uint32_t *find_slot(const struct name_set *set, struct bytes name) {
    size_t mask = set->slot_count - 1, at = hash_bytes(name) & mask;
    while (set->slots[at] != NAME_ABSENT && !bytes_equal(name_set_get(set, set->slots[at]), name))
        at = (at + 1) & mask;
    return &set->slots[at];
}

static bool grow(struct name_set *set) {
    size_t slot_count = MAX(set->slot_count * 2, 16);
    uint32_t *slots = mem_resize(set->slots, slot_count, sizeof *slots);
    if (!slots) return false;
    set->slots = memset(slots, 0xff, slot_count * sizeof *slots);
    set->slot_count = slot_count;
    for (uint32_t i = 0; i < name_set_count(set); i++) *find_slot(set, name_set_get(set, i)) = i;
    return true;
}

lochan_status name_set_add(struct name_set *set, struct bytes name, uint32_t *number,
                           lochan_error *err) {
    size_t count = name_set_count(set);
    if (count >= set->slot_count / 2 && !grow(set)) return error_no_memory(err);
    uint32_t *slot = find_slot(set, name);
    if (*slot == NAME_ABSENT) {
        struct bytes copy = {(const uint8_t *)arena_text(&set->text, name), name.size};
        if (!copy.data || !buffer_reserve(&set->names, sizeof copy)) return error_no_memory(err);
        buffer_append(&set->names, &copy, sizeof copy);
        *slot = (uint32_t)count;
    }
    *number = *slot;
    return LOCHAN_OK;
}

uint32_t name_set_find(const struct name_set *set, struct bytes name) {
    return set->slots ? *find_slot(set, name) : NAME_ABSENT;
}

void name_set_release(struct name_set *set) {
    arena_release(&set->text);
    buffer_release(&set->names);
    mem_free(set->slots);
    *set = (struct name_set){0};
}
