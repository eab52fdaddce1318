/* Reading one file slice under a plan. */
#ifndef LOCHAN_SCAN_FILE_SCAN_H
#define LOCHAN_SCAN_FILE_SCAN_H

#include "scan/plan.h"
#include "slice/slice_reader.h"

/* It must not move while it is open. */
struct file_scan {
    const struct scan_plan *plan;
    const struct selection *selection;
    const struct file_slice *slice;
    uint64_t wanted_rows;
    struct slice_reader *reader;
    bool is_counted;
    /* Of the selection's `read` schema. Where the slice has no logs, the origin's `first_row` is
     * the position in the base file. */
    struct batch rows;
    /* uint32_t: the rows that meet the condition. */
    struct buffer matches;
};

struct file_scan_request {
    const struct selection *selection;
    const struct table_state *state;
    size_t slice;         /* which of the state's */
    uint64_t wanted_rows; /* lets it read less, though it may yield more; 0 for all */
    bool is_counted;      /* the slice is among the files read already, or is not to be */
};

/* Closing is safe after a failure, and on a zeroed scan. */
lochan_status file_scan_open(struct file_scan *scan, const struct scan_plan *plan,
                             struct file_scan_request request, lochan_error *err);
/* Moves on to the next batch that has a match, and counts its matches; 0 means the end. */
lochan_status file_scan_next(struct file_scan *scan, size_t *count, lochan_error *err);
void file_scan_close(struct file_scan *scan);

/* The row of the batch that is its `index`th match. */
static inline uint32_t file_scan_match(const struct file_scan *scan, size_t index) {
    return scan->selection->condition ? BUFFER_ITEMS(&scan->matches, uint32_t)[index]
                                      : (uint32_t)index;
}

/* The selection's `index`th wanted column. */
static inline struct column *file_scan_column(const struct file_scan *scan, size_t index) {
    return &scan->rows.columns[scan->selection->places[index]];
}

/* Fills `out`, an empty batch of the plan's output, with `count` rows of the batch: these, or if
 * `rows` is NULL the first. The batch is used up. */
void file_scan_take(struct file_scan *scan, const uint32_t *rows, size_t count, bool as_deleted,
                    struct batch *out);

/* The memory for one slice's logs, and likewise for one thread's other needs. */
uint64_t scan_memory_share(const struct table *table);

#endif
