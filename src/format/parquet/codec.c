#include "format/parquet/codec.h"

#include <brotli/decode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/cursor.h"

enum {
    ZSTD_DEFAULT_LEVEL = 1,
    GZIP_DEFAULT_LEVEL = 6,
    GZIP_MAX_LEVEL = 12,
    MOST_IDLE_CONTEXTS = 64
};

/* What one call needs. Each member is made on first use. */
struct contexts {
    ZSTD_DCtx *unzstd;
    ZSTD_CCtx *zstd;
    struct libdeflate_decompressor *gunzip;
    struct libdeflate_compressor *gzip;
    int gzip_level;
};

/* Contexts are kept for the life of the process, as many as there have been calls at once. Making
 * one of zstd's asks the processor for its features, which a virtual machine takes longer to answer
 * than to read a small file. There is no lock, so a fork cannot leave one held. */
static _Atomic(struct contexts *) idle[MOST_IDLE_CONTEXTS];

static struct contexts *borrow(void) {
    for (size_t i = 0; i < MOST_IDLE_CONTEXTS; i++) {
        struct contexts *contexts = atomic_load(&idle[i]) ? atomic_exchange(&idle[i], NULL) : NULL;
        if (contexts) return contexts;
    }
    /* Not from base/memory.h: like the libraries' own blocks, it belongs to no operation. */
    return calloc(1, sizeof(struct contexts));
}

static void give_back(struct contexts *contexts) {
    for (size_t i = 0; i < MOST_IDLE_CONTEXTS; i++) {
        struct contexts *none = NULL;
        if (atomic_compare_exchange_strong(&idle[i], &none, contexts)) return;
    }
    ZSTD_freeDCtx(contexts->unzstd);
    ZSTD_freeCCtx(contexts->zstd);
    libdeflate_free_decompressor(contexts->gunzip);
    libdeflate_free_compressor(contexts->gzip);
    free(contexts);
}

uint32_t parquet_crc(struct bytes body) { return libdeflate_crc32(0, body.data, body.size); }

/* ---- Decompressing ---- */

static lochan_status corrupt_unless(bool sound) { return sound ? LOCHAN_OK : LOCHAN_CORRUPT; }

static lochan_status from_snappy(struct bytes from, uint8_t *to, size_t size) {
    size_t made = size;
    snappy_status result = snappy_uncompress((const char *)from.data, from.size, (char *)to, &made);
    return corrupt_unless(result == SNAPPY_OK && made == size);
}

/* A page may hold several gzip members, or a zlib stream in their place. */
static lochan_status from_gzip(struct contexts *contexts, struct bytes from, uint8_t *to,
                               size_t size) {
    if (!contexts->gunzip) contexts->gunzip = libdeflate_alloc_decompressor();
    if (!contexts->gunzip) return LOCHAN_NO_MEMORY;
    if (from.data[0] != 0x1f)
        return corrupt_unless(libdeflate_zlib_decompress(contexts->gunzip, from.data, from.size, to,
                                                         size, NULL) == LIBDEFLATE_SUCCESS);
    for (size_t read = 0, filled = 0; filled < size;) {
        size_t taken, made;
        if (libdeflate_gzip_decompress_ex(contexts->gunzip, from.data + read, from.size - read,
                                          to + filled, size - filled, &taken,
                                          &made) != LIBDEFLATE_SUCCESS)
            return LOCHAN_CORRUPT;
        read += taken;
        filled += made;
    }
    return LOCHAN_OK;
}

static lochan_status from_zstd(struct contexts *contexts, struct bytes from, uint8_t *to,
                               size_t size) {
    if (!contexts->unzstd) contexts->unzstd = ZSTD_createDCtx();
    if (!contexts->unzstd) return LOCHAN_NO_MEMORY;
    return corrupt_unless(ZSTD_decompressDCtx(contexts->unzstd, to, size, from.data, from.size) ==
                          size);
}

static lochan_status from_brotli(struct bytes from, uint8_t *to, size_t size) {
    size_t made = size;
    BrotliDecoderResult result = BrotliDecoderDecompress(from.size, from.data, &made, to);
    return corrupt_unless(result == BROTLI_DECODER_RESULT_SUCCESS && made == size);
}

