/* A data page of version 1 must be in its chunk's codec, but zstd (RFC 8878) and gzip (RFC 1951 and
 * 1952) both have blocks that hold bytes as they are. */
#include "format/parquet/write/encoding.h"

#define BLOCK_BYTES 65535

static void append_le(struct buffer *out, uint32_t value, size_t size) {
    buffer_append(out, &value, size);
}

static void append_blocks(enum parquet_codec codec, struct bytes body, struct buffer *out) {
    size_t at = 0;
    do {
        uint32_t size = (uint32_t)MIN(body.size - at, BLOCK_BYTES);
        bool last = at + size == body.size;
        if (codec == PARQUET_ZSTD) {
            append_le(out, size << 3 | last, 3);
        } else {
            buffer_append_byte(out, last);
            append_le(out, size | ~size << 16, 4);
        }
        buffer_append(out, body.data + at, size);
        at += size;
    } while (at < body.size);
}

bool encode_stored(enum parquet_codec codec, struct bytes body, struct buffer *out) {
    /* Four bytes of content size follow, and the window is 128 KiB. */
    static const uint8_t zstd_header[] = {0x28, 0xb5, 0x2f, 0xfd, 0x80, 0x38};
    static const uint8_t gzip_header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff};
    if (codec == PARQUET_ZSTD) {
        buffer_append(out, zstd_header, sizeof zstd_header);
        append_le(out, (uint32_t)body.size, 4);
        append_blocks(codec, body, out);
    } else if (codec == PARQUET_GZIP) {
        buffer_append(out, gzip_header, sizeof gzip_header);
        append_blocks(codec, body, out);
        append_le(out, parquet_crc(body), 4);
        append_le(out, (uint32_t)body.size, 4);
    }
    return codec == PARQUET_ZSTD || codec == PARQUET_GZIP;
}
