/* Reading a table: its snapshot, its past, or what has changed. */
#ifndef LOCHAN_SCAN_SCAN_H
#define LOCHAN_SCAN_SCAN_H

#include "column/source.h"
#include "table/file_view.h"

/* The steps that rule out whole slices, in the order in which they run. */
enum pruning_step {
    PRUNING_BUCKET,
    PRUNING_RECORD_INDEX,
    PRUNING_SECONDARY_INDEX,
    PRUNING_COLUMN_STATS,
    PRUNING_STEP_COUNT
};

const char *pruning_step_name(enum pruning_step step);

struct scan_counts {
    /* Partitions that were ruled out, and so never listed. */
    uint64_t partitions_by_name, partitions_by_stats;
    uint64_t files_ruled_out[PRUNING_STEP_COUNT]; /* of those considered */

    _Atomic uint64_t files_considered; /* in the partitions that were not ruled out */
    _Atomic uint64_t files_read;       /* beyond their statistics */
    _Atomic uint64_t rows_read;        /* decoded, before the filter */
};

struct key_list {
    const struct bytes *items;
    size_t count;
};

/* The rows that the table's settings for scans ask for; unless `keys` is NULL, only those with
 * these record keys. `table` and `counts` are borrowed until the source is closed, and
 * `resume_point` lasts as long. That is NULL unless the scan is incremental and has no limit. */
lochan_status scan_open(const struct table *table, const struct key_list *keys,
                        struct scan_counts *counts, struct row_source **out,
                        const char **resume_point, lochan_error *err);

/* The same for some of the slices of that scan's plan, which are borrowed too. */
lochan_status scan_open_slices(const struct table *table, struct slice_list slices,
                               struct scan_counts *counts, struct row_source **out,
                               const char **resume_point, lochan_error *err);

/* Some rows of a batch that was read from a slice. */
struct found_rows {
    size_t slice;
    const uint32_t *rows; /* ascending */
    size_t count;
    uint64_t first_position;   /* of the batch in the base file; of no use if the slice has logs */
    const struct column *keys; /* of the whole batch, or NULL */
};

/* `begin` comes first, with the slices to be searched. The other two are called for several slices
 * at once, and for each in order. */
struct row_finder {
    lochan_status (*begin)(void *argument, struct slice_list slices, lochan_error *err);
    lochan_status (*take)(void *argument, const struct found_rows *rows, lochan_error *err);
    lochan_status (*end_slice)(void *argument, size_t slice, lochan_error *err);
    void *argument;
    bool wants_keys;
};

/* Passes on the rows of the snapshot for which `condition` is true. The slices live in `arena`. */
lochan_status scan_find_rows(const struct table *table, const char *condition,
                             struct scan_counts *counts, struct arena *arena,
                             const struct row_finder *finder, lochan_error *err);

#endif
