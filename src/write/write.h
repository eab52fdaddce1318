/* The writes. Each takes a table opened for its operation, and follows the table's settings. */
#ifndef LOCHAN_WRITE_WRITE_H
#define LOCHAN_WRITE_WRITE_H

#include "index/index.h"

struct write_result {
    /* Both are empty if nothing was committed: a dry run, or a batch that changes no row. */
    char instant[INSTANT_TEXT_BYTES], completion[INSTANT_TEXT_BYTES];
    bool repeated; /* the batch id was already committed, by the instant above */
    uint64_t inserted, updated, deleted;
    uint64_t ignored;   /* lost to a newer row, or dropped as a duplicate */
    uint64_t not_found; /* deletes of keys that the table does not hold */
    uint64_t files_written, bytes_written;
    double index_seconds;
    struct index_counts index;
};

/* Upserts, inserts, overwrites or deletes the rows of `sources`, in their order. Creates the table
 * if it does not exist. The sources stay the caller's to close. */
lochan_status write_rows(struct table *table, enum operation operation,
                         struct row_source *const *sources, size_t source_count,
                         struct write_result *result, lochan_error *err);

lochan_status write_delete_where(struct table *table, const char *condition,
                                 struct write_result *result, lochan_error *err);

/* Gives a table that has no schema the one that these sources call for. Nothing is written. */
lochan_status write_adopt_schema(struct table *table, struct row_source *const *sources,
                                 size_t source_count, lochan_error *err);

#endif
