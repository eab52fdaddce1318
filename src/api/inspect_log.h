/* A log file's blocks, as a report. */
#ifndef LOCHAN_API_INSPECT_LOG_H
#define LOCHAN_API_INSPECT_LOG_H

#include <jansson.h>

#include "format/log/reader.h"

/* Reads every block, and reports what is wrong with one rather than failing. Moves `file`, also on
 * failure. On success `out` is NULL if memory ran out. */
lochan_status inspect_log(struct storage_reader *file, json_t **out, lochan_error *err);

#endif
