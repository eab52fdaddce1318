/* What a write will do to one snapshot of the table: which stored rows change, and which staged
 * rows are new. Making a plan writes nothing. */
#ifndef LOCHAN_WRITE_PLAN_H
#define LOCHAN_WRITE_PLAN_H

#include "write/stage.h"
#include "write/write.h"

struct edit {
    uint64_t position; /* in the base file */
    uint32_t row;      /* in the staged partition, or PARQUET_DELETE_ROW */
};

struct file_plan {
    struct file_slice file;
    struct buffer edits; /* struct edit, by position */
    bool holds_keys;     /* some of the write's, whether or not they change it */
    bool replaced;       /* by an overwrite */
};

struct partition_plan {
    const char *path;
    const struct staged_partition *staged; /* NULL if no rows of the input fall in it */
    struct arena arena;
    struct file_plan *files;
    size_t file_count;
    uint8_t *inserts;     /* a bit for each staged row */
    bool assumes_absence; /* of some key from the partition */
    struct write_result counts;
};

struct write_plan {
    const struct write_shape *shape;
    const struct staged_rows *staged; /* NULL for a delete by condition */
    struct partition_plan *partitions;
    size_t partition_count;
    bool reads_whole_table;
    struct arena arena;
};

/* For both, `out` is zeroed on entry; release it in any case. */
lochan_status plan_rows(const struct table *table, const struct staged_rows *staged,
                        struct write_plan *out, lochan_error *err);
lochan_status plan_delete_where(const struct table *table, const struct write_shape *shape,
                                const char *condition, struct write_plan *out, lochan_error *err);
void write_plan_release(struct write_plan *plan);

/* Sets the counts of rows and of the index's work. */
void write_plan_count(const struct write_plan *plan, struct write_result *result);

#endif
