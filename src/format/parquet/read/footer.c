/* Decoding FileMetaData. The case labels are the field ids of parquet.thrift. */
#include <inttypes.h>

#include "format/parquet/metadata.h"
#include "format/parquet/read/thrift.h"

/* parquet-mr before 1.2.9 left the dictionary page's header out of a chunk's size. */
enum { UNCOUNTED_HEADER_BYTES = 100 };

struct footer_decoder {
    struct thrift_decoder thrift;
    size_t order_count;
    bool encrypted, external;
};

/* ---- Schema ---- */

static void read_logical_parameter(struct thrift_decoder *in, int32_t id,
                                   struct parquet_element *element) {
    enum parquet_logical logical = element->logical;
    bool is_time = logical == PARQUET_LOGICAL_TIME || logical == PARQUET_LOGICAL_TIMESTAMP;
    if (logical == PARQUET_LOGICAL_DECIMAL && id == 1)
        element->scale = thrift_read_i32(in);
    else if (logical == PARQUET_LOGICAL_DECIMAL && id == 2)
        element->precision = thrift_read_i32(in);
    else if (is_time && id == 1)
        element->adjusted_to_utc = thrift_read_bool(in);
    else if (is_time && id == 2)
        element->time_unit = thrift_read_tag(in);
    else if (logical == PARQUET_LOGICAL_INTEGER && id == 1)
        element->integer_bits = (int8_t)thrift_read_i32(in);
    else if (logical == PARQUET_LOGICAL_INTEGER && id == 2)
        element->integer_signed = thrift_read_bool(in);
    else
        thrift_skip(in);
}

static void read_logical_type(struct thrift_decoder *in, struct parquet_element *element) {
    THRIFT_EACH_FIELD(in, tag) {
        element->logical = (enum parquet_logical)tag;
        THRIFT_EACH_FIELD(in, id) { read_logical_parameter(in, id, element); }
    }
}

static void read_element(struct thrift_decoder *in, struct parquet_element *element) {
    element->physical = element->converted_type = PARQUET_ABSENT;
    THRIFT_EACH_FIELD(in, id) {
        switch (id) {
        case 1: element->physical = thrift_read_count(in); break;
        case 2: element->type_length = thrift_read_i32(in); break;
        case 3: element->repetition = (enum parquet_repetition)thrift_read_count(in); break;
        case 4: element->name = thrift_read_binary(in); break;
        case 5: element->child_count = thrift_read_count(in); break;
        case 6: element->converted_type = thrift_read_i32(in); break;
        case 7: element->scale = thrift_read_i32(in); break;
        case 8: element->precision = thrift_read_i32(in); break;
        case 10: read_logical_type(in, element); break;
        default: thrift_skip(in);
        }
    }
    if (element->child_count) element->physical = PARQUET_ABSENT;
    thrift_require(in, element->name.data && element->repetition <= PARQUET_REPEATED &&
                           element->physical <= PARQUET_FIXED_LEN_BYTE_ARRAY);
}

static void read_elements(struct thrift_decoder *in, struct parquet_footer *footer) {
    struct thrift_list list;
    footer->elements = thrift_read_array(in, sizeof *footer->elements, &list);
    footer->element_count = list.count;
    footer->leaf_count = 0;
    for (size_t i = 0; thrift_next_element(in, &list); i++) {
        read_element(in, &footer->elements[i]);
        footer->leaf_count += i > 0 && footer->elements[i].physical != PARQUET_ABSENT;
    }
}

/* ---- Row groups ---- */

static void read_statistics(struct thrift_decoder *in, struct parquet_statistics *out) {
    struct bytes old_min = {0}, old_max = {0};
    THRIFT_EACH_FIELD(in, id) {
        switch (id) {
        case 1: old_max = thrift_read_binary(in); break;
        case 2: old_min = thrift_read_binary(in); break;
        case 3: out->null_count = thrift_read_i64(in); break;
        case 5: out->max = thrift_read_binary(in); break;
        case 6: out->min = thrift_read_binary(in); break;
        default: thrift_skip(in);
        }
    }
    if (out->null_count < 0) out->null_count = PARQUET_ABSENT;
    out->legacy_bounds = !out->min.data && !out->max.data && old_min.data && old_max.data;
    if (out->legacy_bounds) {
        out->min = old_min;
        out->max = old_max;
    }
    out->has_bounds = out->min.data && out->max.data;
}

static void read_encodings(struct thrift_decoder *in, struct parquet_chunk *chunk) {
    for (struct thrift_list list = thrift_read_list(in); thrift_next_element(in, &list);) {
        int32_t encoding = thrift_read_count(in);
        if (encoding < 32) chunk->encodings |= 1U << encoding;
    }
}

