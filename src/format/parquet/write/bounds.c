#include "format/parquet/write/bounds.h"

#include <math.h>

/* Longer text is cut to this, as parquet-java cuts it in a column index. */
#define BOUND_BYTES 64

static double float_of(struct bytes value) {
    if (value.size == sizeof(float)) {
        float narrow;
        memcpy(&narrow, value.data, sizeof narrow);
        return narrow;
    }
    double wide;
    memcpy(&wide, value.data, sizeof wide);
    return wide;
}

static int64_t integer_of(struct bytes value) {
    return value.size == 4 ? (int32_t)load_le32(value.data) : (int64_t)load_le64(value.data);
}

static int compare_decimals(struct bytes a, struct bytes b) {
    int a_sign = a.size && a.data[0] >= 0x80 ? 0xff : 0;
    int b_sign = b.size && b.data[0] >= 0x80 ? 0xff : 0;
    if (a_sign != b_sign) return b_sign - a_sign;
    for (size_t left = MAX(a.size, b.size); left; left--) {
        int a_byte = left > a.size ? a_sign : a.data[a.size - left];
        int b_byte = left > b.size ? b_sign : b.data[b.size - left];
        if (a_byte != b_byte) return a_byte - b_byte;
    }
    return 0;
}

int leaf_compare(const struct parquet_leaf *leaf, struct bytes a, struct bytes b) {
    switch (leaf->order) {
    case PARQUET_ORDER_SIGNED:
        return (integer_of(a) > integer_of(b)) - (integer_of(a) < integer_of(b));
    case PARQUET_ORDER_FLOAT: return (float_of(a) > float_of(b)) - (float_of(a) < float_of(b));
    case PARQUET_ORDER_DECIMAL: return compare_decimals(a, b);
    default: return bytes_compare(a, b);
    }
}

void bounds_include(const struct parquet_leaf *leaf, struct bounds *bounds, struct bytes value) {
    if (leaf->order == PARQUET_ORDER_FLOAT && isnan(float_of(value))) bounds->has_nan = true;
    if (!bounds->has_values || leaf_compare(leaf, value, bounds->min) < 0) bounds->min = value;
    if (!bounds->has_values || leaf_compare(leaf, value, bounds->max) > 0) bounds->max = value;
    bounds->has_values = true;
}

/* An integer that orders as the value does. NaNs lie beyond the infinities. */
static inline int64_t sort_key(const uint8_t *value, size_t width, bool is_float) {
    int64_t key = width == 1 ? *value : integer_of((struct bytes){value, width});
    return is_float && key < 0 ? key ^ INT64_MAX : key;
}

/* Each of these sets `min` and `max` of some values, of which there is at least one. */
static inline void scan_numbers(struct bytes plain, size_t width, bool is_float,
                                struct bounds *out) {
    const uint8_t *least = plain.data, *greatest = plain.data;
    int64_t low = sort_key(plain.data, width, is_float), high = low;
    for (const uint8_t *at = plain.data; at < plain.data + plain.size; at += width) {
        int64_t key = sort_key(at, width, is_float);
        least = key < low ? at : least;
        greatest = key > high ? at : greatest;
        low = MIN(low, key);
        high = MAX(high, key);
    }
    out->min = (struct bytes){least, width};
    out->max = (struct bytes){greatest, width};
}

/* Reads into the slack after both. */
static inline bool text_precedes(struct bytes a, struct bytes b) {
    size_t shared = MIN(a.size, b.size);
    for (size_t at = 0; at < shared; at += 8) {
        uint64_t a_word = load_le64(a.data + at), b_word = load_le64(b.data + at);
        if (a_word == b_word) continue;
        if (at + (size_t)__builtin_ctzll(a_word ^ b_word) / 8 >= shared) break;
        return __builtin_bswap64(a_word) < __builtin_bswap64(b_word);
    }
    return a.size < b.size;
}

static void scan_text(const struct parquet_values *values, struct bounds *out) {
    const uint8_t *at = values->plain.data;
    struct bytes least = plain_next(&at, values->width), greatest = least;
    for (size_t i = 1; i < values->count; i++) {
        struct bytes value = plain_next(&at, values->width);
        if (text_precedes(greatest, value))
            greatest = value;
        else if (text_precedes(value, least))
            least = value;
    }
    out->min = least;
    out->max = greatest;
}

static void measure_plain(const struct parquet_leaf *leaf, const struct parquet_values *values,
                          struct bounds *bounds) {
    if (leaf->order == PARQUET_ORDER_DECIMAL) {
        const uint8_t *at = values->plain.data;
        for (size_t i = 0; i < values->count; i++)
            bounds_include(leaf, bounds, plain_next(&at, values->width));
        return;
    }
    struct bounds found;
    bool is_float = leaf->order == PARQUET_ORDER_FLOAT;
    if (leaf->order == PARQUET_ORDER_BYTES)
        scan_text(values, &found);
    else if (values->width == 8 && !is_float)
        scan_numbers(values->plain, 8, false, &found);
    else if (values->width == 8)
        scan_numbers(values->plain, 8, true, &found);
    else if (values->width == 4)
        scan_numbers(values->plain, 4, is_float, &found);
    else
        scan_numbers(values->plain, 1, false, &found);
    bounds_include(leaf, bounds, found.min);
    bounds_include(leaf, bounds, found.max);
}

