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

/* The newest committed base file of each live file group of a partition, by file id. */
lochan_status view_base_files(const struct table *table, const char *partition, struct arena *arena,
                              struct base_file_list *out, lochan_error *err);

/* The same for the whole table, by partition. */
lochan_status view_all_base_files(const struct table *table, struct arena *arena,
                                  struct base_file_list *out, lochan_error *err);

#endif
