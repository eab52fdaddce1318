/* Which record keys a commit made live in a file group, and which it took out of one. They are read
 * from the commit's own files and the slices before it, so the commit may be any writer's. */
#ifndef LOCHAN_METADATA_KEY_CHANGES_H
#define LOCHAN_METADATA_KEY_CHANGES_H

#include "column/batch.h"
#include "table/file_view.h"

enum key_change { KEYS_REMOVED, KEYS_ADDED };

/* Lent for one call. */
struct changed_keys {
    enum key_change change;
    struct file_group_id group;
    const char *instant;       /* the commit's; in a snapshot, that of the slice */
    const struct column *keys; /* text: at least one, and no null */
};

/* For following a column along with the key. The "keys" that are reported are then what `spell`
 * makes of each row, so a changed value is a removal and an addition. */
struct watched_column {
    const char *name; /* with dots where it reaches into structs; its type is not nested */
    /* Appends a text to `out` for each row, or for fewer. Called from several threads at once. */
    lochan_status (*spell)(const void *argument, const struct column *keys,
                           const struct column *values, struct column *out, lochan_error *err);
    const void *argument;
};

struct key_listener {
    /* Called from several threads at once. */
    lochan_status (*take)(void *argument, const struct changed_keys *keys, lochan_error *err);
    void *argument;
    const struct watched_column *watched; /* NULL for the keys alone */
};

/* Every removal is taken before the first addition, so applying them as they come leaves a key that
 * moved in its new group. A clustering reports only the additions, and a compaction nothing.
 *
 * `completion` is NULL for a pending commit of this process, whose files are written: it is
 * compared with the snapshot of the table's timeline. A completed commit is compared with the table
 * just before it completed, and LOCHAN_NOT_FOUND says, before anything is taken, that those files
 * have been cleaned away. */
lochan_status key_changes_of_commit(const struct table *table, const char *instant,
                                    const char *completion, const struct commit_metadata *commit,
                                    const struct key_listener *listener, lochan_error *err);

/* Leaves in `commit` the files that have to be read for that. */
lochan_status key_changes_narrow(const struct table *table, bool watches_column,
                                 struct arena *arena, struct commit_metadata *commit,
                                 lochan_error *err);

/* Every live key of these slices, as additions. */
lochan_status key_changes_of_slices(const struct table *table, struct slice_list slices,
                                    const struct key_listener *listener, lochan_error *err);
/* The same for the table's snapshot. */
lochan_status key_changes_of_snapshot(const struct table *table,
                                      const struct key_listener *listener, lochan_error *err);

#endif