static void read_path(struct thrift_decoder *in, struct parquet_chunk *chunk) {
    struct thrift_list list;
    struct bytes *path = thrift_read_array(in, sizeof *path, &list);
    for (size_t i = 0; thrift_next_element(in, &list); i++) path[i] = thrift_read_binary(in);
    chunk->path = path;
    chunk->path_length = list.count;
}

static void read_page_counts(struct thrift_decoder *in, struct parquet_chunk *chunk) {
    struct thrift_list list;
    struct parquet_page_count *counts = thrift_read_array(in, sizeof *counts, &list);
    for (size_t i = 0; thrift_next_element(in, &list); i++) {
        THRIFT_EACH_FIELD(in, id) {
            switch (id) {
            case 1: counts[i].page_type = (enum parquet_page_type)thrift_read_count(in); break;
            case 2: counts[i].encoding = (enum parquet_encoding)thrift_read_count(in); break;
            case 3: counts[i].count = thrift_read_count(in); break;
            default: thrift_skip(in);
            }
        }
    }
    chunk->page_counts = counts;
    chunk->page_count_length = list.count;
}

static void read_column_metadata(struct thrift_decoder *in, struct parquet_chunk *chunk) {
    const uint32_t required = 1U << 1 | 1U << 4 | 1U << 5 | 1U << 7 | 1U << 9;
    uint32_t seen = 0;
    int64_t dictionary_offset = 0;
    THRIFT_EACH_FIELD(in, id) {
        seen |= thrift_id_bit(id);
        switch (id) {
        case 1: chunk->physical = (enum parquet_physical)thrift_read_count(in); break;
        case 2: read_encodings(in, chunk); break;
        case 3: read_path(in, chunk); break;
        case 4: chunk->codec = (enum parquet_codec)thrift_read_count(in); break;
        case 5: chunk->value_count = (int64_t)thrift_read_size(in); break;
        case 6: chunk->uncompressed_bytes = thrift_read_i64(in); break;
        case 7: chunk->pages.size = thrift_read_size(in); break;
        case 9: chunk->data_page_offset = thrift_read_size(in); break;
        case 11: dictionary_offset = thrift_read_i64(in); break;
        case 12: read_statistics(in, &chunk->statistics); break;
        case 13: read_page_counts(in, chunk); break;
        default: thrift_skip(in);
        }
    }
    thrift_require(in, (seen & required) == required);
    /* Writers put 0 for a page that the chunk lacks. */
    uint64_t first = chunk->data_page_offset;
    if (dictionary_offset > 0 && (first == 0 || (uint64_t)dictionary_offset < first))
        first = (uint64_t)dictionary_offset;
    chunk->pages.offset = first;
}

static void read_chunk(struct footer_decoder *decoder, struct parquet_chunk *chunk) {
    struct thrift_decoder *in = &decoder->thrift;
    uint32_t seen = 0;
    chunk->statistics.null_count = PARQUET_ABSENT;
    THRIFT_EACH_FIELD(in, id) {
        seen |= thrift_id_bit(id);
        switch (id) {
        case 1: decoder->external |= thrift_read_binary(in).size > 0; break;
        case 3: read_column_metadata(in, chunk); break;
        case 4: chunk->offset_index.offset = thrift_read_size(in); break;
        case 5: chunk->offset_index.size = (uint64_t)thrift_read_count(in); break;
        case 6: chunk->column_index.offset = thrift_read_size(in); break;
        case 7: chunk->column_index.size = (uint64_t)thrift_read_count(in); break;
        default: thrift_skip(in);
        }
    }
    decoder->encrypted |= (seen & thrift_id_bit(8)) != 0;
    thrift_require(in, seen & thrift_id_bit(3));
}

static void read_row_group(struct footer_decoder *decoder, size_t leaf_count,
                           struct parquet_row_group *group) {
    struct thrift_decoder *in = &decoder->thrift;
    struct thrift_list chunks = {0};
    bool has_row_count = false;
    THRIFT_EACH_FIELD(in, id) {
        if (id == 1) {
            group->chunks = thrift_read_array(in, sizeof *group->chunks, &chunks);
            for (size_t i = 0; thrift_next_element(in, &chunks); i++)
                read_chunk(decoder, &group->chunks[i]);
        } else if (id == 3) {
            group->row_count = thrift_read_size(in);
            has_row_count = true;
        } else {
            thrift_skip(in);
        }
    }
    thrift_require(in, has_row_count && chunks.count == leaf_count);
}

