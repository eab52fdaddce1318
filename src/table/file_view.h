/* Which files make up a table's snapshot. Thread-safe, given separate arenas. */
#ifndef LOCHAN_TABLE_FILE_VIEW_H
#define LOCHAN_TABLE_FILE_VIEW_H

#include "table/table.h"

struct log_file {
    const char *name, *path;
    const char *instant; /* as the name has it: the writing instant, or in version 6 the base's */
    uint64_t size_bytes;
};

/* One version of a file group: a base file, and the logs that are merged into its rows. */
struct file_slice {
    const char *partition, *file_id, *instant;
    /* The base file's, the path from the table's root. NULL in a slice that has only logs. */
    const char *name, *path;
    uint64_t size_bytes;
    /* Committed, in the order of their merging; under a pending compaction also those after it. */
    const struct log_file *logs;
    size_t log_count;
    const char *pending_compaction; /* the time of a plan that covers the group, or NULL */
};

struct slice_list {
    struct file_slice *files;
    size_t count;
};

/* The parts of "<file id>_<write token>_<instant>.<format>". */
struct base_file_name {
    struct bytes file_id;
    char instant[INSTANT_TEXT_BYTES];
    const char *format;
};

/* False for a name of any other form. */
bool base_file_parse_name(const char *name, struct base_file_name *out);

/* The table's partition paths, sorted. A table without partitions has the one path "". */
lochan_status view_partitions(const struct table *table, struct arena *arena, struct name_list *out,
                              lochan_error *err);

/* The newest committed slice of each live file group of a partition, by file id. */
lochan_status view_slices(const struct table *table, const char *partition, struct arena *arena,
                          struct slice_list *out, lochan_error *err);

/* The same for the whole table, by partition. */
lochan_status view_all_slices(const struct table *table, struct arena *arena,
                              struct slice_list *out, lochan_error *err);

#endif
