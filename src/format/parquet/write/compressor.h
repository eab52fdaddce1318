/* Compressing the pages of one chunk. They resemble each other, so what one page shows to be wasted
 * effort is not spent on the next. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_COMPRESSOR_H
#define LOCHAN_FORMAT_PARQUET_WRITE_COMPRESSOR_H

#include "format/parquet/write/workspace.h"
#include "format/parquet/writer.h"

/* What the pages of one encoding have shown so far. It starts zeroed. */
struct compression_habits {
    enum parquet_encoding encoding;
    unsigned pages_compressed;
    unsigned pages_to_store; /* without a try at compression */
    unsigned haste;
    bool is_settled; /* more haste has failed */
    double tolerated_shrinkage;
};

/* Both put their result in `work->compressed`. */
lochan_status compress_body(const struct parquet_write_options *options, struct bytes body,
                            struct workspace *work, lochan_error *err);
/* Compresses `work->body`. */
lochan_status compress_by_habit(const struct parquet_write_options *options,
                                struct compression_habits *habits, struct workspace *work,
                                lochan_error *err);

#endif
