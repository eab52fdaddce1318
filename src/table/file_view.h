/* Which files make up a table's snapshot. Thread-safe, given separate arenas. */
#ifndef LOCHAN_TABLE_FILE_VIEW_H
#define LOCHAN_TABLE_FILE_VIEW_H

#include "table/table.h"

struct log_file {
    const char *name, *path;
    const char *instant; /* as the name has it: the writing instant, or in version 6 the base's */
    /* When that instant completed. NULL if it is archived, and in version 6. */
    const char *completion;
    uint64_t size_bytes;
};

/* One version of a file group: a base file, and the logs that are merged into its rows. */
struct file_slice {
    const char *partition, *file_id;
    const char *instant; /* the base file's, or else that of the log which began the slice */
    /* The base file's, the path from the table's root. NULL in a slice that has only logs. */
    const char *name, *path;
    uint64_t size_bytes;
    /* Committed, in the order of their merging; under a pending compaction also those after it. */
    const struct log_file *logs;
    size_t log_count;
    /* The time of a pending plan that covers the group, or NULL. */
    const char *pending_compaction, *pending_clustering;
    /* The rest only from view_versions. */
    const struct instant *replaced_by; /* in the table's timeline; NULL for a live group */
    /* The names of its files that hold none of its rows: change-capture logs, and what a task that
     * ran twice left behind. */
    struct name_list spare_files;
};

struct slice_list {
    struct file_slice *files;
    size_t count;
};

/* The slices from `first` on that are of its partition. */
static inline struct slice_list slices_of_partition(struct slice_list all, size_t first) {
    struct slice_list run = {all.files + first, 1};
    while (first + run.count < all.count &&
           !strcmp(run.files[run.count].partition, run.files->partition))
        run.count++;
    return run;
}

/* The parts of "<file id>_<write token>_<instant>.<format>". */
struct base_file_name {
    struct bytes file_id;
    char instant[INSTANT_TEXT_BYTES];
    const char *format;
};

/* False for a name of any other form. */
bool base_file_parse_name(const char *name, struct base_file_name *out);

/* The parts of ".<file id>_<instant>.log.<version>_<write token>". */
struct log_file_name {
    struct bytes file_id;
    char instant[INSTANT_TEXT_BYTES];
    uint64_t version;
    struct bytes write_token; /* empty in the oldest tables */
    bool is_change_capture;   /* ".cdc" follows */
};

bool log_file_parse_name(const char *name, struct log_file_name *out);

/* A stand-in for listing folders, which the newest slices are taken from if the table has one. Both
 * functions are thread-safe, give entries sorted by name, and leave `out->entries` NULL if the
 * folders must be listed after all. */
struct file_lister {
    lochan_status (*partitions)(struct file_lister *self, struct arena *arena,
                                struct storage_listing *out, lochan_error *err);
    lochan_status (*files)(struct file_lister *self, const char *partition, struct arena *arena,
                           struct storage_listing *out, lochan_error *err);
};

/* The table's partition paths, sorted. A table without partitions has the one path "".
 * LOCHAN_CORRUPT if one that the latest commits wrote to is lost. */
lochan_status view_partitions(const struct table *table, struct arena *arena, struct name_list *out,
                              lochan_error *err);

/* The same in two halves, for a caller that may not need the lost ones. Those may be repeated. */
lochan_status view_find_partitions(const struct table *table, struct arena *arena,
                                   struct name_list *out, struct name_list *lost,
                                   lochan_error *err);
lochan_status view_refuse_lost(const struct table *table, struct name_list lost, lochan_error *err);

/* The newest committed slice of each live file group of a partition, by file id. */
lochan_status view_slices(const struct table *table, const char *partition, struct arena *arena,
                          struct slice_list *out, lochan_error *err);

/* The same for the whole table, by partition. */
lochan_status view_all_slices(const struct table *table, struct arena *arena,
                              struct slice_list *out, lochan_error *err);

/* A past state of the table: that of the writes requested, and completed, at or before these
 * times. NULL is no bound. */
struct view_time {
    const char *requested, *completed;
};

/* As view_slices, at that time. Whether cleaning has removed files of that time is for the caller
 * to ask. In version 6 a log may also hold blocks of later writes. */
lochan_status view_slices_at(const struct table *table, const char *partition,
                             struct view_time time, struct arena *arena, struct slice_list *out,
                             lochan_error *err);

/* Every committed slice of every group of a partition, replaced groups too: by file id, and in a
 * group the newest first. Sizes are left 0. Each file is in one slice, so a pending compaction has
 * a slice of its own, with no base file and with the logs, if any, that have completed since. */
lochan_status view_versions(const struct table *table, const char *partition, struct arena *arena,
                            struct slice_list *out, lochan_error *err);

#endif
