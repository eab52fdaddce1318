/* Reading one base file under a plan. */
#ifndef LOCHAN_SCAN_FILE_SCAN_H
#define LOCHAN_SCAN_FILE_SCAN_H

#include "column/source.h"
#include "scan/plan.h"

struct file_scan {
    const struct scan_plan *plan;
    struct row_cursor cursor; /* without a source if the whole file is ruled out */
    struct batch stored;      /* in the file's types */
    /* Of the plan's `read` schema; the origin's `first_row` is the position in the file. */
    struct batch rows;
    /* uint32_t: the rows that meet the condition. Unused if the plan has none. */
    struct buffer matches;
};

/* `wanted_rows` lets it read less; it may still yield more. Closing is safe after a failure, and on
 * a zeroed scan. */
lochan_status file_scan_open(struct file_scan *scan, const struct scan_plan *plan,
                             const struct file_slice *file, uint64_t wanted_rows,
                             lochan_error *err);
/* Moves on to the next batch that has a match, and counts its matches; 0 means the end. */
lochan_status file_scan_next(struct file_scan *scan, size_t *count, lochan_error *err);
void file_scan_close(struct file_scan *scan);

#endif