static void read_row_groups(struct footer_decoder *decoder, struct parquet_footer *footer) {
    struct thrift_list list;
    footer->row_groups = thrift_read_array(&decoder->thrift, sizeof *footer->row_groups, &list);
    footer->row_group_count = list.count;
    for (size_t i = 0; thrift_next_element(&decoder->thrift, &list); i++)
        read_row_group(decoder, footer->leaf_count, &footer->row_groups[i]);
}

/* ---- The whole ---- */

static void read_key_values(struct thrift_decoder *in, struct parquet_footer *footer) {
    struct thrift_list list;
    struct parquet_key_value *pairs = thrift_read_array(in, sizeof *pairs, &list);
    for (size_t i = 0; thrift_next_element(in, &list); i++) {
        pairs[i].key = pairs[i].value = bytes_of("");
        THRIFT_EACH_FIELD(in, id) {
            if (id == 1 || id == 2)
                *(id == 1 ? &pairs[i].key : &pairs[i].value) = thrift_read_binary(in);
            else
                thrift_skip(in);
        }
    }
    footer->key_values = pairs;
    footer->key_value_count = list.count;
}

static void read_column_orders(struct footer_decoder *decoder, struct parquet_footer *footer) {
    struct thrift_list list;
    bool *type_ordered = thrift_read_array(&decoder->thrift, sizeof *type_ordered, &list);
    for (size_t i = 0; thrift_next_element(&decoder->thrift, &list); i++)
        type_ordered[i] = thrift_read_tag(&decoder->thrift) == 1;
    footer->type_ordered = type_ordered;
    decoder->order_count = list.count;
}

static void read_file_metadata(struct footer_decoder *decoder, struct parquet_footer *footer) {
    struct thrift_decoder *in = &decoder->thrift;
    THRIFT_EACH_FIELD(in, id) {
        decoder->encrypted |= id == 8;
        /* Row groups are checked against the schema as they arrive. */
        thrift_require(in, id != 2 || !footer->row_groups);
        switch (id) {
        case 2: read_elements(in, footer); break;
        case 3: footer->row_count = thrift_read_size(in); break;
        case 4: read_row_groups(decoder, footer); break;
        case 5: read_key_values(in, footer); break;
        case 6: footer->created_by = thrift_read_binary(in); break;
        case 7: read_column_orders(decoder, footer); break;
        default: thrift_skip(in);
        }
    }
    thrift_require(in, footer->element_count > 0 && footer->row_groups);
    footer->has_column_orders = footer->type_ordered && decoder->order_count == footer->leaf_count;
    if (!footer->has_column_orders) footer->type_ordered = NULL;
}

/* Some writers leave the file's own count at 0, so the row groups have the last word. */
static lochan_status number_rows(struct parquet_footer *footer, lochan_error *err) {
    uint64_t total = 0;
    for (size_t i = 0; i < footer->row_group_count && total <= INT64_MAX; i++) {
        footer->row_groups[i].first_row = total;
        total += footer->row_groups[i].row_count;
    }
    if (total > INT64_MAX || total < footer->row_count)
        return error_set(err, LOCHAN_CORRUPT,
                         "the footer counts %" PRIu64 " rows, but its row groups hold %" PRIu64,
                         footer->row_count, total);
    footer->row_count = total;
    return LOCHAN_OK;
}

static void allow_for_old_writers(struct parquet_footer *footer) {
    bool short_chunks = parquet_written_before(footer, "parquet-mr", 1, 2, 9);
    bool always_compressed = parquet_written_before(footer, "parquet-cpp", 2, 0, 0);
    for (size_t group = 0; group < footer->row_group_count; group++) {
        for (size_t leaf = 0; leaf < footer->leaf_count; leaf++) {
            struct parquet_chunk *chunk = &footer->row_groups[group].chunks[leaf];
            if (short_chunks) chunk->pages.size += UNCOUNTED_HEADER_BYTES;
            chunk->always_compressed = always_compressed;
        }
    }
}

lochan_status parquet_decode_footer(struct bytes raw, struct arena *arena,
                                    struct parquet_footer *out, lochan_error *err) {
    struct footer_decoder decoder = {.thrift = thrift_decode(raw, arena)};
    *out = (struct parquet_footer){0};
    read_file_metadata(&decoder, out);
    if (decoder.encrypted)
        return error_set(err, LOCHAN_UNSUPPORTED, "encrypted Parquet files cannot be read");
    TRY(thrift_decoder_status(&decoder.thrift, "the footer", err));
    if (decoder.external)
        return error_set(err, LOCHAN_UNSUPPORTED, "the footer describes pages in other files");
    allow_for_old_writers(out);
    return number_rows(out, err);
}
