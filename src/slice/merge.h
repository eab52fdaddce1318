/* Merging a slice, in two steps. The first reads only keys and ordering values, and decides what
 * the logs change in the base file. The second fetches the values of the log rows that won. So a
 * superseded row is never held, and no filter or projection can affect who wins. */
#ifndef LOCHAN_SLICE_MERGE_H
#define LOCHAN_SLICE_MERGE_H

#include "slice/key_edits.h"
#include "slice/log_set.h"

#define NO_POSITION UINT64_MAX
#define NO_RECORD UINT32_MAX

struct change {
    uint64_t position; /* of the base row that it replaces; NO_POSITION if it adds a row */
    uint32_t record;   /* the number of the log row; NO_RECORD for a delete */
};

/* It must stay where it was opened. */
struct merge {
    struct slice_source source;
    struct log_set logs;
    struct parquet_reader *base; /* NULL until merge_open_base, and without a base file */
    uint32_t record_count;
    /* Only with partial blocks, a uint32_t for each record: the next to supply the columns that it
     * lacks, or NO_RECORD. What a whole chain lacks comes from the base row. */
    struct buffer fallbacks;
};

/* Closing is safe after a failure, and on a zeroed merge. */
lochan_status merge_open(struct merge *merge, const struct slice_source *source, lochan_error *err);
/* Does nothing if it is open, or if the slice has none. */
lochan_status merge_open_base(struct merge *merge, lochan_error *err);
void merge_close(struct merge *merge);

/* Refuses to number more records than 32 bits can. */
lochan_status merge_check_record_count(const struct merge *merge, size_t more, lochan_error *err);

/* Fills `changes` with struct change, by position and then by record. `edits` may be NULL; their
 * rows are numbered on from the logs' records. */
lochan_status merge_decide(struct merge *merge, const struct key_edits *edits,
                           struct buffer *changes, lochan_error *err);

static inline uint32_t merge_fallback(const struct merge *merge, uint32_t record) {
    return record < BUFFER_COUNT(&merge->fallbacks, uint32_t)
               ? BUFFER_ITEMS(&merge->fallbacks, uint32_t)[record]
               : NO_RECORD;
}

#endif
