#include "format/hfile/writer.h"

#include "base/limits.h"
#include "base/memory.h"
#include "format/bloom/bloom.h"
#include "format/hfile/layout.h"

enum {
    /* A lookup inflates a whole block for each key, so blocks are far smaller than Hudi's 1 MiB. */
    DEFAULT_BLOCK_BYTES = 4 << 10,
    /* Hudi reads every leaf when it opens a file, each with a request of its own. */
    DEFAULT_LEAF_BYTES = 128 << 10,
    FLUSHED_BYTES = 256 << 10,
    FILTER_BATCH_KEYS = 1024,
    CELL_OVERHEAD_BYTES = 4 + 4 + 2 + HFILE_KEY_TAIL_BYTES + 1,
    TYPE_PUT = 4,
    TYPE_BEFORE_ALL = 0xff,
};

#define FILTER_FALSE_POSITIVE_RATE 0.01
#define NO_BLOCK UINT64_MAX
#define COMPARATOR "org.apache.hudi.io.storage.HoodieHBaseKVComparator"

/* The entries of an index block to be: i64 offset, i32 size, key. */
struct index_block {
    struct buffer entries;
    struct buffer ends; /* uint32_t */
};

struct hfile_writer {
    struct storage_writer *file;
    struct hfile_write_options options;
    struct hfile_compressor *compressor;
    struct buffer unflushed;
    uint64_t flushed_bytes, uncompressed_bytes, index_bytes;
    uint64_t last_data_offset, last_leaf_offset;
    struct buffer payload;   /* of the block at hand */
    struct buffer separator; /* its key in the index */
    struct index_block leaf, root;
    struct buffer first_row, last_row;
    uint64_t cell_count, row_bytes, value_bytes;
    struct bloom_builder filter;
    struct column unfiltered; /* keys that are yet to be added to the filter */
};

static lochan_status prepare(struct hfile_writer *writer, lochan_error *err) {
    static const struct field key_field = {.name = "key", .type = TYPE_STRING};
    struct hfile_write_options *options = &writer->options;
    if (!options->block_bytes) options->block_bytes = DEFAULT_BLOCK_BYTES;
    if (!options->leaf_bytes) options->leaf_bytes = DEFAULT_LEAF_BYTES;
    writer->last_data_offset = writer->last_leaf_offset = NO_BLOCK;
    if (!options->is_uncompressed && !(writer->compressor = hfile_compressor_open()))
        return error_no_memory(err);
    if (!options->has_filter) return LOCHAN_OK;
    TRY(column_init(&writer->unfiltered, &key_field, err));
    return bloom_builder_init(&writer->filter, options->expected_cells, FILTER_FALSE_POSITIVE_RATE,
                              true, err);
}

lochan_status hfile_writer_open(struct storage_writer *file,
                                const struct hfile_write_options *options,
                                struct hfile_writer **out, lochan_error *err) {
    struct hfile_writer *writer = *out = mem_calloc(1, sizeof *writer);
    if (!writer) return error_no_memory(err);
    writer->file = file;
    writer->options = *options;
    lochan_status status = prepare(writer, err);
    if (status == LOCHAN_OK) return status;
    hfile_writer_close(writer);
    *out = NULL;
    return status;
}

void hfile_writer_close(struct hfile_writer *writer) {
    if (!writer) return;
    struct buffer *buffers[] = {&writer->unflushed,    &writer->payload,   &writer->separator,
                                &writer->leaf.entries, &writer->leaf.ends, &writer->root.entries,
                                &writer->root.ends,    &writer->first_row, &writer->last_row};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_release(buffers[i]);
    mem_free(writer->compressor);
    bloom_builder_release(&writer->filter);
    column_release(&writer->unfiltered);
    mem_free(writer);
}

uint64_t hfile_writer_size_bytes(const struct hfile_writer *writer) {
    return writer->flushed_bytes + writer->unflushed.size;
}

