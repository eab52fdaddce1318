/* The unit of writing. A task rewrites some file groups of one partition in turn. One task of a
 * partition also takes its new rows: it fills each of its files up to the target size, and then
 * starts new file groups until no row is left. Several tasks share the rows of a large load. On a
 * merge-on-read table the other tasks each add a log to one file group, where a log will do.
 *
 * With a bucket index each task has one bucket, and takes all of its new rows. */
#ifndef LOCHAN_WRITE_TASK_H
#define LOCHAN_WRITE_TASK_H

#include "commit/transaction.h"
#include "slice/base_writer.h"
#include "write/bucket_rows.h"
#include "write/insert_feed.h"

struct write_task {
    unsigned number;
    const struct partition_plan *partition;
    const struct file_plan **files;
    size_t file_count;
    struct insert_share inserts;       /* may have no rows */
    const struct bucket_rows *buckets; /* NULL unless it takes the new rows of `bucket` */
    uint32_t bucket;
    bool writes_log;
    uint64_t cost; /* roughly, in bytes to handle */

    struct arena arena;
    /* struct write_stat. Before the run it names the files that are likely to be written, and after
     * it describes those that were. */
    struct buffer stats;
};

struct write_tasks {
    struct write_task *tasks; /* the costliest first */
    size_t count;
    struct bucket_rows *buckets; /* with a bucket index, one for each partition of the plan */
    size_t partition_count;
};

/* A task's share of a partition's new rows would fill this many files if it did not compress. */
#define LEAST_SHARE_FILES 4

/* Picks small files until they have room for `new_bytes` of rows even if those do not compress, and
 * returns their count. `out` has room for all the partition's files. */
size_t place_choose_small_files(const struct table *table, const struct partition_plan *partition,
                                uint64_t new_bytes, const struct file_plan **out);

/* Decides where new rows go. `out` is zeroed on entry; release it in any case. */
lochan_status tasks_place(const struct table *table, const struct write_plan *plan,
                          struct write_tasks *out, lochan_error *err);
void write_tasks_release(struct write_tasks *tasks);

/* Establishes the transaction, which has been reserved. It is NULL if the format has a draft
 * folder, whose files need no announcing. */
lochan_status tasks_run(struct write_tasks *tasks, const struct write_plan *plan,
                        const struct base_format *format, struct transaction *transaction,
                        lochan_error *err);

/* Appends a struct write_stat for each file that the tasks have written. */
lochan_status tasks_gather_stats(const struct write_tasks *tasks, struct buffer *out,
                                 lochan_error *err);

#endif
