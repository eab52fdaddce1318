/* What goes into the merging of a slice, whether for a scan, a write or a compaction. */
#ifndef LOCHAN_SLICE_SLICE_SOURCE_H
#define LOCHAN_SLICE_SLICE_SOURCE_H

#include "column/key_set.h"
#include "table/file_view.h"

/* A slice to be merged. Everything is borrowed for as long as the merge lasts. */
struct slice_source {
    const struct table *table;
    const struct file_slice *slice;
    const struct field *schema; /* the table's, with the meta columns */
    const char *until;          /* log blocks of a later requested time are left out; may be NULL */
    uint64_t memory_bytes;      /* for the logs' keys, and then their rows; 0 for no bound */
};

/* What was merged, as a compaction's write stat reports it. */
struct log_counts {
    uint64_t files, size_bytes;
    uint64_t blocks, corrupt_blocks, rollback_blocks;
    uint64_t records; /* rows and deletes in the blocks that count */
    uint64_t keys;    /* distinct ones among them */
};

#endif
