/* Avro's binary encoding, to and from JSON values as container.h describes them. */
#ifndef LOCHAN_FORMAT_AVRO_DATUM_H
#define LOCHAN_FORMAT_AVRO_DATUM_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "format/avro/type.h"

/* Decodes `count` values, which must fill `data`, and appends them to the array `values`. */
lochan_status avro_decode(const struct avro_type *type, struct bytes data, uint64_t count,
                          json_t *values, lochan_error *err);

/* A union takes the first branch that suits the value. The caller checks `out` for failure. */
lochan_status avro_encode(const struct avro_type *type, const json_t *value, struct buffer *out,
                          lochan_error *err);

/* Avro's bytes and strings: a length, then the content. */
static inline struct bytes avro_take_bytes(struct cursor *cursor) {
    return cursor_take(cursor, (uint64_t)cursor_zigzag(cursor));
}

static inline void avro_append_bytes(struct buffer *out, struct bytes content) {
    buffer_append_zigzag(out, (int64_t)content.size);
    buffer_append_bytes(out, content);
}

/* The number of items in the next block of an array or map; 0 at its end. */
static inline uint64_t avro_take_block_count(struct cursor *cursor) {
    int64_t count = cursor_zigzag(cursor);
    if (count >= 0) return (uint64_t)count;
    (void)cursor_zigzag(cursor); /* the block's size in bytes */
    return 0 - (uint64_t)count;
}

#endif
