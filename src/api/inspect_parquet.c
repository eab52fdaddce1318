#include "api/inspect_parquet.h"

#include "api/report.h"
#include "base/limits.h"
#include "base/memory.h"
#include "column/value_text.h"
#include "format/bloom/bloom.h"
#include "format/parquet/codec.h"

enum { USUAL_HEADER_BYTES = 1 << 10 };

struct inspection {
    struct parquet_reader *reader;
    struct zone_map *zones; /* for each top-level column */
    struct buffer header;
};

/* A header's length is known only once it is decoded. */
static lochan_status read_page_header(struct inspection *inspection, struct parquet_extent rest,
                                      struct parquet_page_header *out, size_t *size,
                                      lochan_error *err) {
    for (size_t guess = USUAL_HEADER_BYTES;; guess *= 4) {
        size_t wanted = MIN(guess, rest.size);
        buffer_clear(&inspection->header);
        void *raw = buffer_extend(&inspection->header, wanted);
        if (!raw) return error_no_memory(err);
        TRY(storage_read_at(parquet_file(inspection->reader), rest.offset, raw, wanted, err));
        lochan_status status =
            parquet_decode_page_header(buffer_bytes(&inspection->header), out, size, err);
        if (status != LOCHAN_CORRUPT || wanted == rest.size || guess >= LIMIT_PAGE_HEADER_BYTES)
            return error_wrap(err, status, "%s",
                              storage_reader_name(parquet_file(inspection->reader)));
    }
}

static lochan_status count_data_pages(struct inspection *inspection,
                                      const struct parquet_chunk *chunk, uint64_t *count,
                                      lochan_error *err) {
    struct parquet_extent rest = chunk->pages;
    for (int64_t values = 0; rest.size && values < chunk->value_count;) {
        struct parquet_page_header header;
        size_t header_bytes;
        TRY(read_page_header(inspection, rest, &header, &header_bytes, err));
        if (header.type == PARQUET_DATA_PAGE || header.type == PARQUET_DATA_PAGE_V2) {
            ++*count;
            values += header.value_count;
        }
        uint64_t size = MIN(header_bytes + (uint32_t)header.compressed_bytes, rest.size);
        rest = (struct parquet_extent){rest.offset + size, rest.size - size};
    }
    return LOCHAN_OK;
}

static json_t *report_path(const struct parquet_chunk *chunk) {
    struct buffer path = {0};
    for (size_t i = 0; i < chunk->path_length; i++) {
        if (i) buffer_append_byte(&path, '.');
        buffer_append_bytes(&path, chunk->path[i]);
    }
    return report_buffer(&path);
}

static json_t *report_encodings(uint32_t encodings) {
    json_t *names = json_array();
    for (unsigned i = 0; i < 32; i++)
        if (encodings >> i & 1) report_append(&names, json_string(parquet_encoding_name(i)));
    return names;
}

/* The bound of the chunk's column in this row group, if the reader would trust it. */
static json_t *report_bound(const struct inspection *inspection,
                            const struct parquet_row_group *group,
                            const struct parquet_chunk *chunk, bool greatest) {
    const struct field *schema = parquet_schema(inspection->reader);
    if (chunk->path_length != 1 || group->row_count == 0) return json_null();
    size_t column = 0;
    while (column < schema->child_count && !bytes_is(chunk->path[0], schema->children[column].name))
        column++;
    if (column == schema->child_count) return json_null();

    const struct zone_map *map = &inspection->zones[column];
    const struct column *bounds = greatest ? &map->greatest : &map->least;
    for (size_t i = 0; i < BUFFER_COUNT(&map->zones, struct zone); i++) {
        if (BUFFER_ITEMS(&map->zones, struct zone)[i].rows.end <= group->first_row) continue;
        if (column_is_null(bounds, i)) break;
        struct buffer text = {0};
        value_format(bounds, i, &text);
        return report_buffer(&text);
    }
    return json_null();
}

