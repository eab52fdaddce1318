/* Writing a slice's merged rows as the next base file of its group. */
#ifndef LOCHAN_SLICE_SLICE_REWRITE_H
#define LOCHAN_SLICE_SLICE_REWRITE_H

#include "slice/key_edits.h"
#include "slice/slice_source.h"

struct slice_rewrite {
    const struct base_format *format; /* its `kept` is not used, and may be NULL */
    const struct file_slice *slice;   /* may lack a base file or logs */
    const char *file_name;            /* of the new base file, in the slice's partition */
    uint64_t memory_bytes;            /* for the logs' rows; 0 for no bound */
    const struct key_edits *edits;    /* NULL in a compaction */
    struct row_counter *counter;
};

/* Rows from the logs keep their commit time and sequence number. The file is written even if no row
 * is left. Sets the counts and the size of `stat`, which compare the new file with the old base
 * file. `counts` may be NULL. */
lochan_status slice_rewrite(const struct slice_rewrite *rewrite, struct write_stat *stat,
                            struct log_counts *counts, lochan_error *err);

#endif