struct bytes hfile_writer_content(const struct hfile_writer *writer) {
    return buffer_bytes(&writer->unflushed);
}

/* ---- Blocks ---- */

static void store_key(uint8_t *to, struct bytes row, uint8_t type) {
    static const uint8_t no_family_latest_time[] = {0,    0x7f, 0xff, 0xff, 0xff,
                                                    0xff, 0xff, 0xff, 0xff};
    to[0] = (uint8_t)(row.size >> 8);
    to[1] = (uint8_t)row.size;
    memcpy(to + 2, row.data, row.size);
    memcpy(to + 2 + row.size, no_family_latest_time, sizeof no_family_latest_time);
    to[2 + row.size + sizeof no_family_latest_time] = type;
}

static void append_key(struct buffer *out, struct bytes row, uint8_t type) {
    uint8_t *to = buffer_extend(out, 2 + row.size + HFILE_KEY_TAIL_BYTES);
    if (to) store_key(to, row, type);
}

static lochan_status flush(struct hfile_writer *writer, size_t least_bytes, lochan_error *err) {
    TRY(buffer_status(&writer->unflushed, err));
    if (!writer->file || writer->unflushed.size < least_bytes) return LOCHAN_OK;
    TRY(storage_write(writer->file, buffer_bytes(&writer->unflushed), err));
    writer->flushed_bytes += writer->unflushed.size;
    buffer_clear(&writer->unflushed);
    return LOCHAN_OK;
}

/* Writes the payload as a block. `offset` goes from that of the last such block to its own. */
static lochan_status write_block(struct hfile_writer *writer, const char *magic, uint64_t *offset,
                                 lochan_error *err) {
    TRY(buffer_status(&writer->payload, err));
    uint64_t previous_offset = *offset;
    *offset = hfile_writer_size_bytes(writer);
    TRY(hfile_block_pack(magic, buffer_bytes(&writer->payload), previous_offset, writer->compressor,
                         &writer->unflushed, err));
    writer->uncompressed_bytes += HFILE_HEADER_BYTES + writer->payload.size;
    buffer_clear(&writer->payload);
    return flush(writer, FLUSHED_BYTES, err);
}

/* ---- The index ---- */

enum { PLACE_BYTES = 8 + 4 };

static size_t index_count(const struct index_block *index) {
    return BUFFER_COUNT(&index->ends, uint32_t);
}

static struct bytes index_entry(const struct index_block *index, size_t at) {
    const uint32_t *ends = BUFFER_ITEMS(&index->ends, uint32_t);
    uint32_t start = at ? ends[at - 1] : 0;
    return (struct bytes){index->entries.data + start, ends[at] - start};
}

static struct bytes index_key(const struct index_block *index, size_t at) {
    struct bytes entry = index_entry(index, at);
    return (struct bytes){entry.data + PLACE_BYTES, entry.size - PLACE_BYTES};
}

/* For the block that was just written. */
static lochan_status index_add(const struct hfile_writer *writer, struct index_block *index,
                               uint64_t offset, struct bytes key, lochan_error *err) {
    buffer_append_big_endian(&index->entries, 8, offset);
    buffer_append_big_endian(&index->entries, 4, hfile_writer_size_bytes(writer) - offset);
    buffer_append_bytes(&index->entries, key);
    uint32_t end = (uint32_t)index->entries.size;
    buffer_append(&index->ends, &end, sizeof end);
    TRY(buffer_status(&index->entries, err));
    return buffer_status(&index->ends, err);
}

