/* Page headers, and reading a chunk's pages one at a time. */
#include <inttypes.h>

#include "base/checksum.h"
#include "base/limits.h"
#include "format/parquet/page.h"
#include "format/parquet/read/thrift.h"

enum {
    LEAST_READ_BYTES = 4096,
    /* Read after a page, since the next header most often fits in it. */
    READ_AHEAD_BYTES = 256,
};

static enum parquet_encoding read_encoding(struct thrift_decoder *in) {
    return (enum parquet_encoding)thrift_read_count(in);
}

/* A DataPageHeader, or the two fields that a DictionaryPageHeader shares with it. */
static void read_version_1(struct thrift_decoder *in, int32_t last_id,
                           struct parquet_page_header *header) {
    uint32_t seen = 0, required = (2U << last_id) - 2;
    THRIFT_EACH_FIELD(in, id) {
        seen |= thrift_id_bit(id);
        switch (id <= last_id ? id : 0) {
        case 1: header->value_count = thrift_read_count(in); break;
        case 2: header->encoding = read_encoding(in); break;
        case 3: header->definition_encoding = read_encoding(in); break;
        case 4: header->repetition_encoding = read_encoding(in); break;
        default: thrift_skip(in);
        }
    }
    thrift_require(in, (seen & required) == required);
}

static void read_version_2(struct thrift_decoder *in, struct parquet_page_header *header) {
    uint32_t seen = 0, required = (2U << 6) - 2;
    THRIFT_EACH_FIELD(in, id) {
        seen |= thrift_id_bit(id);
        switch (id) {
        case 1: header->value_count = thrift_read_count(in); break;
        case 2: header->null_count = thrift_read_i32(in); break;
        case 3: header->row_count = thrift_read_i32(in); break;
        case 4: header->encoding = read_encoding(in); break;
        case 5: header->definition_bytes = thrift_read_count(in); break;
        case 6: header->repetition_bytes = thrift_read_count(in); break;
        case 7: header->is_compressed = thrift_read_bool(in); break;
        default: thrift_skip(in);
        }
    }
    thrift_require(in, (seen & required) == required);
}

/* The id of the field that describes a page of this type. */
static int32_t detail_id(enum parquet_page_type type) {
    return type == PARQUET_DATA_PAGE         ? 5
           : type == PARQUET_DICTIONARY_PAGE ? 7
           : type == PARQUET_DATA_PAGE_V2    ? 8
                                             : 0;
}

lochan_status parquet_decode_page_header(struct bytes raw, struct parquet_page_header *out,
                                         size_t *size, lochan_error *err) {
    struct thrift_decoder decoder = thrift_decode(raw, NULL), *in = &decoder;
    uint32_t seen = 0;
    *out = (struct parquet_page_header){.is_compressed = true};
    THRIFT_EACH_FIELD(in, id) {
        seen |= thrift_id_bit(id);
        switch (id <= 4 || id == detail_id(out->type) ? id : 0) {
        case 1: out->type = (enum parquet_page_type)thrift_read_count(in); break;
        case 2: out->uncompressed_bytes = thrift_read_count(in); break;
        case 3: out->compressed_bytes = thrift_read_count(in); break;
        case 4: out->crc = (uint32_t)thrift_read_i32(in); break;
        case 5: read_version_1(in, 4, out); break;
        case 7: read_version_1(in, 2, out); break;
        case 8: read_version_2(in, out); break;
        default: thrift_skip(in);
        }
    }
    uint32_t required = 1U << 1 | 1U << 2 | 1U << 3 | thrift_id_bit(detail_id(out->type));
    thrift_require(in, (seen & required) == required);
    out->has_crc = seen & thrift_id_bit(4);
    *size = raw.size - in->in.left;
    return thrift_decoder_status(in, "a page's header", err);
}

