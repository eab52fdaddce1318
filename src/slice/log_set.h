/* The blocks of a slice's logs that count, in the order of their merging. */
#ifndef LOCHAN_SLICE_LOG_SET_H
#define LOCHAN_SLICE_LOG_SET_H

#include "format/log/reader.h"
#include "slice/projector.h"

struct counted_block {
    size_t file, index; /* among the slice's logs, and in that file */
    const char *instant;
    enum log_block_type type;
    bool partial;
    uint64_t content_bytes;
    /* The rows of all data blocks are numbered in one run, as a reduction reads them. */
    uint32_t first_record, record_count;
};

struct log_set {
    const struct slice_source *source;
    struct arena arena;
    struct log_schemas *schemas;
    struct log_reader **readers; /* for each file; NULL while it is closed */
    size_t last_opened;
    struct buffer blocks; /* struct counted_block */
    bool has_partial_blocks;
    struct log_counts counts;
};

/* Borrows `source`. Closing is safe after a failure, and on a zeroed set. */
lochan_status log_set_open(struct log_set *set, const struct slice_source *source,
                           lochan_error *err);
void log_set_close(struct log_set *set);

static inline size_t log_set_count(const struct log_set *set) {
    return BUFFER_COUNT(&set->blocks, struct counted_block);
}

static inline struct counted_block *log_set_block(const struct log_set *set, size_t index) {
    return &BUFFER_ITEMS(&set->blocks, struct counted_block)[index];
}

/* One block can be read at a time: close what these open before the next call. */
lochan_status log_set_rows(struct log_set *set, const struct counted_block *block,
                           struct projector *projector, struct projected_rows *out,
                           lochan_error *err);
lochan_status log_set_deletes(struct log_set *set, const struct counted_block *block,
                              const struct field *ordering, struct row_source **out,
                              lochan_error *err);

#endif
