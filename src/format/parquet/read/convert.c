#include "format/parquet/read/convert.h"

#include "base/limits.h"
#include "column/half.h"

/* Up to this length, room for every value at its longest is cheaper than adding up their sizes. */
enum { SHORT_VALUE_BYTES = 96 };

static inline size_t span_index(struct value_span span, size_t i) {
    return span.picks ? span.picks[i] : span.begin + i;
}

/* ---- Text and binary ---- */

/* No less than the bytes of the span's values. */
static uint64_t room_for(struct value_span span) {
    const struct parquet_values *values = span.values;
    if (values->width) return span.count * values->width;
    if (!span.picks)
        return values->starts[span.begin + span.count] - values->starts[span.begin] -
               4 * span.count;
    if (values->longest <= SHORT_VALUE_BYTES) return span.count * values->longest;
    uint64_t size = 0;
    for (size_t i = 0; i < span.count; i++) size += parquet_value_at(values, span.picks[i]).size;
    return size;
}

static void append_bytes(struct value_span span, struct column *out) {
    uint64_t room = room_for(span);
    size_t end = out->values.size;
    out->too_large |= end + room > LIMIT_COLUMN_OFFSET;
    if (out->too_large || !buffer_reserve(&out->values, (size_t)room)) return;
    int32_t *offsets = buffer_extend(&out->offsets, span.count * sizeof *offsets);
    if (!offsets) return;
    /* Copies that no store can alias, so that they stay in registers. */
    const struct parquet_values values = *span.values;
    uint8_t *to = out->values.data;
    for (size_t i = 0; i < span.count; i++) {
        struct bytes value = parquet_value_at(&values, span_index(span, i));
        copy_with_slack(to + end, value.data, value.size);
        end += value.size;
        offsets[i] = (int32_t)end;
    }
    out->values.size = end;
}

/* ---- Fixed widths ---- */

/* Inlined with each width, so that a copy is one move. */
static inline void copy_fixed(struct value_span span, size_t width, uint8_t *restrict to) {
    const uint8_t *from = span.values->plain.data;
    if (!span.picks) {
        memcpy(to, from + span.begin * width, span.count * width);
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < span.count; i++)
        memcpy(to + i * width, from + span.picks[i] * width, width);
}

static void widen_integers(struct value_span span, bool is_signed, enum type type, void *to) {
    const uint8_t *from = span.values->plain.data;
    size_t width = span.values->width;
    for (size_t i = 0; i < span.count; i++) {
        const uint8_t *at = from + span_index(span, i) * width;
        int128 value = width == 4 ? (is_signed ? (int32_t)load_le32(at) : (int64_t)load_le32(at))
                                  : (is_signed ? (int64_t)load_le64(at) : (int128)load_le64(at));
        if (type == TYPE_DECIMAL)
            ((int128 *)to)[i] = value;
        else
            ((int64_t *)to)[i] = (int64_t)value;
    }
}

/* Reads whole words, so it needs slack. */
static inline bool decimal_from_bytes(struct bytes value, int128 *out) {
    /* A longer value may do no more than repeat its sign. */
    for (; value.size > sizeof *out; value.data++, value.size--)
        if (value.data[0] != (value.data[1] & 0x80 ? 0xff : 0)) return false;
    if (value.size == 0) return false;
    uint64_t high = __builtin_bswap64(load_le64(value.data));
    if (value.size <= 8) {
        *out = (int64_t)high >> (64 - 8 * value.size);
    } else {
        uint128 both = (uint128)high << 64 | __builtin_bswap64(load_le64(value.data + 8));
        *out = (int128)both >> (128 - 8 * value.size);
    }
    return true;
}

/* An INT96 is the nanoseconds into a day, then that day's Julian number. */
static bool micros_from_int96(const uint8_t *at, int64_t *out) {
    const int64_t micros_per_day = 86400000000, julian_day_of_1970 = 2440588;
    int64_t nanos = (int64_t)load_le64(at);
    int128 julian = (int128)(int32_t)load_le32(at + 8) * micros_per_day + nanos / 1000;
    int128 micros = julian - julian_day_of_1970 * micros_per_day;
    /* Spark's sum wraps for the last years that it can hold, and its reader wraps it back. */
    *out = (int64_t)micros;
    return nanos % 1000 == 0 && (micros == *out || julian == (int64_t)julian);
}

/* Returns how many values were converted. */
static size_t convert_fixed(const struct parquet_leaf *leaf, struct value_span span, void *to) {
    const struct parquet_values values = *span.values;
    enum type type = leaf->field->type;
    size_t i = 0;
    if (leaf->order == PARQUET_ORDER_DECIMAL) {
        while (i < span.count &&
               decimal_from_bytes(parquet_value_at(&values, span_index(span, i)), (int128 *)to + i))
            i++;
        return i;
    }
    if (leaf->element->physical == PARQUET_INT96) {
        while (i < span.count &&
               micros_from_int96(values.plain.data + span_index(span, i) * 12, (int64_t *)to + i))
            i++;
        return i;
    }
    if (values.width == 2) {
        for (; i < span.count; i++)
            ((float *)to)[i] = float_from_half(values.plain.data + span_index(span, i) * 2);
    } else if (values.width != type_width(type)) {
        widen_integers(span, leaf->order == PARQUET_ORDER_SIGNED, type, to);
    } else if (values.width == 8) {
        copy_fixed(span, 8, to);
    } else if (values.width == 4) {
        copy_fixed(span, 4, to);
    } else {
        copy_fixed(span, 1, to);
    }
    return span.count;
}

bool convert_may_refuse(const struct parquet_leaf *leaf) {
    if (leaf->order == PARQUET_ORDER_DECIMAL) return leaf->width == 0 || leaf->width > 16;
    return leaf->element->physical == PARQUET_INT96 || leaf->field->type == TYPE_NULL;
}

static const char *refusal(enum type type) {
    switch (type) {
    case TYPE_DECIMAL: return "a DECIMAL is empty or has over 38 digits";
    case TYPE_TIMESTAMP:
        return "Hudi holds whole microseconds, and this INT96 timestamp is finer or out of range";
    default: return "the column is declared to be all null, but has a value";
    }
}

lochan_status convert_values(const struct parquet_leaf *leaf, struct value_span span,
                             struct column *out, size_t *refused, lochan_error *err) {
    enum type type = leaf->field->type;
    if (span.count == 0) return LOCHAN_OK;
    if (type_is_bytes(type)) {
        append_bytes(span, out);
        return column_status(out, err);
    }
    void *to = buffer_extend(&out->values, span.count * type_width(type));
    if (!to) return error_no_memory(err);
    size_t converted = type == TYPE_NULL ? 0 : convert_fixed(leaf, span, to);
    if (converted == span.count) return LOCHAN_OK;
    *refused = converted;
    return error_set(err, LOCHAN_REFUSED, "%s", refusal(type));
}
