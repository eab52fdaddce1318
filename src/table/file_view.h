/* Which files make up a table's snapshot. Thread-safe, given separate arenas. */
#ifndef LOCHAN_TABLE_FILE_VIEW_H
#define LOCHAN_TABLE_FILE_VIEW_H

#include "table/table.h"

struct base_file {
    const char *partition, *file_id, *instant, *name;
    const char *path; /* from the table's root */
    uint64_t size_bytes;
};

struct base_file_list {
    struct base_file *files;
    size_t count;
};

/* The table's partition paths, sorted. A table without partitions has the one path "". */
lochan_status view_partitions(const struct table *table, struct arena *arena, struct name_list *out,
                              lochan_error *err);

/* The newest committed base file of each live file group of a partition, by file id. */
lochan_status view_base_files(const struct table *table, const char *partition, struct arena *arena,
                              struct base_file_list *out, lochan_error *err);

/* The same for the whole table, by partition. */
lochan_status view_all_base_files(const struct table *table, struct arena *arena,
                                  struct base_file_list *out, lochan_error *err);

#endif