static lochan_status write_leaf(struct hfile_writer *writer, lochan_error *err) {
    struct index_block *leaf = &writer->leaf;
    struct buffer *out = &writer->payload;
    buffer_append_big_endian(out, 4, index_count(leaf));
    buffer_append_big_endian(out, 4, 0);
    for (size_t i = 0; i < index_count(leaf); i++)
        buffer_append_big_endian(out, 4, BUFFER_ITEMS(&leaf->ends, uint32_t)[i]);
    buffer_append_bytes(out, buffer_bytes(&leaf->entries));
    writer->index_bytes += out->size;
    TRY(write_block(writer, HFILE_LEAF_MAGIC, &writer->last_leaf_offset, err));
    TRY(index_add(writer, &writer->root, writer->last_leaf_offset, index_key(leaf, 0), err));
    buffer_clear(&leaf->entries);
    buffer_clear(&leaf->ends);
    return LOCHAN_OK;
}

static void append_root(const struct index_block *index, struct buffer *out) {
    for (size_t i = 0; i < index_count(index); i++) {
        struct bytes key = index_key(index, i);
        size_t width = key.size > 0xff ? 2 : 1;
        buffer_append(out, index_entry(index, i).data, PLACE_BYTES);
        if (key.size > 0x7f) buffer_append_byte(out, (uint8_t)(0x90 - width));
        buffer_append_big_endian(out, width, key.size);
        buffer_append_bytes(out, key);
    }
}

/* ---- Cells ---- */

static lochan_status end_data_block(struct hfile_writer *writer, lochan_error *err) {
    TRY(buffer_status(&writer->separator, err));
    TRY(write_block(writer, HFILE_DATA_MAGIC, &writer->last_data_offset, err));
    return index_add(writer, &writer->leaf, writer->last_data_offset,
                     buffer_bytes(&writer->separator), err);
}

/* The index has just enough of a block's first row to tell it from the row before. */
static lochan_status start_data_block(struct hfile_writer *writer, struct bytes row,
                                      lochan_error *err) {
    if (writer->leaf.entries.size >= writer->options.leaf_bytes) TRY(write_leaf(writer, err));
    struct bytes last = buffer_bytes(&writer->last_row);
    size_t shared = 0;
    while (shared < last.size && last.data[shared] == row.data[shared]) shared++;
    buffer_clear(&writer->separator);
    if (writer->cell_count) {
        append_key(&writer->separator, (struct bytes){row.data, shared + 1}, TYPE_BEFORE_ALL);
        return LOCHAN_OK;
    }
    append_key(&writer->separator, row, TYPE_PUT);
    buffer_append_bytes(&writer->first_row, row);
    return buffer_status(&writer->first_row, err);
}

static lochan_status fill_filter(struct hfile_writer *writer, lochan_error *err) {
    TRY(column_status(&writer->unfiltered, err));
    bloom_builder_add(&writer->filter, &writer->unfiltered, 0, writer->unfiltered.length);
    column_clear(&writer->unfiltered);
    return LOCHAN_OK;
}

lochan_status hfile_writer_add(struct hfile_writer *writer, struct bytes key, struct bytes value,
                               lochan_error *err) {
    if (key.size > LIMIT_INDEX_KEY_BYTES || value.size > LIMIT_HFILE_VALUE_BYTES)
        return error_set(err, LOCHAN_REFUSED, "key '%.*s' or its value is too long for an HFile",
                         BYTES_QUOTED(key));
    if (bytes_compare(key, buffer_bytes(&writer->last_row)) <= 0)
        return error_set(err, LOCHAN_CORRUPT, "key '%.*s' is empty, repeated or out of order",
                         BYTES_QUOTED(key));
    if (!writer->payload.size) TRY(start_data_block(writer, key, err));
    size_t key_bytes = 2 + key.size + HFILE_KEY_TAIL_BYTES;
    uint8_t *cell = buffer_extend(&writer->payload, CELL_OVERHEAD_BYTES + key.size + value.size);
    writer->last_row.size = 0;
    buffer_append_bytes(&writer->last_row, key);
    if (!cell || writer->last_row.failed) return error_no_memory(err);
    store_be32(cell, (uint32_t)key_bytes);
    store_be32(cell + 4, (uint32_t)value.size);
    store_key(cell + 8, key, TYPE_PUT);
    if (value.size) memcpy(cell + 8 + key_bytes, value.data, value.size);
    cell[8 + key_bytes + value.size] = 0;
    writer->cell_count++;
    writer->row_bytes += key.size;
    writer->value_bytes += value.size;
    if (writer->options.has_filter) column_append_bytes(&writer->unfiltered, key);
    if (writer->unfiltered.length == FILTER_BATCH_KEYS) TRY(fill_filter(writer, err));
    return writer->payload.size >= writer->options.block_bytes ? end_data_block(writer, err)
                                                               : LOCHAN_OK;
}

