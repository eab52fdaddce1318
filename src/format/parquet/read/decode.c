/* From a page's stored bytes to leaf form. */
#include <inttypes.h>

#include "base/cursor.h"
#include "base/limits.h"
#include "format/parquet/page.h"
#include "format/parquet/read/delta.h"
#include "format/parquet/read/levels.h"
#include "format/parquet/read/runs.h"

/* ---- Byte arrays ---- */

/* Keys and hashes often have one length. Then no step waits for the length before it. */
static bool index_equal_lengths(struct parquet_values *values, uint32_t *starts) {
    const uint8_t *plain = values->plain.data;
    size_t count = values->count;
    uint32_t length = count ? load_le32(plain) : 0, difference = 0;
    size_t stride = 4 + (size_t)length;
    if (count * stride != values->plain.size) return false;
    for (size_t i = 0, at = 0; i < count; i++, at += stride) {
        difference |= load_le32(plain + at) ^ length;
        starts[i] = (uint32_t)at;
    }
    values->longest = length;
    return difference == 0;
}

static bool index_any_lengths(struct parquet_values *values, uint32_t *starts) {
    const uint8_t *plain = values->plain.data;
    size_t at = 0, longest = 0;
    for (size_t i = 0, count = values->count, size = values->plain.size; i < count; i++) {
        size_t length = load_le32(plain + at);
        starts[i] = (uint32_t)at;
        at += 4 + length;
        if (at > size) return false;
        longest = MAX(longest, length);
    }
    values->plain.size = at;
    values->longest = longest;
    return true;
}

lochan_status parquet_values_index(struct parquet_values *values, struct buffer *storage,
                                   lochan_error *err) {
    if (values->width) return LOCHAN_OK;
    if (values->count <= values->plain.size / 4) {
        buffer_clear(storage);
        uint32_t *starts = buffer_extend(storage, (values->count + 1) * sizeof *starts);
        if (!starts) return error_no_memory(err);
        if (index_equal_lengths(values, starts) || index_any_lengths(values, starts)) {
            starts[values->count] = (uint32_t)values->plain.size;
            values->starts = starts;
            return LOCHAN_OK;
        }
    }
    return error_set(err, LOCHAN_CORRUPT, "a page's values run past its end");
}

/* ---- Values. Each decoder returns false on damage, or if a buffer has failed. ---- */

/* Leaves values where they are, but for booleans. */
static bool decode_plain(const struct parquet_leaf *leaf, struct bytes data,
                         struct parquet_values *values, struct buffer *storage) {
    size_t count = values->count;
    if (leaf->element->physical == PARQUET_BOOLEAN) {
        if ((count + 7) / 8 > data.size || !buffer_extend(storage, count)) return false;
        bits_to_bytes(data.data, count, storage->data);
        values->plain = buffer_bytes(storage);
        return true;
    }
    values->plain = (struct bytes){data.data, leaf->width ? count * leaf->width : data.size};
    return count * (leaf->width ? leaf->width : 4) <= data.size;
}

static bool decode_indices(struct bytes data, size_t dictionary_count,
                           struct parquet_decoded *out) {
    size_t count = out->values.count;
    if (data.size == 0 || dictionary_count == 0) return false;
    uint32_t *indices = buffer_extend(&out->value_storage, count * sizeof *indices);
    out->indices = indices;
    return indices &&
           runs_decode_indices((struct bytes){data.data + 1, data.size - 1}, data.data[0],
                               (uint32_t)(dictionary_count - 1), count, indices);
}

static bool decode_boolean_runs(struct bytes data, size_t count, struct buffer *out) {
    struct cursor in = cursor_over(data);
    struct bytes runs = cursor_take(&in, cursor_le32(&in));
    return buffer_extend(out, count) && runs_decode_levels(runs, 1, count, out->data);
}

/* Inlined with the common widths, so that the compiler can use vectors. */
static inline void interleave(const uint8_t *restrict streams, size_t width, size_t count,
                              uint8_t *restrict to) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            to[i * width + byte] = streams[byte * count + i];
}

