/* The framing of a block: header, compression and checksums. */
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "base/checksum.h"
#include "base/memory.h"
#include "format/hfile/layout.h"

enum checksum_kind { CHECKSUM_NONE, CHECKSUM_CRC32, CHECKSUM_CRC32C };

enum {
    CHECKSUM_SPAN_BYTES = 16384,
    DEFLATE_BEST_RATIO = 1032,
    /* Data blocks are small and alike, so most are deflated with Huffman codes that were made for
     * an earlier one. That is three times as fast as making codes for each, and as compact. */
    FIRST_SAMPLED_BLOCK = 4,
    BLOCKS_PER_SAMPLE = 256,
    LARGEST_SMALL_BLOCK_BYTES = 16 << 10,
};

struct hfile_compressor {
    uint64_t small_block_count;
    struct isal_zstream stream;
    struct isal_huff_histogram sample;
    struct isal_hufftables codes;
    uint8_t room[ISAL_DEF_LVL1_SMALL];
};

struct hfile_compressor *hfile_compressor_open(void) {
    struct hfile_compressor *compressor = mem_alloc(sizeof *compressor);
    if (compressor) compressor->small_block_count = 0;
    return compressor;
}

/* NULL if the block is to have codes of its own. */
static struct isal_hufftables *choose_codes(struct hfile_compressor *compressor, const char *magic,
                                            struct bytes payload) {
    if (strcmp(magic, HFILE_DATA_MAGIC) != 0 || payload.size > LARGEST_SMALL_BLOCK_BYTES)
        return NULL;
    uint64_t number = compressor->small_block_count++;
    if (number % BLOCKS_PER_SAMPLE == FIRST_SAMPLED_BLOCK) {
        memset(&compressor->sample, 0, sizeof compressor->sample);
        isal_update_histogram((uint8_t *)payload.data, (int)payload.size, &compressor->sample);
        if (isal_create_hufftables(&compressor->codes, &compressor->sample) != 0)
            compressor->small_block_count = number = 0;
    }
    return number >= FIRST_SAMPLED_BLOCK ? &compressor->codes : NULL;
}

/* What does not shrink is stored as it is, in pieces of 64 KiB. */
static size_t most_deflated_bytes(size_t size) { return size + size / 1024 + 512; }

/* Returns the size, or 0 on failure. */
static size_t deflate_payload(struct hfile_compressor *compressor, const char *magic,
                              struct bytes payload, uint8_t *to) {
    struct isal_zstream *stream = &compressor->stream;
    struct isal_hufftables *codes = choose_codes(compressor, magic, payload);
    isal_deflate_stateless_init(stream);
    if (codes && isal_deflate_set_hufftables(stream, codes, IGZIP_HUFFTABLE_CUSTOM) != COMP_OK)
        return 0;
    stream->level = codes ? 0 : 1;
    stream->level_buf = compressor->room;
    stream->level_buf_size = sizeof compressor->room;
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)payload.data;
    stream->avail_in = (uint32_t)payload.size;
    stream->next_out = to;
    stream->avail_out = (uint32_t)most_deflated_bytes(payload.size);
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

static size_t count_spans(size_t size, size_t span_bytes) {
    return (size + span_bytes - 1) / span_bytes;
}

static uint32_t checksum_span(enum checksum_kind kind, struct bytes covered, size_t span_bytes,
                              size_t index) {
    size_t start = index * span_bytes;
    struct bytes span = {covered.data + start, MIN(span_bytes, covered.size - start)};
    if (kind == CHECKSUM_CRC32) return libdeflate_crc32(0, span.data, span.size);
    return ~crc32_iscsi((uint8_t *)span.data, (int)span.size, UINT32_MAX);
}