/* ---- The end of the file ---- */

static void append_sized(struct buffer *out, struct bytes content) {
    buffer_append_varint(out, content.size);
    buffer_append_bytes(out, content);
}

static void append_field(struct buffer *out, unsigned number, struct bytes content) {
    buffer_append_byte(out, (uint8_t)(number << 3 | 2));
    append_sized(out, content);
}

static void append_info(struct buffer *pairs, const char *name, struct bytes value) {
    struct buffer pair = {0};
    append_field(&pair, 1, bytes_of(name));
    append_field(&pair, 2, value);
    append_field(pairs, 1, buffer_bytes(&pair));
    pairs->failed |= pair.failed;
    buffer_release(&pair);
}

static void append_info_number(struct buffer *pairs, const char *name, size_t width,
                               uint64_t value) {
    uint64_t swapped = __builtin_bswap64(value);
    append_info(pairs, name, (struct bytes){(uint8_t *)&swapped + sizeof swapped - width, width});
}

/* By name, as HBase has them. */
static void append_file_info(struct hfile_writer *writer, struct buffer *out) {
    struct buffer pairs = {0}, *last_key = &writer->separator;
    uint64_t count = writer->cell_count;
    append_info_number(&pairs, "KEY_VALUE_VERSION", 4, 1);
    append_info_number(&pairs, "MAX_MEMSTORE_TS_KEY", 8, 0);
    if (writer->options.has_filter)
        append_info(&pairs, "bloomFilterTypeCode", bytes_of("DYNAMIC_V0"));
    append_info_number(&pairs, "hfile.AVG_KEY_LEN", 4,
                       count ? writer->row_bytes / count + 2 + HFILE_KEY_TAIL_BYTES : 0);
    append_info_number(&pairs, "hfile.AVG_VALUE_LEN", 4, count ? writer->value_bytes / count : 0);
    append_info_number(&pairs, "hfile.CREATE_TIME_TS", 8, 0);
    if (count) {
        buffer_clear(last_key);
        append_key(last_key, buffer_bytes(&writer->last_row), TYPE_PUT);
        append_info(&pairs, "hfile.LASTKEY", buffer_bytes(last_key));
    }
    if (writer->options.has_filter) {
        append_info(&pairs, "maxRecordKey", buffer_bytes(&writer->last_row));
        append_info(&pairs, "minRecordKey", buffer_bytes(&writer->first_row));
    }
    if (writer->options.schema) append_info(&pairs, "schema", bytes_of(writer->options.schema));
    buffer_append_text(out, HFILE_INFO_LEAD);
    append_sized(out, buffer_bytes(&pairs));
    out->failed |= pairs.failed || last_key->failed;
    buffer_release(&pairs);
}

static lochan_status write_trailer(struct hfile_writer *writer,
                                   const uint64_t fields[TRAILER_FIELD_COUNT], lochan_error *err) {
    struct buffer *message = &writer->payload, *out = &writer->unflushed;
    for (unsigned field = TRAILER_INFO_OFFSET; field <= TRAILER_CODEC; field++) {
        if (field == TRAILER_COMPARATOR) {
            append_field(message, field, bytes_of(COMPARATOR));
        } else {
            buffer_append_byte(message, (uint8_t)(field << 3));
            buffer_append_varint(message, fields[field]);
        }
    }
    TRY(buffer_status(message, err));
    size_t start = out->size;
    buffer_append_text(out, HFILE_TRAILER_MAGIC);
    append_sized(out, buffer_bytes(message));
    buffer_fill(out, 0, HFILE_TRAILER_BYTES - 4 - (out->size - start));
    buffer_append_big_endian(out, 4, 3U << 24 | HFILE_VERSION);
    return flush(writer, 0, err);
}