bool bounds_measure(const struct parquet_leaf *leaf, const struct entries *entries,
                    struct buffer *scratch, struct bounds *bounds) {
    if (!entries->end.value) return true;
    if (!entries->dictionary) {
        measure_plain(leaf, &entries->values, bounds);
        return true;
    }
    const struct parquet_values *distinct = &entries->dictionary->values;
    buffer_clear(scratch);
    buffer_fill(scratch, false, distinct->count);
    if (scratch->failed) return false;
    uint8_t *used = scratch->data;
    const uint32_t *numbers = entries_numbers(entries);
    for (size_t i = 0, count = entries->end.value; i < count; i++) used[numbers[i]] = true;
    for (size_t i = 0; i < distinct->count; i++)
        if (used[i]) bounds_include(leaf, bounds, parquet_value_at(distinct, i));
    return true;
}

bool bounds_are_usable(const struct parquet_reader *from, size_t leaf_index,
                       const struct parquet_statistics *statistics) {
    const struct parquet_leaf *leaf = &parquet_layout(from)->leaves[leaf_index];
    struct bytes min = statistics->min, max = statistics->max;
    return parquet_bounds_are_trusted(parquet_footer(from), leaf_index, leaf, statistics) &&
           (!leaf->width || (min.size == leaf->width && max.size == leaf->width));
}

static bool is_continuation(uint8_t byte) { return (byte & 0xc0) == 0x80; }

/* Text is cut between characters, and stays UTF-8. */
static size_t shorten_min(struct bytes value) {
    size_t size = BOUND_BYTES;
    while (size > BOUND_BYTES - 3 && is_continuation(value.data[size])) size--;
    return size;
}

/* The length of a prefix whose last byte can be raised by one, or 0. */
static size_t shorten_max(struct bytes value, bool is_text) {
    for (size_t size = BOUND_BYTES; size; size--) {
        uint8_t last = value.data[size - 1];
        if (!is_text ? last < 0xff
                     : !is_continuation(value.data[size]) && last != 0x7f && last < 0xbf)
            return size;
    }
    return 0;
}

static struct bytes store_bound(const struct parquet_leaf *leaf, struct bytes value, bool is_max,
                                struct arena *arena) {
    size_t cut = 0;
    if (leaf->order == PARQUET_ORDER_BYTES && !leaf->width && value.size > BOUND_BYTES)
        cut = is_max ? shorten_max(value, leaf->field->type == TYPE_STRING) : shorten_min(value);
    if (cut) value.size = cut;
    uint8_t *copy = (uint8_t *)arena_text(arena, value);
    if (copy && cut && is_max) copy[cut - 1]++;
    if (copy && leaf->order == PARQUET_ORDER_FLOAT && float_of(value) == 0)
        copy[value.size - 1] = is_max ? 0 : 0x80;
    return (struct bytes){copy, value.size};
}

lochan_status bounds_store(const struct parquet_leaf *leaf, const struct bounds *bounds,
                           size_t null_count, struct arena *arena, struct parquet_statistics *out,
                           lochan_error *err) {
    *out = (struct parquet_statistics){.has_bounds = bounds->has_values && !bounds->has_nan,
                                       .null_count = (int64_t)null_count,
                                       .null_page = !bounds->has_values};
    if (!out->has_bounds) return LOCHAN_OK;
    out->min = store_bound(leaf, bounds->min, false, arena);
    out->max = store_bound(leaf, bounds->max, true, arena);
    return out->min.data && out->max.data ? LOCHAN_OK : error_no_memory(err);
}

bool bounds_of_chunk(const struct parquet_leaf *leaf, const struct parquet_page_index *index,
                     struct parquet_statistics *out, enum boundary_order *order) {
    *out = (struct parquet_statistics){0};
    const struct parquet_statistics *previous = NULL;
    bool complete = true, ascending = true, descending = true;
    for (size_t i = 0; i < index->page_count; i++) {
        const struct parquet_statistics *page = &index->statistics[i];
        out->null_count += page->null_count;
        complete &= page->has_bounds || page->null_page;
        if (!page->has_bounds) continue;
        if (!previous || leaf_compare(leaf, page->min, out->min) < 0) out->min = page->min;
        if (!previous || leaf_compare(leaf, page->max, out->max) > 0) out->max = page->max;
        if (previous) {
            int min_step = leaf_compare(leaf, page->min, previous->min);
            int max_step = leaf_compare(leaf, page->max, previous->max);
            ascending &= min_step >= 0 && max_step >= 0;
            descending &= min_step <= 0 && max_step <= 0;
        }
        previous = page;
    }
    *order = ascending ? BOUNDS_ASCENDING : descending ? BOUNDS_DESCENDING : BOUNDS_UNORDERED;
    out->has_bounds = complete && previous;
    return complete;
}
