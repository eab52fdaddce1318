/* Avro's binary encoding, to and from JSON values as container.h describes them. */
#ifndef LOCHAN_FORMAT_AVRO_DATUM_H
#define LOCHAN_FORMAT_AVRO_DATUM_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "format/avro/type.h"

/* Decodes `count` values, which must fill `data`, and appends them to the array `values`. The
 * memory that they take beyond the size of `data` comes out of `room_bytes`. */
lochan_status avro_decode(const struct avro_type *type, struct bytes data, uint64_t count,
                          uint64_t *room_bytes, json_t *values, lochan_error *err);

static inline lochan_status avro_refuse_expansion(lochan_error *err) {
    return error_set(err, LOCHAN_UNSUPPORTED, "the Avro file would expand past the limit");
}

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

/* A decimal's unscaled value: two's complement, most significant byte first. False if there are no
 * bytes, or it does not fit. */
static inline bool avro_decimal_from_bytes(struct bytes raw, int128 *out) {
    if (raw.size == 0) return false;
    uint8_t sign = raw.data[0] & 0x80 ? 0xff : 0;
    size_t at = 0;
    for (; raw.size - at > sizeof *out; at++)
        if (raw.data[at] != sign || (raw.data[at + 1] ^ sign) & 0x80) return false;
    uint128 value = sign ? ~(uint128)0 : 0;
    for (; at < raw.size; at++) value = value << 8 | raw.data[at];
    *out = (int128)value;
    return true;
}

#endif
