/* Names in an order, such as a table's key fields or its partitions. */
#ifndef LOCHAN_TABLE_NAME_LIST_H
#define LOCHAN_TABLE_NAME_LIST_H

#include "base/name_set.h"

struct name_list {
    const char **names;
    size_t count;
};

bool name_list_has(struct name_list list, const char *name);
void name_list_sort(struct name_list list);
/* Sorted copies of the set's names, in `arena`. */
lochan_status name_list_of_set(const struct name_set *set, struct arena *arena,
                               struct name_list *out, lochan_error *err);

#endif
