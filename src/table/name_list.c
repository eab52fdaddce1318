#include "table/name_list.h"

#include <stdlib.h>

bool name_list_has(struct name_list list, const char *name) {
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.names[i], name) == 0) return true;
    return false;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void name_list_sort(struct name_list list) {
    if (list.count) qsort((void *)list.names, list.count, sizeof *list.names, compare_names);
}

lochan_status name_list_of_set(const struct name_set *set, struct arena *arena,
                               struct name_list *out, lochan_error *err) {
    struct name_list list = {.count = name_set_count(set)};
    list.names = (const char **)arena_alloc(arena, list.count, sizeof *list.names);
    if (!list.names) return error_no_memory(err);
    for (size_t i = 0; i < list.count; i++)
        if (!(list.names[i] = arena_text(arena, name_set_get(set, i)))) return error_no_memory(err);
    name_list_sort(list);
    *out = list;
    return LOCHAN_OK;
}
