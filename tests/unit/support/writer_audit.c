/* It orders values with code of its own, so that a mistake in the writer's is not made twice. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/utf8.h"
#include "support/writer_model.h"

/* Bounds of text this long may have been cut short. */
#define LONG_TEXT_BYTES 56

struct audit {
    uint64_t seed;
    struct parquet_reader *file;
    const struct parquet_leaf *leaf;
    struct parquet_walk walk;
    struct parquet_dictionary dictionary;
    struct parquet_decoded page;
    struct buffer starts;
};

/* What the values of a page or chunk show about the statistics that it claims. */
struct findings {
    const struct parquet_statistics *claim;
    int64_t null_count;
    bool has_values, has_nan, meets_min, meets_max;
};

static long double number_of(const struct parquet_leaf *leaf, struct bytes value) {
    union {
        uint8_t boolean;
        int32_t int32;
        int64_t int64;
        float narrow;
        double wide;
    } as;
    memcpy(&as, value.data, leaf->width);
    switch (leaf->element->physical) {
    case PARQUET_BOOLEAN: return as.boolean;
    case PARQUET_INT32: return as.int32;
    case PARQUET_INT64: return (long double)as.int64;
    case PARQUET_FLOAT: return as.narrow;
    default: return as.wide;
    }
}

static int128 unscaled(struct bytes value) {
    uint128 bits = value.data[0] & 0x80 ? ~(uint128)0 : 0;
    for (size_t i = 0; i < value.size; i++) bits = bits << 8 | value.data[i];
    return (int128)bits;
}

static int order_of(const struct parquet_leaf *leaf, struct bytes a, struct bytes b) {
    if (leaf->order == PARQUET_ORDER_BYTES) return bytes_compare(a, b);
    if (leaf->order == PARQUET_ORDER_DECIMAL)
        return (unscaled(a) > unscaled(b)) - (unscaled(a) < unscaled(b));
    return (number_of(leaf, a) > number_of(leaf, b)) - (number_of(leaf, a) < number_of(leaf, b));
}

static void observe(const struct audit *audit, struct findings *found, struct bytes value) {
    const struct parquet_leaf *leaf = audit->leaf;
    found->has_values = true;
    found->has_nan |= leaf->order == PARQUET_ORDER_FLOAT && isnan(number_of(leaf, value));
    if (!found->claim || !found->claim->has_bounds) return;
    int to_min = order_of(leaf, value, found->claim->min);
    int to_max = order_of(leaf, value, found->claim->max);
    HOLDS(audit->seed, to_min >= 0 && to_max <= 0);
    found->meets_min |= to_min == 0;
    found->meets_max |= to_max == 0;
}

static void check_bound(const struct audit *audit, struct bytes bound, bool is_met, bool is_min) {
    const struct parquet_leaf *leaf = audit->leaf;
    HOLDS(audit->seed, is_met || (!leaf->width && bound.size >= LONG_TEXT_BYTES));
    HOLDS(audit->seed, leaf->width ? bound.size == leaf->width : bound.size <= 64 || is_met);
    if (leaf->field->type == TYPE_STRING) HOLDS(audit->seed, utf8_is_valid(bound));
    if (leaf->order == PARQUET_ORDER_FLOAT && number_of(leaf, bound) == 0)
        HOLDS(audit->seed, (signbit(number_of(leaf, bound)) != 0) == is_min);
}

static void conclude(const struct audit *audit, const struct findings *found) {
    const struct parquet_statistics *claim = found->claim;
    if (!claim) return;
    HOLDS(audit->seed, claim->null_count == found->null_count);
    HOLDS(audit->seed, claim->has_bounds == (found->has_values && !found->has_nan));
    if (!claim->has_bounds) return;
    check_bound(audit, claim->min, found->meets_min, true);
    check_bound(audit, claim->max, found->meets_max, false);
}

static void audit_values(struct audit *audit, const struct parquet_statistics *claim,
                         struct findings *whole) {
    lochan_error err;
    struct parquet_decoded *page = &audit->page;
    struct findings found = {claim,
                             .null_count = (int64_t)(page->entry_count - page->values.count)};
    whole->null_count += found.null_count;
    if (!page->indices)
        MUST(audit->seed, parquet_values_index(&page->values, &audit->starts, &err));
    for (size_t i = 0; i < page->values.count; i++) {
        struct bytes value = page->indices
                                 ? parquet_value_at(&audit->dictionary.values, page->indices[i])
                                 : parquet_value_at(&page->values, i);
        observe(audit, &found, value);
        observe(audit, whole, value);
    }
    conclude(audit, &found);
}

/* The reader has no use for a column index's boundary order, so it is found here: the field comes
 * right before the list of null counts, whose size in bytes is known. */