static bool decode_split_streams(struct bytes data, size_t width, size_t count,
                                 struct buffer *out) {
    if (data.size != count * width || !buffer_extend(out, data.size)) return false;
    if (width == 4)
        interleave(data.data, 4, count, out->data);
    else if (width == 8)
        interleave(data.data, 8, count, out->data);
    else
        interleave(data.data, width, count, out->data);
    return true;
}

static bool encoding_suits(enum parquet_encoding encoding, int32_t physical) {
    switch (encoding) {
    case PARQUET_PLAIN:
    case PARQUET_PLAIN_DICTIONARY:
    case PARQUET_RLE_DICTIONARY: return true;
    case PARQUET_RLE: return physical == PARQUET_BOOLEAN;
    case PARQUET_DELTA_BINARY_PACKED: return physical == PARQUET_INT32 || physical == PARQUET_INT64;
    case PARQUET_DELTA_LENGTH_BYTE_ARRAY:
    case PARQUET_DELTA_BYTE_ARRAY: return physical >= PARQUET_BYTE_ARRAY;
    case PARQUET_BYTE_STREAM_SPLIT:
        return physical != PARQUET_BOOLEAN && physical != PARQUET_BYTE_ARRAY;
    default: return false;
    }
}

static bool transcode(enum parquet_encoding encoding, struct bytes data, uint64_t most_bytes,
                      struct parquet_decoded *out) {
    size_t width = out->values.width, count = out->values.count;
    struct buffer *to = &out->value_storage;
    switch (encoding) {
    case PARQUET_RLE: return decode_boolean_runs(data, count, to);
    case PARQUET_DELTA_BINARY_PACKED: return delta_decode_integers(data, width, count, to);
    case PARQUET_BYTE_STREAM_SPLIT: return decode_split_streams(data, width, count, to);
    default:
        return delta_decode_bytes(data, encoding == PARQUET_DELTA_BYTE_ARRAY, width, count,
                                  most_bytes, &out->lengths, to);
    }
}

static lochan_status decode_values(const struct parquet_leaf *leaf,
                                   const struct parquet_page_header *header, struct bytes data,
                                   size_t dictionary_count, struct parquet_decoded *out,
                                   lochan_error *err) {
    enum parquet_encoding encoding = header->encoding;
    bool sound;
    buffer_clear(&out->value_storage);
    buffer_clear(&out->lengths);
    if (out->values.count == 0) {
        /* Writers differ on whether no values still take a preamble. */
        out->values.plain = (struct bytes){data.data, 0};
        if (parquet_encoding_is_dictionary(encoding))
            out->indices = buffer_extend(&out->value_storage, 0);
        return buffer_status(&out->value_storage, err);
    }
    if (!encoding_suits(encoding, leaf->element->physical))
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "%s values in the encoding %s (%u) cannot be read",
                         parquet_physical_name((enum parquet_physical)leaf->element->physical),
                         parquet_encoding_name(encoding), (unsigned)encoding);
    if (encoding == PARQUET_PLAIN) {
        sound = decode_plain(leaf, data, &out->values, &out->value_storage);
    } else if (parquet_encoding_is_dictionary(encoding)) {
        sound = decode_indices(data, dictionary_count, out);
    } else {
        sound = transcode(encoding, data, limit_expanded_bytes((uint64_t)header->compressed_bytes),
                          out);
        out->values.plain = buffer_bytes(&out->value_storage);
    }
    if (out->value_storage.failed || out->lengths.failed) return error_no_memory(err);
    if (sound) return LOCHAN_OK;
    return error_set(err, LOCHAN_CORRUPT, "a page's %s values are damaged%s",
                     parquet_encoding_name(encoding),
                     encoding == PARQUET_DELTA_BYTE_ARRAY ? ", or expand past the limit" : "");
}

/* ---- Levels ---- */

struct stored_levels {
    enum parquet_encoding encoding;
    struct bytes data;
};

struct page_parts {
    struct stored_levels repetition, definition;
    struct bytes values;
};