static json_t *report_chunk(const struct inspection *inspection,
                            const struct parquet_row_group *group,
                            const struct parquet_chunk *chunk, uint64_t pages) {
    int64_t nulls = chunk->statistics.null_count;
    // clang-format off
    return json_pack("{so so so so so sb so so so so so so}",
                     "column", report_path(chunk),
                     "type", json_string(parquet_physical_name(chunk->physical)),
                     "codec", json_string(parquet_codec_name(chunk->codec)),
                     "encodings", report_encodings(chunk->encodings),
                     "pages", report_count(pages),
                     "page_index", chunk->offset_index.size != 0,
                     "bytes", report_count(chunk->pages.size),
                     "uncompressed_bytes", json_integer(chunk->uncompressed_bytes),
                     "values", json_integer(chunk->value_count),
                     "nulls", nulls < 0 ? json_null() : json_integer(nulls),
                     "min", report_bound(inspection, group, chunk, false),
                     "max", report_bound(inspection, group, chunk, true));
    // clang-format on
}

static lochan_status append_row_group(struct inspection *inspection,
                                      const struct parquet_row_group *group, json_t **groups,
                                      lochan_error *err) {
    json_t *chunks = json_array();
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < parquet_footer(inspection->reader)->leaf_count && !status; i++) {
        uint64_t pages = 0;
        status = count_data_pages(inspection, &group->chunks[i], &pages, err);
        report_append(&chunks, report_chunk(inspection, group, &group->chunks[i], pages));
    }
    report_append(groups,
                  json_pack("{so so}", "rows", report_count(group->row_count), "chunks", chunks));
    return status;
}

static json_t *report_bloom_filter(const struct parquet_reader *reader, struct bytes text) {
    if (!text.data) return json_null();
    struct bytes type = parquet_find_key_value(reader, "hoodie_bloom_filter_type_code");
    struct bloom_filter filter = {0};
    bool known = bloom_filter_open(text, bytes_is(type, "DYNAMIC_V0"), &filter);
    // clang-format off
    return json_pack("{so so so so so}",
                     "type", report_bytes(type.data ? type : bytes_of("SIMPLE")),
                     "bytes", report_count(text.size),
                     "hashes", report_count_if(known, filter.shape.hash_count),
                     "segments", report_count_if(known, filter.shape.row_count),
                     "bits_per_segment", report_count_if(known, filter.shape.bit_count));
    // clang-format on
}

static json_t *report_key_values(const struct parquet_reader *reader) {
    const struct parquet_footer *footer = parquet_footer(reader);
    json_t *metadata = json_object();
    struct bytes filter = {0};
    for (size_t i = 0; i < footer->key_value_count && metadata; i++) {
        const struct parquet_key_value *entry = &footer->key_values[i];
        if (bytes_is(entry->key, "org.apache.hudi.bloomfilter") ||
            bytes_is(entry->key, "com.uber.hoodie.bloomfilter")) {
            filter = entry->value;
            continue;
        }
        json_t *key = report_bytes(entry->key);
        metadata = report_join(
            metadata, json_pack("{so}", json_string_value(key), report_bytes(entry->value)));
        json_decref(key);
    }
    return json_pack("{so so}", "metadata", metadata, "bloom_filter",
                     report_bloom_filter(reader, filter));
}

static json_t *report_file(const struct parquet_reader *reader, json_t *groups) {
    const struct parquet_footer *footer = parquet_footer(reader);
    // clang-format off
    json_t *head = json_pack("{ss so so so so}",
                             "format", "parquet",
                             "bytes", report_count(storage_reader_size(parquet_file(reader))),
                             "rows", report_count(footer->row_count),
                             "created_by", report_bytes(footer->created_by),
                             "schema", report_schema(parquet_schema(reader)));
    // clang-format on
    return report_join(report_join(head, report_key_values(reader)),
                       json_pack("{so}", "row_groups", groups));
}

lochan_status inspect_parquet(struct parquet_reader *reader, json_t **out, lochan_error *err) {
    const struct parquet_footer *footer = parquet_footer(reader);
    size_t column_count = parquet_schema(reader)->child_count;
    struct inspection inspection = {.reader = reader};
    inspection.zones = mem_calloc(column_count, sizeof *inspection.zones);
    if (!inspection.zones) return error_no_memory(err);

    json_t *groups = json_array();
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < column_count; i++)
        TRY_OR_DONE(parquet_zones(reader, i, false, &inspection.zones[i], err));
    for (size_t i = 0; i < footer->row_group_count; i++)
        TRY_OR_DONE(append_row_group(&inspection, &footer->row_groups[i], &groups, err));
    *out = report_file(reader, json_incref(groups));
done:
    json_decref(groups);
    for (size_t i = 0; i < column_count; i++) zone_map_release(&inspection.zones[i]);
    mem_free(inspection.zones);
    buffer_release(&inspection.header);
    return status;
}
