#include "format/parquet/write/thrift.h"

enum wire_type {
    WIRE_TRUE = 1,
    WIRE_FALSE = 2,
    WIRE_BYTE = 3,
    WIRE_I32 = 5,
    WIRE_I64 = 6,
    WIRE_BINARY = 8,
    WIRE_LIST = 9,
    WIRE_STRUCT = 12,
};

/* An open struct. Its fields are written in the order of their ids, no more than 15 apart. */
struct record {
    struct buffer *out;
    int last_id;
};

static void put_field(struct record *record, int id, enum wire_type type) {
    buffer_append_byte(record->out, (uint8_t)((id - record->last_id) << 4 | type));
    record->last_id = id;
}

static void put_bool(struct record *record, int id, bool value) {
    put_field(record, id, value ? WIRE_TRUE : WIRE_FALSE);
}

static void put_i32(struct record *record, int id, int32_t value) {
    put_field(record, id, WIRE_I32);
    buffer_append_zigzag(record->out, value);
}

static void put_i64(struct record *record, int id, int64_t value) {
    put_field(record, id, WIRE_I64);
    buffer_append_zigzag(record->out, value);
}

static void append_binary(struct buffer *out, struct bytes value) {
    buffer_append_varint(out, value.size);
    buffer_append_bytes(out, value);
}

static void put_binary(struct record *record, int id, struct bytes value) {
    put_field(record, id, WIRE_BINARY);
    append_binary(record->out, value);
}

static void begin_list(struct record *record, int id, enum wire_type type, size_t count) {
    put_field(record, id, WIRE_LIST);
    buffer_append_byte(record->out, (uint8_t)(MIN(count, 15) << 4 | type));
    if (count >= 15) buffer_append_varint(record->out, count);
}

static struct record begin_record(struct record *parent, int id) {
    put_field(parent, id, WIRE_STRUCT);
    return (struct record){.out = parent->out};
}

static void end_record(struct record *record) { buffer_append_byte(record->out, 0); }

/* Writes the content of a union whose chosen member is an empty struct, and ends it. */
static void choose_empty(struct record choice, int id) {
    struct record member = begin_record(&choice, id);
    end_record(&member);
    end_record(&choice);
}

void encode_page_header(const struct parquet_page_header *header, struct buffer *out) {
    struct record page = {.out = out};
    put_i32(&page, 1, header->type);
    put_i32(&page, 2, header->uncompressed_bytes);
    put_i32(&page, 3, header->compressed_bytes);
    put_i32(&page, 4, (int32_t)header->crc);
    bool holds_data = header->type == PARQUET_DATA_PAGE;
    struct record detail = begin_record(&page, holds_data ? 5 : 7);
    put_i32(&detail, 1, header->value_count);
    put_i32(&detail, 2, header->encoding);
    if (holds_data) {
        put_i32(&detail, 3, PARQUET_RLE);
        put_i32(&detail, 4, PARQUET_RLE);
    }
    end_record(&detail);
    end_record(&page);
}

void encode_offset_index(const struct parquet_page_index *index, struct buffer *out) {
    struct record record = {.out = out};
    begin_list(&record, 1, WIRE_STRUCT, index->page_count);
    for (size_t i = 0; i < index->page_count; i++) {
        struct record location = {.out = out};
        put_i64(&location, 1, index->locations[i].extent.offset);
        put_i32(&location, 2, index->locations[i].extent.size);
        put_i64(&location, 3, index->locations[i].first_row);
        end_record(&location);
    }
    end_record(&record);
}

void encode_column_index(const struct parquet_page_index *index, enum boundary_order order,
                         struct buffer *out) {
    const struct parquet_statistics *pages = index->statistics;
    size_t count = index->page_count;
    struct record record = {.out = out};
    begin_list(&record, 1, WIRE_TRUE, count);
    for (size_t i = 0; i < count; i++)
        buffer_append_byte(out, pages[i].null_page ? WIRE_TRUE : WIRE_FALSE);
    begin_list(&record, 2, WIRE_BINARY, count);
    for (size_t i = 0; i < count; i++) append_binary(out, pages[i].min);
    begin_list(&record, 3, WIRE_BINARY, count);
    for (size_t i = 0; i < count; i++) append_binary(out, pages[i].max);
    put_i32(&record, 4, order);
    begin_list(&record, 5, WIRE_I64, count);
    for (size_t i = 0; i < count; i++) buffer_append_zigzag(out, pages[i].null_count);
    end_record(&record);
}

static void put_logical_type(struct record *parent, const struct parquet_element *element) {
    struct record choice = begin_record(parent, 10);
    struct record type = begin_record(&choice, element->logical);
    if (element->logical == PARQUET_LOGICAL_DECIMAL) {
        put_i32(&type, 1, element->scale);
        put_i32(&type, 2, element->precision);
    } else if (element->logical == PARQUET_LOGICAL_TIMESTAMP) {
        put_bool(&type, 1, element->adjusted_to_utc);
        choose_empty(begin_record(&type, 2), element->time_unit);
    }
    end_record(&type);
    end_record(&choice);
}