static void audit_boundary_order(const struct audit *audit, const struct parquet_chunk *chunk,
                                 const struct parquet_page_index *index) {
    lochan_error err;
    struct buffer counts = {0};
    bool ascends = true, descends = true;
    const struct parquet_statistics *before = NULL;
    if (index->page_count >= 15) buffer_append_varint(&counts, index->page_count);
    for (size_t i = 0; i < index->page_count; i++) {
        const struct parquet_statistics *page = &index->statistics[i];
        buffer_append_zigzag(&counts, page->null_count);
        if (page->null_page) continue;
        int min_step = before ? order_of(audit->leaf, page->min, before->min) : 0;
        int max_step = before ? order_of(audit->leaf, page->max, before->max) : 0;
        if (MIN(min_step, max_step) < 0) ascends = false;
        if (MAX(min_step, max_step) > 0) descends = false;
        before = page;
    }
    uint8_t field[2];
    uint64_t end = chunk->column_index.offset + chunk->column_index.size;
    MUST(audit->seed,
         storage_read_at(parquet_file(audit->file), end - counts.size - 5, field, 2, &err));
    HOLDS(audit->seed, field[0] == 0x15 && field[1] / 2 == (ascends ? 1 : descends ? 2 : 0));
    buffer_release(&counts);
}

static bool is_counted(const struct parquet_chunk *chunk, const struct parquet_page_header *header,
                       int32_t *seen) {
    for (size_t i = 0; i < chunk->page_count_length; i++)
        if (chunk->page_counts[i].page_type == header->type &&
            chunk->page_counts[i].encoding == header->encoding)
            return ++seen[i] <= chunk->page_counts[i].count;
    return false;
}

static void audit_chunk(struct audit *audit, const struct parquet_chunk *chunk,
                        const struct parquet_page_index *index, uint64_t row_count) {
    lochan_error err;
    uint64_t seed = audit->seed, rows = 0;
    struct findings whole = {.claim = &chunk->statistics};
    int64_t entries = 0, uncompressed_bytes = 0;
    int32_t seen[8] = {0};
    size_t number = 0;
    bool dictionary_is_over = true;
    parquet_walk_start(&audit->walk, parquet_file(audit->file), chunk);
    while (!parquet_walk_is_done(&audit->walk)) {
        struct parquet_page page;
        MUST(seed, parquet_walk_next(&audit->walk, &page, &err));
        MUST(seed, parquet_walk_load(&audit->walk, &page, &err));
        HOLDS(seed, page.header.has_crc && is_counted(chunk, &page.header, seen));
        HOLDS(seed, chunk->encodings >> page.header.encoding & 1);
        uncompressed_bytes += (page.body.data - page.raw.data) + page.header.uncompressed_bytes;
        if (page.header.type == PARQUET_DICTIONARY_PAGE) {
            MUST(seed, parquet_decode_dictionary(chunk->codec, audit->leaf, &page,
                                                 &audit->dictionary, &err));
            dictionary_is_over = false;
            continue;
        }
        MUST(seed, parquet_decode_page(chunk->codec, audit->leaf, &page,
                                       audit->dictionary.values.count, &audit->page, &err));
        bool uses_dictionary = parquet_encoding_is_dictionary(page.header.encoding);
        HOLDS(seed, !(uses_dictionary && dictionary_is_over));
        dictionary_is_over = !uses_dictionary;
        HOLDS(seed, number < index->page_count && index->locations[number].first_row == rows);
        HOLDS(seed,
              memcmp(&index->locations[number].extent, &page.extent, sizeof page.extent) == 0);
        HOLDS(seed, audit->page.row_count && !(audit->page.repetition && *audit->page.repetition));
        audit_values(audit, index->statistics ? &index->statistics[number] : NULL, &whole);
        rows += audit->page.row_count;
        entries += page.header.value_count;
        number++;
    }
    conclude(audit, &whole);
    HOLDS(seed, number == index->page_count && rows == row_count && entries == chunk->value_count);
    HOLDS(seed, chunk->data_page_offset == index->locations[0].extent.offset);
    HOLDS(seed, uncompressed_bytes == chunk->uncompressed_bytes);
    for (size_t i = 0; i < chunk->page_count_length; i++)
        HOLDS(seed, seen[i] == chunk->page_counts[i].count);
    HOLDS(seed, whole.has_nan == !index->statistics);
    if (index->statistics) audit_boundary_order(audit, chunk, index);
}

void writer_audit(struct parquet_reader *file, uint64_t seed) {
    lochan_error err;
    const struct parquet_footer *footer = parquet_footer(file);
    struct audit audit = {.seed = seed, .file = file};
    struct arena arena = {0};
    for (size_t i = 0; i < footer->row_group_count; i++) {
        const struct parquet_row_group *group = &footer->row_groups[i];
        for (size_t leaf = 0; leaf < footer->leaf_count; leaf++) {
            struct parquet_page_index index;
            MUST(seed, parquet_load_page_index(parquet_file(file), &group->chunks[leaf],
                                               group->row_count, true, &arena, &index, &err));
            audit.leaf = &parquet_layout(file)->leaves[leaf];
            audit_chunk(&audit, &group->chunks[leaf], &index, group->row_count);
        }
    }
    arena_release(&arena);
    parquet_walk_release(&audit.walk);
    parquet_dictionary_release(&audit.dictionary);
    parquet_decoded_release(&audit.page);
    buffer_release(&audit.starts);
}