/* BIT_PACKED, unlike the packing within runs, starts at each byte's highest bit. */
static bool decode_bit_packed(struct bytes data, uint8_t greatest, size_t count, uint8_t *out) {
    unsigned width = level_width(greatest);
    for (size_t i = 0, bit = 0; i < count; i++, bit += width) {
        out[i] = (uint8_t)(load_be32(data.data + bit / 8) << bit % 8 >> (32 - width));
        if (out[i] > greatest) return false;
    }
    return true;
}

static lochan_status decode_levels(struct stored_levels stored, uint8_t greatest, size_t count,
                                   struct buffer *storage, lochan_error *err) {
    buffer_clear(storage);
    if (!buffer_extend(storage, count)) return error_no_memory(err);
    bool sound = stored.encoding == PARQUET_RLE
                     ? runs_decode_levels(stored.data, greatest, count, storage->data)
                     : decode_bit_packed(stored.data, greatest, count, storage->data);
    return sound ? LOCHAN_OK : error_set(err, LOCHAN_CORRUPT, "a page's levels are damaged");
}

static lochan_status decode_entries(const struct parquet_leaf *leaf, const struct page_parts *parts,
                                    struct parquet_decoded *out, lochan_error *err) {
    size_t count = out->entry_count;
    uint8_t defined = leaf->max_definition;
    if (leaf->max_repetition) {
        TRY(decode_levels(parts->repetition, leaf->max_repetition, count, &out->repetition_storage,
                          err));
        out->repetition = out->repetition_storage.data;
        out->row_count = levels_count(out->repetition, count, 0);
    }
    if (defined == 0 || (parts->definition.encoding == PARQUET_RLE &&
                         runs_repeat_level(parts->definition.data, defined, count)))
        return LOCHAN_OK;
    TRY(decode_levels(parts->definition, defined, count, &out->definition_storage, err));
    out->values.count = levels_count(out->definition_storage.data, count, defined);
    if (out->values.count < count) out->definition = out->definition_storage.data;
    return LOCHAN_OK;
}

/* ---- Pages ---- */

lochan_status parquet_check_page_size(const struct parquet_page_header *header,
                                      uint64_t plain_bytes, lochan_status refusal,
                                      lochan_error *err) {
    if (header->value_count > LIMIT_PAGE_ENTRIES)
        return error_set(err, refusal, "a page holds over %d values", LIMIT_PAGE_ENTRIES);
    uint64_t stored = (uint64_t)header->compressed_bytes;
    uint64_t expanded = MAX((uint64_t)header->uncompressed_bytes, plain_bytes);
    expanded = MAX(expanded, (uint64_t)header->value_count * LIMIT_ENTRY_BYTES);
    if (expanded <= limit_expanded_bytes(stored)) return LOCHAN_OK;
    return error_set(err, refusal,
                     "a page of %" PRIu64 " bytes would expand to %" PRIu64
                     ", past the limit of %" PRIu64,
                     stored, expanded, limit_expanded_bytes(stored));
}

static lochan_status inflate(enum parquet_codec codec, struct bytes *data, size_t size,
                             struct buffer *storage, lochan_error *err) {
    if (codec == PARQUET_UNCOMPRESSED) return LOCHAN_OK;
    buffer_clear(storage);
    TRY(parquet_decompress(codec, *data, size, storage, err));
    *data = buffer_bytes(storage);
    return LOCHAN_OK;
}

static struct stored_levels take_levels(struct cursor *in, enum parquet_encoding encoding,
                                        uint8_t greatest, size_t count) {
    struct stored_levels levels = {.encoding = encoding};
    if (greatest == 0) return levels;
    if (encoding == PARQUET_RLE)
        levels.data = cursor_take(in, cursor_le32(in));
    else if (encoding == PARQUET_BIT_PACKED)
        levels.data = cursor_take(in, (count * level_width(greatest) + 7) / 8);
    else
        in->failed = true;
    return levels;
}