static lochan_status write_data_root(struct hfile_writer *writer,
                                     uint64_t fields[TRAILER_FIELD_COUNT], lochan_error *err) {
    bool has_leaves = index_count(&writer->root) > 0;
    const struct index_block *root = has_leaves ? &writer->root : &writer->leaf;
    append_root(root, &writer->payload);
    if (has_leaves) { /* The middle key, for HBase to split at: the first of the middle leaf. */
        buffer_append(&writer->payload, index_entry(root, index_count(root) / 2).data, PLACE_BYTES);
        buffer_append_big_endian(&writer->payload, 4, 0);
    }
    fields[TRAILER_ROOT_COUNT] = index_count(root);
    fields[TRAILER_LEVELS] = 1 + has_leaves;
    fields[TRAILER_INDEX_BYTES] = writer->index_bytes + writer->payload.size;
    /* HBase leaves the root out of the file's uncompressed size. */
    uint64_t uncompressed_bytes = writer->uncompressed_bytes;
    TRY(write_block(writer, HFILE_ROOT_MAGIC, &fields[TRAILER_ROOT_OFFSET], err));
    writer->uncompressed_bytes = uncompressed_bytes;
    return LOCHAN_OK;
}

/* The meta blocks, both roots and the file info. */
static lochan_status write_directory(struct hfile_writer *writer, struct index_block *meta,
                                     uint64_t fields[TRAILER_FIELD_COUNT], lochan_error *err) {
    uint64_t offset = NO_BLOCK;
    if (writer->options.has_filter) {
        TRY(fill_filter(writer, err));
        bloom_builder_encode(&writer->filter, &writer->payload);
        TRY(write_block(writer, HFILE_META_MAGIC, &offset, err));
        TRY(index_add(writer, meta, offset, bytes_of("bloomFilter"), err));
    }
    TRY(write_data_root(writer, fields, err));
    append_root(meta, &writer->payload);
    offset = fields[TRAILER_ROOT_OFFSET];
    TRY(write_block(writer, HFILE_ROOT_MAGIC, &offset, err));
    append_file_info(writer, &writer->payload);
    return write_block(writer, HFILE_INFO_MAGIC, &fields[TRAILER_INFO_OFFSET], err);
}

lochan_status hfile_writer_finish(struct hfile_writer *writer, lochan_error *err) {
    if (writer->payload.size) TRY(end_data_block(writer, err));
    if (index_count(&writer->root)) TRY(write_leaf(writer, err));
    uint64_t fields[TRAILER_FIELD_COUNT] = {
        [TRAILER_INFO_OFFSET] = NO_BLOCK,
        [TRAILER_ROOT_OFFSET] = NO_BLOCK,
        [TRAILER_META_COUNT] = writer->options.has_filter,
        [TRAILER_CELL_COUNT] = writer->cell_count,
        [TRAILER_FIRST_DATA_OFFSET] = writer->cell_count ? 0 : NO_BLOCK,
        [TRAILER_LAST_DATA_OFFSET] = writer->last_data_offset,
        [TRAILER_CODEC] = writer->compressor ? HFILE_GZIP : HFILE_PLAIN,
    };
    struct index_block meta = {0};
    lochan_status status = write_directory(writer, &meta, fields, err);
    buffer_release(&meta.entries);
    buffer_release(&meta.ends);
    TRY(status);
    fields[TRAILER_UNCOMPRESSED_BYTES] = writer->uncompressed_bytes + HFILE_TRAILER_BYTES;
    return write_trailer(writer, fields, err);
}
