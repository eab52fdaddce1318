/* Bringing a base file's edits, with their staged rows, to its writer. */
#ifndef LOCHAN_WRITE_APPLY_H
#define LOCHAN_WRITE_APPLY_H

#include "slice/base_writer.h"
#include "write/plan.h"

/* Merges every row group of the file with its edits. They and their staged rows take about
 * `budget_bytes` at most. */
lochan_status apply_edits(const struct write_plan *plan, const struct partition_plan *partition,
                          const struct file_plan *file, uint64_t budget_bytes,
                          struct base_writer *writer, lochan_error *err);

#endif
