/* How an operation keeps to its memory setting. The work on one file group takes a lane, and there
 * are only as many lanes as the memory can furnish. Small file groups share one, and the threads
 * that are left over help with the columns of those that run. */
#ifndef LOCHAN_TABLE_BUDGET_H
#define LOCHAN_TABLE_BUDGET_H

#include "table/file_view.h"

/* In sixteenths of the budget. The shares that are held at one time add up to less than all of it,
 * which leaves room for pages, filters and the allocator's waste. */
enum budget_share {
    /* Throughout a write. */
    SHARE_STAGED_ROWS = 4,
    SHARE_EDITS = 1,
    /* While it is planned. */
    SHARE_PLANNED_KEYS = 6,
    SHARE_CONSULTED_LOGS = 2,
    SHARE_DEALT_ROWS = 4,
    /* While files are written, beside a row group in each lane. */
    SHARE_NEW_KEYS = 1,
    SHARE_REPLACEMENTS = 5,
    SHARE_REORGANIZED_ROWS = 7, /* where no write holds its rows */
    /* In a scan. */
    SHARE_SCANNED_LOGS = 6,
    SHARE_READ_AHEAD = 4,
};

/* The setting where none is given, in a control group with this limit. */
uint64_t budget_default_bytes(uint64_t limit_bytes);
/* The size of row groups where none is given. A writer holds a whole one. */
size_t budget_row_group_bytes(uint64_t memory_bytes);

/* The threads to run: those asked for, or one for each processor as far as the memory allows. */
size_t budget_threads(const struct settings *settings);

uint64_t budget_bytes(const struct table *table, enum budget_share share);
size_t budget_lanes(const struct table *table);

static inline uint64_t budget_of_lane(const struct table *table, enum budget_share share) {
    return budget_bytes(table, share) / budget_lanes(table);
}

static inline uint64_t budget_of_thread(const struct table *table, enum budget_share share) {
    return budget_bytes(table, share) / pool_thread_count(table->context->pool);
}

/* How many threads may read an input at once, each with its pages and a few batches. */
size_t budget_readers(const struct table *table);

/* Guesses at the memory that working on a slice, or on rows in memory, takes if nothing bounds it.
 */
uint64_t budget_weigh_slice(const struct file_slice *slice);
uint64_t budget_weigh_rows(uint64_t size_bytes);

/* As pool_run, in the lanes. `weigh` sums such guesses for an item. */
lochan_status budget_run(const struct table *table, size_t count, pool_task task, pool_weigh weigh,
                         void *argument, lochan_error *err);

#endif