static void encode_element(const struct parquet_element *element, bool is_root,
                           struct buffer *out) {
    struct record record = {.out = out};
    if (element->physical != PARQUET_ABSENT) put_i32(&record, 1, element->physical);
    if (element->physical == PARQUET_FIXED_LEN_BYTE_ARRAY)
        put_i32(&record, 2, element->type_length);
    if (!is_root) put_i32(&record, 3, element->repetition);
    put_binary(&record, 4, element->name);
    if (element->physical == PARQUET_ABSENT) put_i32(&record, 5, element->child_count);
    if (element->converted_type != PARQUET_ABSENT) put_i32(&record, 6, element->converted_type);
    if (element->logical == PARQUET_LOGICAL_DECIMAL) {
        put_i32(&record, 7, element->scale);
        put_i32(&record, 8, element->precision);
    }
    if (element->logical != PARQUET_LOGICAL_NONE) put_logical_type(&record, element);
    end_record(&record);
}

static void put_statistics(struct record *parent, const struct parquet_statistics *statistics) {
    struct record record = begin_record(parent, 12);
    if (statistics->null_count != PARQUET_ABSENT) put_i64(&record, 3, statistics->null_count);
    if (statistics->has_bounds) {
        put_binary(&record, 5, statistics->max);
        put_binary(&record, 6, statistics->min);
    }
    end_record(&record);
}

static void put_page_counts(struct record *parent, const struct parquet_chunk *chunk) {
    begin_list(parent, 13, WIRE_STRUCT, chunk->page_count_length);
    for (size_t i = 0; i < chunk->page_count_length; i++) {
        struct record record = {.out = parent->out};
        put_i32(&record, 1, chunk->page_counts[i].page_type);
        put_i32(&record, 2, chunk->page_counts[i].encoding);
        put_i32(&record, 3, chunk->page_counts[i].count);
        end_record(&record);
    }
}

static void put_chunk_metadata(struct record *parent, const struct parquet_chunk *chunk) {
    struct record record = begin_record(parent, 3);
    put_i32(&record, 1, chunk->physical);
    begin_list(&record, 2, WIRE_I32, (size_t)__builtin_popcount(chunk->encodings));
    for (int encoding = 0; encoding < 32; encoding++)
        if (chunk->encodings >> encoding & 1) buffer_append_zigzag(record.out, encoding);
    begin_list(&record, 3, WIRE_BINARY, chunk->path_length);
    for (size_t i = 0; i < chunk->path_length; i++) append_binary(record.out, chunk->path[i]);
    put_i32(&record, 4, chunk->codec);
    put_i64(&record, 5, chunk->value_count);
    put_i64(&record, 6, chunk->uncompressed_bytes);
    put_i64(&record, 7, chunk->pages.size);
    put_i64(&record, 9, chunk->data_page_offset);
    if (chunk->data_page_offset > chunk->pages.offset) put_i64(&record, 11, chunk->pages.offset);
    put_statistics(&record, &chunk->statistics);
    if (chunk->page_count_length) put_page_counts(&record, chunk);
    end_record(&record);
}

static void put_extent(struct record *record, int id, struct parquet_extent extent) {
    if (!extent.size) return;
    put_i64(record, id, extent.offset);
    put_i32(record, id + 1, extent.size);
}

static void encode_row_group(const struct parquet_row_group *group, size_t leaf_count,
                             struct buffer *out) {
    int64_t uncompressed_bytes = 0, compressed_bytes = 0;
    struct record record = {.out = out};
    begin_list(&record, 1, WIRE_STRUCT, leaf_count);
    for (size_t i = 0; i < leaf_count; i++) {
        const struct parquet_chunk *chunk = &group->chunks[i];
        struct record column = {.out = out};
        put_i64(&column, 2, chunk->pages.offset);
        put_chunk_metadata(&column, chunk);
        put_extent(&column, 4, chunk->offset_index);
        put_extent(&column, 6, chunk->column_index);
        end_record(&column);
        uncompressed_bytes += chunk->uncompressed_bytes;
        compressed_bytes += chunk->pages.size;
    }
    put_i64(&record, 2, uncompressed_bytes);
    put_i64(&record, 3, group->row_count);
    put_i64(&record, 5, group->chunks[0].pages.offset);
    put_i64(&record, 6, compressed_bytes);
    end_record(&record);
}

static void put_key_values(struct record *parent, const struct parquet_footer *footer) {
    begin_list(parent, 5, WIRE_STRUCT, footer->key_value_count);
    for (size_t i = 0; i < footer->key_value_count; i++) {
        struct record record = {.out = parent->out};
        put_binary(&record, 1, footer->key_values[i].key);
        put_binary(&record, 2, footer->key_values[i].value);
        end_record(&record);
    }
}

void encode_footer(const struct parquet_footer *footer, struct buffer *out) {
    struct record record = {.out = out};
    put_i32(&record, 1, 1);
    begin_list(&record, 2, WIRE_STRUCT, footer->element_count);
    for (size_t i = 0; i < footer->element_count; i++)
        encode_element(&footer->elements[i], i == 0, out);
    put_i64(&record, 3, footer->row_count);
    begin_list(&record, 4, WIRE_STRUCT, footer->row_group_count);
    for (size_t i = 0; i < footer->row_group_count; i++)
        encode_row_group(&footer->row_groups[i], footer->leaf_count, out);
    if (footer->key_value_count) put_key_values(&record, footer);
    put_binary(&record, 6, footer->created_by);
    begin_list(&record, 7, WIRE_STRUCT, footer->leaf_count);
    for (size_t i = 0; i < footer->leaf_count; i++) choose_empty((struct record){.out = out}, 1);
    end_record(&record);
}
