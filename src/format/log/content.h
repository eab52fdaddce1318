/* The content of one block, read a piece at a time, as a row source with a single part. The
 * decoders of rows and of deletes put this struct first in their own. */
#ifndef LOCHAN_FORMAT_LOG_CONTENT_H
#define LOCHAN_FORMAT_LOG_CONTENT_H

#include "base/hash.h"
#include "format/log/layout.h"

struct log_content {
    struct row_source source;
    struct row_part part;
    /* Appends some rows to `out`, and sets `finished` after the last. */
    lochan_status (*decode)(struct log_content *content, struct batch *out, lochan_error *err);
    struct log_reader *reader;
    struct log_block block;
    struct arena arena;
    struct cursor unread; /* what is loaded and not yet decoded; BUFFER_SLACK follows it */
    uint64_t unloaded_bytes;
    uint64_t rows_read;
    bool claimed, finished;
    struct buffer loaded;
    XXH3_state_t *hash; /* NULL if the block has no checksum */
};

/* Allocates `size` zeroed bytes that start with a log_content, and takes the two numbers with which
 * a block's content starts: the version, which must be at least `least_version`, and `count`. Close
 * `*out` as a row source, also after a failure. */
lochan_status log_content_open(struct log_reader *reader, const struct log_block *block,
                               size_t size, uint32_t least_version, uint32_t *count,
                               struct log_content **out, lochan_error *err);

/* Makes `unread` at least `size` bytes long, or fails. The bytes may move. */
lochan_status log_content_load(struct log_content *content, uint64_t size, lochan_error *err);

/* The end of a function that opens a source: hands it over, or closes it and wraps the error. */
lochan_status log_content_deliver(struct log_reader *reader, const struct log_block *block,
                                  struct log_content *content, lochan_status status,
                                  struct row_source **out, lochan_error *err);

/* The error for asking a block for `what` it does not hold. */
lochan_status log_content_refuse(const struct log_block *block, const char *what,
                                 lochan_error *err);

#endif
