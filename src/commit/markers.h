/* Markers: empty files under .hoodie/.temp/<instant>/ that name each data file before it exists. */
#ifndef LOCHAN_COMMIT_MARKERS_H
#define LOCHAN_COMMIT_MARKERS_H

#include "table/timeline.h"

#define MARKER_FOLDER ".hoodie/.temp"

/* Durable after storage_sync. Writing a marker again succeeds. */
lochan_status markers_write(struct storage *storage, const char *time,
                            const struct write_stat *file, lochan_error *err);

/* Appends a `const char *` for each partition that has a marker. `*usable` is false, and nothing is
 * appended, if the write has no markers or they are those of Hudi's timeline server. */
lochan_status markers_find_partitions(struct storage *storage, const char *time,
                                      struct arena *arena, struct buffer *partitions, bool *usable,
                                      lochan_error *err);

lochan_status markers_remove(struct storage *storage, const char *time, lochan_error *err);

/* The first markers of a write. If they are all, removing them needs no listing. */
struct marker_list {
    const char *paths[STORAGE_FORESIGHT];
    size_t count;
    bool is_partial;
};

void marker_list_add(struct marker_list *list, const char *time, const struct write_stat *file,
                     struct arena *arena);
/* For those of a commit: see storage_abandon. `known` may be NULL. */
lochan_status markers_abandon(struct storage *storage, const char *time,
                              const struct marker_list *known, lochan_error *err);

#endif