/* Version 1 compresses the levels with the values, and version 2 only the values. */
static lochan_status split_page(enum parquet_codec codec, const struct parquet_leaf *leaf,
                                const struct parquet_page *page, struct buffer *inflated,
                                struct page_parts *parts, lochan_error *err) {
    const struct parquet_page_header *header = &page->header;
    size_t count = (size_t)header->value_count, size = (size_t)header->uncompressed_bytes;
    bool version_1 = header->type == PARQUET_DATA_PAGE;
    struct bytes body = page->body;
    if (version_1) TRY(inflate(codec, &body, size, inflated, err));
    struct cursor in = cursor_over(body);
    if (version_1) {
        parts->repetition =
            take_levels(&in, header->repetition_encoding, leaf->max_repetition, count);
        parts->definition =
            take_levels(&in, header->definition_encoding, leaf->max_definition, count);
    } else {
        parts->repetition.encoding = parts->definition.encoding = PARQUET_RLE;
        parts->repetition.data = cursor_take(&in, (uint64_t)header->repetition_bytes);
        parts->definition.data = cursor_take(&in, (uint64_t)header->definition_bytes);
    }
    size_t level_bytes = body.size - in.left;
    parts->values = cursor_take(&in, in.left);
    if (in.failed || level_bytes > size)
        return error_set(err, LOCHAN_CORRUPT, "a page's levels run past its end");
    if (version_1 || !header->is_compressed) return LOCHAN_OK;
    return inflate(codec, &parts->values, size - level_bytes, inflated, err);
}

lochan_status parquet_decode_page(enum parquet_codec codec, const struct parquet_leaf *leaf,
                                  const struct parquet_page *page, size_t dictionary_count,
                                  struct parquet_decoded *out, lochan_error *err) {
    size_t count = (size_t)page->header.value_count;
    TRY(parquet_check_page_size(&page->header, 0, LOCHAN_UNSUPPORTED, err));
    out->entry_count = out->row_count = count;
    out->repetition = out->definition = NULL;
    out->indices = NULL;
    out->values = (struct parquet_values){.count = count, .width = leaf->width};
    struct page_parts parts;
    TRY(split_page(codec, leaf, page, &out->inflated, &parts, err));
    TRY(decode_entries(leaf, &parts, out, err));
    return decode_values(leaf, &page->header, parts.values, dictionary_count, out, err);
}

void parquet_decoded_release(struct parquet_decoded *decoded) {
    buffer_release(&decoded->inflated);
    buffer_release(&decoded->repetition_storage);
    buffer_release(&decoded->definition_storage);
    buffer_release(&decoded->value_storage);
    buffer_release(&decoded->lengths);
    *decoded = (struct parquet_decoded){0};
}

lochan_status parquet_decode_dictionary(enum parquet_codec codec, const struct parquet_leaf *leaf,
                                        const struct parquet_page *page,
                                        struct parquet_dictionary *out, lochan_error *err) {
    const struct parquet_page_header *header = &page->header;
    if (header->encoding != PARQUET_PLAIN && header->encoding != PARQUET_PLAIN_DICTIONARY)
        return error_set(err, LOCHAN_UNSUPPORTED, "a dictionary in the encoding %s cannot be read",
                         parquet_encoding_name(header->encoding));
    TRY(parquet_check_page_size(header, 0, LOCHAN_UNSUPPORTED, err));
    /* Booleans have no starts, so that buffer is free to hold their bits. */
    struct buffer *stored = leaf->element->physical == PARQUET_BOOLEAN ? &out->starts : &out->plain;
    buffer_clear(&out->plain);
    buffer_clear(&out->starts);
    out->values = (struct parquet_values){0};
    TRY(parquet_decompress(codec, page->body, (size_t)header->uncompressed_bytes, stored, err));
    struct parquet_values values = {.count = (size_t)header->value_count, .width = leaf->width};
    bool sound = decode_plain(leaf, buffer_bytes(stored), &values, &out->plain);
    TRY(buffer_status(&out->plain, err));
    if (!sound) return error_set(err, LOCHAN_CORRUPT, "a dictionary's values run past its end");
    TRY(parquet_values_index(&values, &out->starts, err));
    out->values = values;
    return LOCHAN_OK;
}

void parquet_dictionary_release(struct parquet_dictionary *dictionary) {
    buffer_release(&dictionary->plain);
    buffer_release(&dictionary->starts);
    dictionary->values = (struct parquet_values){0};
}