/* Returns the bytes made, or a negative number. */
static int from_lz4_block(struct bytes from, uint8_t *to, size_t capacity) {
    return LZ4_decompress_safe((const char *)from.data, (char *)to, (int)from.size, (int)capacity);
}

/* Hadoop gives the size of some output, then blocks that make it up, each after its own size. */
static bool from_lz4_frames(struct bytes from, uint8_t *to, size_t size) {
    struct cursor in = cursor_over(from);
    for (size_t filled = 0; filled < size;) {
        size_t end = filled + cursor_be32(&in);
        if (in.failed || end > size) return false;
        while (filled < end) {
            struct bytes block = cursor_take(&in, cursor_be32(&in));
            int made = in.failed ? -1 : from_lz4_block(block, to + filled, end - filled);
            if (made <= 0) return false;
            filled += (size_t)made;
        }
    }
    return true;
}

static lochan_status decompress(struct contexts *contexts, enum parquet_codec codec,
                                struct bytes from, uint8_t *to, size_t size) {
    switch (codec) {
    case PARQUET_UNCOMPRESSED: memcpy(to, from.data, size); return LOCHAN_OK;
    case PARQUET_SNAPPY: return from_snappy(from, to, size);
    case PARQUET_GZIP: return from_gzip(contexts, from, to, size);
    case PARQUET_BROTLI: return from_brotli(from, to, size);
    case PARQUET_ZSTD: return from_zstd(contexts, from, to, size);
    default:
        /* Old releases of parquet-cpp wrote a bare block under Hadoop's codec number. */
        if (codec == PARQUET_LZ4_HADOOP && from_lz4_frames(from, to, size)) return LOCHAN_OK;
        return corrupt_unless(from_lz4_block(from, to, size) == (int)size);
    }
}

/* The most bytes that one stored byte can become, so that a damaged size is caught before it is
 * allocated; 0 for a codec that cannot be read. */
static uint64_t greatest_ratio(enum parquet_codec codec) {
    switch (codec) {
    case PARQUET_UNCOMPRESSED: return 1;
    case PARQUET_SNAPPY: return 22;
    case PARQUET_LZ4_HADOOP:
    case PARQUET_LZ4_RAW: return 255;
    case PARQUET_GZIP: return 1032;
    case PARQUET_ZSTD: return 1U << 15;
    case PARQUET_BROTLI: return 1U << 22;
    default: return 0;
    }
}

lochan_status parquet_decompress(enum parquet_codec codec, struct bytes from, size_t size,
                                 struct buffer *out, lochan_error *err) {
    if (!greatest_ratio(codec))
        return error_set(err, LOCHAN_UNSUPPORTED, "the codec %s (%u) cannot be read",
                         parquet_codec_name(codec), (unsigned)codec);
    lochan_status status = LOCHAN_CORRUPT;
    if (MAX(size, from.size) <= INT32_MAX && size <= from.size * greatest_ratio(codec)) {
        if (!buffer_reserve(out, size)) return error_no_memory(err);
        if (size == 0) return LOCHAN_OK;
        struct contexts *contexts = borrow();
        if (!contexts) return error_no_memory(err);
        status = decompress(contexts, codec, from, out->data + out->size, size);
        give_back(contexts);
    }
    if (status == LOCHAN_NO_MEMORY) return error_no_memory(err);
    if (status != LOCHAN_OK)
        return error_set(err, status, "a page's %s data does not give the %zu bytes it should",
                         parquet_codec_name(codec), size);
    out->size += size;
    return LOCHAN_OK;
}

/* ---- Compressing. Each function returns false if memory ran out. ---- */

static bool to_snappy(struct bytes from, struct buffer *out) {
    size_t size = snappy_max_compressed_length(from.size);
    if (!buffer_reserve(out, size)) return false;
    char *to = (char *)out->data + out->size;
    if (snappy_compress((const char *)from.data, from.size, to, &size) != SNAPPY_OK) return false;
    out->size += size;
    return true;
}

