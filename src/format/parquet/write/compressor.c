#include "format/parquet/write/compressor.h"

#include <zstd.h>

/* Leaves room for a codec's overhead in a page header's 32 bits. */
#define GREATEST_BODY_BYTES (INT32_MAX - INT32_MAX / 4)
/* A smaller page teaches nothing. */
#define TELLING_BODY_BYTES 4096
/* After a page that compression did not shrink, this many go without. */
#define PAGES_TO_STORE 7
/* Not the first, so that a splice of a page or two pays for no trial. */
#define SMALL_TABLE_TRIAL_PAGE 3
#define SMALL_TABLE_LOG 10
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

/* A data page of version 1 must be in its chunk's codec, but zstd (RFC 8878) and gzip (RFC 1951 and
 * 1952) have blocks that hold bytes as they are. The other codecs give up quickly by themselves. */
static void store(enum parquet_codec codec, struct bytes body, struct buffer *out) {
    /* Four bytes of content size follow, and the window is 128 KiB. */
    static const uint8_t zstd_header[] = {0x28, 0xb5, 0x2f, 0xfd, 0x80, 0x38};
    static const uint8_t gzip_header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff};
    if (codec == PARQUET_ZSTD) {
        buffer_append(out, zstd_header, sizeof zstd_header);
        append_le(out, (uint32_t)body.size, 4);
        append_blocks(codec, body, out);
    } else {
        buffer_append(out, gzip_header, sizeof gzip_header);
        append_blocks(codec, body, out);
        append_le(out, parquet_crc(body), 4);
        append_le(out, (uint32_t)body.size, 4);
    }
}

lochan_status compress_body(struct parquet_codecs *codecs,
                            const struct parquet_write_options *options, struct bytes body,
                            struct workspace *work, lochan_error *err) {
    buffer_clear(&work->compressed);
    if (body.size > GREATEST_BODY_BYTES)
        return error_set(err, LOCHAN_REFUSED, "a row of %zu bytes is too large", body.size);
    return parquet_compress(codecs, options->codec, options->codec_level, body, &work->compressed,
                            err);
}

/* With a small hash table zstd finds only matches that are near. In keys, hashes and counters the
 * far ones are chance, and chasing them costs a fifth of the time and saves nothing. */
static lochan_status compress_with_small_table(struct workspace *work, struct buffer *out,
                                               lochan_error *err) {
    if (!work->zstd) work->zstd = ZSTD_createCCtx();
    buffer_clear(out);
    if (!work->zstd || !buffer_reserve(out, ZSTD_compressBound(work->body.size)))
        return error_no_memory(err);
    ZSTD_CCtx_setParameter(work->zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(work->zstd, ZSTD_c_hashLog, SMALL_TABLE_LOG);
    size_t size =
        ZSTD_compress2(work->zstd, out->data, out->capacity, work->body.data, work->body.size);
    if (ZSTD_isError(size)) return error_no_memory(err);
    out->size = size;
    return LOCHAN_OK;
}

lochan_status compress_by_habit(struct parquet_codecs *codecs,
                                const struct parquet_write_options *options,
                                struct compression_habits *habits, struct workspace *work,
                                lochan_error *err) {
    struct bytes body = buffer_bytes(&work->body);
    if (body.size < TELLING_BODY_BYTES || body.size > GREATEST_BODY_BYTES)
        return compress_body(codecs, options, body, work, err);
    if (habits->pages_to_store) {
        habits->pages_to_store--;
        buffer_clear(&work->compressed);
        store(options->codec, body, &work->compressed);
        return buffer_status(&work->compressed, err);
    }
    TRY(habits->small_table_suffices ? compress_with_small_table(work, &work->compressed, err)
                                     : compress_body(codecs, options, body, work, err));

    size_t size = work->compressed.size;
    bool is_zstd = options->codec == PARQUET_ZSTD;
    if ((is_zstd || options->codec == PARQUET_GZIP) && size > body.size - body.size / 64) {
        habits->pages_to_store = PAGES_TO_STORE;
    } else if (++habits->pages_compressed == SMALL_TABLE_TRIAL_PAGE && is_zstd &&
               (options->codec_level == 0 || options->codec_level == 1)) {
        TRY(compress_with_small_table(work, &work->scratch, err));
        habits->small_table_suffices = work->scratch.size <= size + size / 64;
    }
    return LOCHAN_OK;
}