void parquet_walk_start(struct parquet_walk *walk, struct storage_reader *file,
                        const struct parquet_chunk *chunk) {
    walk->file = file;
    walk->chunk = chunk;
    walk->offset = chunk->pages.offset;
    buffer_clear(&walk->window);
}

void parquet_walk_release(struct parquet_walk *walk) { buffer_release(&walk->window); }

static uint64_t chunk_bytes_from(const struct parquet_walk *walk, uint64_t offset) {
    uint64_t end = walk->chunk->pages.offset + walk->chunk->pages.size;
    return end - MIN(offset, end);
}

static struct bytes window_from(const struct parquet_walk *walk, uint64_t offset) {
    uint64_t skipped = offset - walk->window_offset;
    if (offset < walk->window_offset || skipped >= walk->window.size) return (struct bytes){0};
    return (struct bytes){walk->window.data + skipped, walk->window.size - (size_t)skipped};
}

static lochan_status move_window(struct parquet_walk *walk, uint64_t offset, uint64_t wanted,
                                 lochan_error *err) {
    size_t size = (size_t)MIN(MAX(wanted, LEAST_READ_BYTES), chunk_bytes_from(walk, offset));
    buffer_clear(&walk->window);
    if (!buffer_reserve(&walk->window, size)) return error_no_memory(err);
    TRY(storage_read_at(walk->file, offset, walk->window.data, size, err));
    walk->window_offset = offset;
    walk->window.size = size;
    return LOCHAN_OK;
}

static lochan_status damaged_page(uint64_t offset, const char *why, lochan_error *err) {
    return error_set(err, LOCHAN_CORRUPT, "the page at byte %" PRIu64 " %s", offset, why);
}

/* A header does not give its own size, so one that does not decode is tried with more bytes. */
static lochan_status read_header(struct parquet_walk *walk, struct parquet_page_header *header,
                                 size_t *size, lochan_error *err) {
    uint64_t most = MIN(chunk_bytes_from(walk, walk->offset), LIMIT_PAGE_HEADER_BYTES);
    for (;;) {
        struct bytes held = window_from(walk, walk->offset);
        if (parquet_decode_page_header(held, header, size, NULL) == LOCHAN_OK) return LOCHAN_OK;
        if (held.size >= most) return damaged_page(walk->offset, "has a damaged header", err);
        TRY(move_window(walk, walk->offset, MIN(held.size * 4, most), err));
    }
}

lochan_status parquet_walk_next(struct parquet_walk *walk, struct parquet_page *out,
                                lochan_error *err) {
    size_t header_size;
    *out = (struct parquet_page){.extent.offset = walk->offset};
    TRY(read_header(walk, &out->header, &header_size, err));
    out->header.is_compressed |= walk->chunk->always_compressed;
    out->extent.size = header_size + (uint64_t)out->header.compressed_bytes;
    if (out->extent.size > chunk_bytes_from(walk, walk->offset))
        return damaged_page(walk->offset, "runs past the end of its chunk", err);
    if (parquet_page_holds_data(&out->header) && out->header.value_count > walk->chunk->value_count)
        return damaged_page(walk->offset, "counts more values than its chunk", err);
    walk->offset += out->extent.size;
    return LOCHAN_OK;
}

lochan_status parquet_walk_load(struct parquet_walk *walk, struct parquet_page *page,
                                lochan_error *err) {
    struct parquet_extent extent = page->extent;
    if (window_from(walk, extent.offset).size < extent.size)
        TRY(move_window(walk, extent.offset, extent.size + READ_AHEAD_BYTES, err));
    size_t body_size = (size_t)page->header.compressed_bytes;
    page->raw = (struct bytes){window_from(walk, extent.offset).data, (size_t)extent.size};
    page->body = (struct bytes){page->raw.data + page->raw.size - body_size, body_size};
    if (page->header.has_crc && !checksum_matches(parquet_crc(page->body), page->header.crc))
        return damaged_page(extent.offset, "does not match its checksum", err);
    return LOCHAN_OK;
}