static bool to_gzip(struct contexts *contexts, int level, struct bytes from, struct buffer *out) {
    level = level <= 0 ? GZIP_DEFAULT_LEVEL : MIN(level, GZIP_MAX_LEVEL);
    if (!contexts->gzip || contexts->gzip_level != level) {
        libdeflate_free_compressor(contexts->gzip);
        contexts->gzip = libdeflate_alloc_compressor(level);
        contexts->gzip_level = level;
    }
    if (!contexts->gzip) return false;
    size_t room = libdeflate_gzip_compress_bound(contexts->gzip, from.size);
    if (!buffer_reserve(out, room)) return false;
    size_t size =
        libdeflate_gzip_compress(contexts->gzip, from.data, from.size, out->data + out->size, room);
    out->size += size;
    return size > 0;
}

/* A small hash table finds only the matches that are near, and a stride looks at fewer places. zstd
 * stops coding literals once there is a stride, and has no stable name for the option that keeps
 * them coded. A release that refused it would only make this haste lose its trial. */
static void hasten(ZSTD_CCtx *zstd, unsigned haste) {
    enum { SMALL_TABLE_LOG = 10, LONG_MATCH = 7 };
    static const int strides[PARQUET_GREATEST_HASTE + 1] = {0, 0, 2, 8};
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, SMALL_TABLE_LOG);
    if (!strides[haste]) return;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, LONG_MATCH);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, strides[haste]);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_experimentalParam5, 1);
}

static bool to_zstd(struct contexts *contexts, struct parquet_effort effort, struct bytes from,
                    struct buffer *out) {
    if (!contexts->zstd) contexts->zstd = ZSTD_createCCtx();
    size_t room = ZSTD_compressBound(from.size);
    if (!contexts->zstd || !buffer_reserve(out, room)) return false;
    ZSTD_CCtx_reset(contexts->zstd, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(contexts->zstd, ZSTD_c_compressionLevel,
                           effort.level ? effort.level : ZSTD_DEFAULT_LEVEL);
    if (effort.haste) hasten(contexts->zstd, effort.haste);
    size_t size = ZSTD_compress2(contexts->zstd, out->data + out->size, room, from.data, from.size);
    if (ZSTD_isError(size)) return false;
    out->size += size;
    return true;
}

static bool to_lz4(struct bytes from, struct buffer *out) {
    int room = LZ4_compressBound((int)from.size);
    if (!buffer_reserve(out, (size_t)room)) return false;
    int size = LZ4_compress_default((const char *)from.data, (char *)out->data + out->size,
                                    (int)from.size, room);
    out->size += (size_t)size;
    return size > 0;
}

static bool compress(struct contexts *contexts, enum parquet_codec codec,
                     struct parquet_effort effort, struct bytes from, struct buffer *out) {
    switch (codec) {
    case PARQUET_SNAPPY: return to_snappy(from, out);
    case PARQUET_GZIP: return to_gzip(contexts, effort.level, from, out);
    case PARQUET_ZSTD: return to_zstd(contexts, effort, from, out);
    case PARQUET_LZ4_RAW: return to_lz4(from, out);
    default: buffer_append_bytes(out, from); return !out->failed;
    }
}

bool parquet_codec_is_writable(enum parquet_codec codec) {
    return codec == PARQUET_UNCOMPRESSED || codec == PARQUET_SNAPPY || codec == PARQUET_GZIP ||
           codec == PARQUET_ZSTD || codec == PARQUET_LZ4_RAW;
}

lochan_status parquet_compress(enum parquet_codec codec, struct parquet_effort effort,
                               struct bytes from, struct buffer *out, lochan_error *err) {
    if (!parquet_codec_is_writable(codec))
        return error_set(err, LOCHAN_UNSUPPORTED, "the codec %s cannot be written",
                         parquet_codec_name(codec));
    if (from.size > LZ4_MAX_INPUT_SIZE)
        return error_set(err, LOCHAN_REFUSED, "a page of %zu bytes is too large", from.size);
    if (!from.data) from = bytes_of("");
    struct contexts *contexts = borrow();
    if (!contexts) return error_no_memory(err);
    bool done = compress(contexts, codec, effort, from, out);
    give_back(contexts);
    return done ? LOCHAN_OK : error_no_memory(err);
}