lochan_status hfile_block_pack(const char *magic, struct bytes payload, uint64_t previous_offset,
                               struct hfile_compressor *compressor, struct buffer *out,
                               lochan_error *err) {
    size_t most_covered = HFILE_HEADER_BYTES + most_deflated_bytes(payload.size);
    if (!buffer_reserve(out, most_covered + 4 * count_spans(most_covered, CHECKSUM_SPAN_BYTES)))
        return error_no_memory(err);
    uint8_t *block = out->data + out->size, *body = block + HFILE_HEADER_BYTES;
    if (!payload.data) payload = bytes_of("");
    size_t stored = payload.size;
    if (!compressor)
        memcpy(body, payload.data, payload.size);
    else if (!(stored = deflate_payload(compressor, magic, payload, body)))
        return error_set(err, LOCHAN_IO, "an HFile block could not be compressed");
    struct bytes covered = {block, HFILE_HEADER_BYTES + stored};
    size_t spans = count_spans(covered.size, CHECKSUM_SPAN_BYTES);
    memcpy(block, magic, HFILE_MAGIC_BYTES);
    store_be32(block + 8, (uint32_t)(stored + 4 * spans));
    store_be32(block + 12, (uint32_t)payload.size);
    store_le64(block + 16, __builtin_bswap64(previous_offset));
    block[24] = CHECKSUM_CRC32C;
    store_be32(block + 25, CHECKSUM_SPAN_BYTES);
    store_be32(block + 29, (uint32_t)covered.size);
    for (size_t i = 0; i < spans; i++)
        store_be32(body + stored + 4 * i,
                   checksum_span(CHECKSUM_CRC32C, covered, CHECKSUM_SPAN_BYTES, i));
    out->size += covered.size + 4 * spans;
    return LOCHAN_OK;
}

static bool has_right_checksums(uint8_t kind, struct bytes covered, uint32_t span_bytes,
                                struct bytes checksums) {
    if (kind == CHECKSUM_NONE) return true;
    if (kind > CHECKSUM_CRC32C || span_bytes == 0 || span_bytes > INT32_MAX) return false;
    size_t spans = count_spans(covered.size, span_bytes);
    if (checksums.size != 4 * spans) return false;
    for (size_t i = 0; i < spans; i++)
        if (!checksum_matches(checksum_span(kind, covered, span_bytes, i),
                              load_be32(checksums.data + 4 * i)))
            return false;
    return true;
}

static lochan_status inflate_payload(struct libdeflate_decompressor *decompressor, size_t size,
                                     struct buffer *room, struct bytes *payload,
                                     lochan_error *err) {
    if (size / DEFLATE_BEST_RATIO <= payload->size) {
        buffer_clear(room);
        if (!buffer_extend(room, size)) return error_no_memory(err);
        enum libdeflate_result result = libdeflate_gzip_decompress(
            decompressor, payload->data, payload->size, room->data, size, NULL);
        *payload = buffer_bytes(room);
        if (result == LIBDEFLATE_SUCCESS) return LOCHAN_OK;
    }
    return error_set(err, LOCHAN_CORRUPT, "a block cannot be decompressed");
}

lochan_status hfile_block_unpack(struct cursor *from, const char *magic,
                                 struct libdeflate_decompressor *decompressor, struct buffer *room,
                                 struct bytes *payload, lochan_error *err) {
    const uint8_t *start = from->at;
    bool has_magic = bytes_is(cursor_take(from, HFILE_MAGIC_BYTES), magic);
    uint32_t body_bytes = cursor_be32(from), payload_bytes = cursor_be32(from);
    (void)cursor_be64(from); /* the previous block */
    uint8_t checksum_kind = cursor_byte(from);
    uint32_t span_bytes = cursor_be32(from), covered_bytes = cursor_be32(from);
    struct cursor body = cursor_over(cursor_take(from, body_bytes));
    *payload = cursor_take(&body, (uint64_t)covered_bytes - HFILE_HEADER_BYTES);
    if (!has_magic || from->failed || body.failed ||
        (!decompressor && payload->size != payload_bytes))
        return error_set(err, LOCHAN_CORRUPT, "a %s block is missing or has a damaged header",
                         magic);
    if (!has_right_checksums(checksum_kind, (struct bytes){start, covered_bytes}, span_bytes,
                             (struct bytes){body.at, body.left}))
        return error_set(err, LOCHAN_CORRUPT, "a block does not match its checksum");
    return decompressor ? inflate_payload(decompressor, payload_bytes, room, payload, err)
                        : LOCHAN_OK;
}
