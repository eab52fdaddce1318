/* Telling the remains of an unfinished write from damage to a committed one. Hudi skips both, and
 * so shows old rows as if they were current. */
#ifndef LOCHAN_SLICE_LOG_DAMAGE_H
#define LOCHAN_SLICE_LOG_DAMAGE_H

#include "format/log/reader.h"
#include "table/file_view.h"

/* LOCHAN_CORRUPT if bytes that a completed write put in the log are damaged. Costs nothing for a
 * log whose blocks are whole. */
lochan_status log_check_damage(const struct table *table, const struct log_file *file,
                               const struct log_reader *reader, lochan_error *err);

#endif
