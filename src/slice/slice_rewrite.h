/* Writing a slice's merged rows as the next base file of its group. */
#ifndef LOCHAN_SLICE_SLICE_REWRITE_H
#define LOCHAN_SLICE_SLICE_REWRITE_H

#include "column/key_set.h"
#include "slice/base_writer.h"
#include "slice/slice_reader.h"

/* Changes that are made on top of the merged rows, whatever their ordering values. */
struct key_edits {
    const struct key_set *keys;
    /* For each key a row of `rows`, which is added if the key is not live, or PARQUET_DELETE_ROW.
     */
    const uint32_t *sources;
    const struct batch *rows; /* the data columns, complete; they get the new file's instant */
};

/* What was merged, as a compaction's write stat reports it. */
struct log_counts {
    uint64_t files, size_bytes;
    uint64_t blocks, corrupt_blocks, rollback_blocks;
    uint64_t records; /* rows and deletes in the blocks that count */
    uint64_t keys;    /* distinct ones among them */
};

struct slice_rewrite {
    const struct base_format *format; /* its `kept` is not used, and may be NULL */
    const struct file_slice *slice;   /* may lack a base file or logs */
    const char *file_name;            /* of the new base file, in the slice's partition */
    uint64_t memory_bytes;            /* for the logs' rows; 0 for no bound */
    const struct key_edits *edits;    /* NULL in a compaction */
    struct row_counter *counter;      /* numbers the rows of the edits */
};

/* Rows from the logs keep their commit time and sequence number. The file is written even if no row
 * is left. Sets the counts and the size of `stat`, which compare the new file with the old base
 * file. `counts` may be NULL. */
lochan_status slice_rewrite(const struct slice_rewrite *rewrite, struct write_stat *stat,
                            struct log_counts *counts, lochan_error *err);

#endif
