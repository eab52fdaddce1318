/* Applying a file plan's edits by key, on a merge-on-read table. */
#ifndef LOCHAN_WRITE_DELTA_H
#define LOCHAN_WRITE_DELTA_H

#include "slice/base_writer.h"
#include "write/plan.h"

struct delta {
    const struct write_plan *plan;
    const struct partition_plan *partition;
    const struct file_plan *file;
    const struct base_format *format;
    struct row_counter *counter;
    struct write_stat *stat; /* names the new file, and gets its counts and size */
};

/* Both hold only a part of the edits at a time. */
lochan_status delta_write_log(const struct delta *delta, lochan_error *err);
/* The slice with its logs merged in, and then the edits. */
lochan_status delta_write_base(const struct delta *delta, lochan_error *err);

#endif
