#include "format/parquet/write/compressor.h"

#include "base/limits.h"

/* Leaves room for a codec's overhead in a page header's 32 bits. */
#define GREATEST_BODY_BYTES (INT32_MAX - INT32_MAX / 4)
/* A smaller page teaches nothing. */
#define TELLING_BODY_BYTES 4096
/* After a page that compression did not shrink, this many go without. */
#define PAGES_TO_STORE 7
/* A column may change its nature, so haste is judged afresh after this many pages. */
#define PAGES_BETWEEN_TRIALS 32
#define TOLERATED_GROWTH 1.06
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

static lochan_status compress_in_haste(const struct parquet_write_options *options, unsigned haste,
                                       struct bytes body, struct workspace *work,
                                       lochan_error *err) {
    buffer_clear(&work->compressed);
    if (body.size > GREATEST_BODY_BYTES)
        return error_set(err, LOCHAN_REFUSED, "a row of %zu bytes is too large", body.size);
    TRY(parquet_compress(options->codec, (struct parquet_effort){options->codec_level, haste}, body,
                         &work->compressed, err));
    if (options->codec != PARQUET_ZSTD || body.size <= limit_expanded_bytes(work->compressed.size))
        return LOCHAN_OK;
    /* The reader would refuse a page that shrank so much, which only zstd can make. */
    buffer_clear(&work->compressed);
    store(options->codec, body, &work->compressed);
    return buffer_status(&work->compressed, err);
}

lochan_status compress_body(const struct parquet_write_options *options, struct bytes body,
                            struct workspace *work, lochan_error *err) {
    return compress_in_haste(options, 0, body, work, err);
}

static double shrinkage(const struct workspace *work) {
    return (double)work->compressed.size / (double)work->body.size;
}

/* In keys, hashes and counters most matches are chance, and chasing them costs up to half the time
 * and saves nothing. So each page tries more haste than the last, until one comes out too large. */
static lochan_status compress_with_zstd(const struct parquet_write_options *options,
                                        struct compression_habits *habits, struct workspace *work,
                                        lochan_error *err) {
    struct bytes body = buffer_bytes(&work->body);
    if (habits->pages_compressed++ % PAGES_BETWEEN_TRIALS == 0) {
        TRY(compress_in_haste(options, 0, body, work, err));
        habits->tolerated_shrinkage = shrinkage(work) * TOLERATED_GROWTH;
        habits->haste = 0;
        habits->is_settled = false;
        return LOCHAN_OK;
    }
    if (!habits->is_settled && habits->haste < PARQUET_GREATEST_HASTE) {
        TRY(compress_in_haste(options, habits->haste + 1, body, work, err));
        habits->is_settled = shrinkage(work) > habits->tolerated_shrinkage;
        habits->haste += !habits->is_settled;
        if (!habits->is_settled) return LOCHAN_OK;
    }
    return compress_in_haste(options, habits->haste, body, work, err);
}

lochan_status compress_by_habit(const struct parquet_write_options *options,
                                struct compression_habits *habits, struct workspace *work,
                                lochan_error *err) {
    struct bytes body = buffer_bytes(&work->body);
    if (body.size < TELLING_BODY_BYTES || body.size > GREATEST_BODY_BYTES)
        return compress_body(options, body, work, err);
    if (habits->pages_to_store) {
        habits->pages_to_store--;
        buffer_clear(&work->compressed);
        store(options->codec, body, &work->compressed);
        return buffer_status(&work->compressed, err);
    }
    bool is_zstd = options->codec == PARQUET_ZSTD;
    TRY(is_zstd && (options->codec_level == 0 || options->codec_level == 1)
            ? compress_with_zstd(options, habits, work, err)
            : compress_body(options, body, work, err));
    if ((is_zstd || options->codec == PARQUET_GZIP) &&
        work->compressed.size > body.size - body.size / 64)
        habits->pages_to_store = PAGES_TO_STORE;
    return LOCHAN_OK;
}
