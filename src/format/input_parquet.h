/* A user's Parquet file as a source that is open only while it is being read. */
#ifndef LOCHAN_FORMAT_INPUT_PARQUET_H
#define LOCHAN_FORMAT_INPUT_PARQUET_H

#include "column/source.h"
#include "format/text/feed.h"

/* On success `file` has been moved and is zeroed. */
lochan_status input_parquet_source(struct user_file *file, struct row_source **out,
                                   lochan_error *err);

#endif
