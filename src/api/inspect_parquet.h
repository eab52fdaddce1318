/* A Parquet file's structure, as a report. */
#ifndef LOCHAN_API_INSPECT_PARQUET_H
#define LOCHAN_API_INSPECT_PARQUET_H

#include <jansson.h>

#include "format/parquet/reader.h"

/* On success `out` is NULL if memory ran out. */
lochan_status inspect_parquet(struct parquet_reader *reader, json_t **out, lochan_error *err);

#endif
