/* Copying Arrow arrays into columns. Rows go a run of equal validity at a time, and nothing under a
 * null is looked at: Arrow lets anything lie there, and a column does not. */
#include "base/calendar.h"
#include "base/limits.h"
#include "base/memory.h"
#include "column/arrow_type.h"
#include "column/half.h"

/* Rows of an array that are not null. `first` includes the array's offset. */
struct run {
    const struct arrow_type *type;
    const struct ArrowArray *array;
    size_t first, count;
};

static lochan_status out_of_bounds(lochan_error *err) {
    return error_set(err, LOCHAN_REFUSED, "an offset or index of the Arrow array is out of bounds");
}

/* Arrow only recommends alignment. */
static inline int64_t load_signed(const void *buffer, size_t width, size_t index) {
    const uint8_t *at = (const uint8_t *)buffer + index * width;
    if (width == 8) return (int64_t)load_le64(at);
    if (width == 4) return (int32_t)load_le32(at);
    return width == 2 ? (int16_t)(at[0] | at[1] << 8) : (int8_t)at[0];
}

static inline uint64_t load_integer(const struct arrow_type *type, const void *buffer,
                                    size_t index) {
    uint64_t value = (uint64_t)load_signed(buffer, type->width, index);
    return type->layout == ARROW_UNSIGNED ? value & (UINT64_MAX >> (64 - 8 * type->width)) : value;
}

/* ---- Values of fixed width ---- */

/* Returns false if the value does not fit the `width` bytes at `to`. */
static inline bool widen(const struct arrow_type *type, const uint8_t *values, size_t index,
                         uint8_t *to, size_t width) {
    if (type->width == 32) {
        const uint8_t *at = values + index * 32;
        uint64_t sign = at[15] & 0x80 ? UINT64_MAX : 0;
        memcpy(to, at, 16);
        return load_le64(at + 16) == sign && load_le64(at + 24) == sign;
    }
    uint64_t bits = load_integer(type, values, index);
    int64_t value = (int64_t)bits;
    if (type->layout == ARROW_FLOAT) {
        float widened = float_from_half(values + index * 2);
        memcpy(to, &widened, sizeof widened);
        return true;
    }
    if (type->layout == ARROW_SECONDS && __builtin_mul_overflow(value, 1000, &value)) return false;
    if (type->layout == ARROW_DAY_MILLIS) {
        value /= SECONDS_PER_DAY * 1000;
        if (value != (int32_t)value || value * SECONDS_PER_DAY * 1000 != (int64_t)bits)
            return false;
    }
    if (width == 4)
        store_le32(to, (uint32_t)value);
    else
        store_le64(to, (uint64_t)value);
    if (width == 16) store_le64(to + 8, type->layout == ARROW_SIGNED && value < 0 ? UINT64_MAX : 0);
    return true;
}

static lochan_status append_fixed(struct run run, struct column *out, lochan_error *err) {
    const uint8_t *values = run.array->buffers[1];
    size_t width = type_width(out->field->type);
    uint8_t *to = buffer_extend(&out->values, run.count * width);
    if (!to) return error_no_memory(err);
    if (run.type->layout == ARROW_BITS) {
        for (size_t i = 0; i < run.count; i++) to[i] = bit_get(values, run.first + i);
    } else if (run.type->width == width && run.type->layout != ARROW_SECONDS) {
        memcpy(to, values + run.first * width, run.count * width);
    } else {
        for (size_t i = 0; i < run.count; i++)
            if (!widen(run.type, values, run.first + i, to + i * width, width))
                return error_set(err, LOCHAN_REFUSED, "the value does not fit type %s",
                                 field_type_name(out->field).text);
    }
    column_add_rows(out, run.count, true);
    return LOCHAN_OK;
}

/* ---- Bytes, lists and maps ---- */

static lochan_status append_elements(struct run run, size_t begin, size_t count, struct column *out,
                                     lochan_error *err) {
    const struct arrow_type *type = &run.type->children[0];
    const struct ArrowArray *array = run.array->children[0];
    if (out->field->type == TYPE_LIST)
        return arrow_append(type, array, begin, count, out->children, err);
    if (begin + count > (size_t)array->length) return out_of_bounds(err);
    for (size_t i = 0; i < 2; i++)
        TRY(arrow_append(&type->children[i], array->children[i], (size_t)array->offset + begin,
                         count, &out->children[i], err));
    if (out->children[0].null_count) return error_set(err, LOCHAN_REFUSED, "a map's key is null");
    return LOCHAN_OK;
}

/* Appends the bytes or elements of some values, without ending any. */
static lochan_status append_content(struct run run, int64_t begin, int64_t size, struct column *out,
                                    lochan_error *err) {
    if (size == 0) return LOCHAN_OK;
    if (begin < 0 || size < 0) return out_of_bounds(err);
    bool is_bytes = type_is_bytes(out->field->type);
    out->too_large |= (is_bytes ? out->values.size : out->children[0].length) + (size_t)size >
                      LIMIT_COLUMN_OFFSET;
    if (out->too_large) return column_status(out, err);
    if (!is_bytes) return append_elements(run, (size_t)begin, (size_t)size, out, err);
    const uint8_t *data = run.array->buffers[run.type->layout == ARROW_BYTES ? 2 : 1];
    if (!data) return out_of_bounds(err);
    buffer_append(&out->values, data + begin, (size_t)size);
    return buffer_status(&out->values, err);
}

/* Inlined with each constant width. Returns whether the offsets ascend. */
static inline bool shift_offsets(const void *from, size_t width, size_t count, uint64_t shift,
                                 int32_t *restrict to) {
    unsigned descents = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t end = load_signed(from, width, i + 1);
        descents |= end < load_signed(from, width, i);
        to[i] = (int32_t)((uint64_t)end + shift);
    }
    return !descents;
}

static lochan_status append_with_offsets(struct run run, struct column *out, lochan_error *err) {
    size_t width = run.type->width;
    const uint8_t *from = (const uint8_t *)run.array->buffers[1] + run.first * width;
    int64_t begin = load_signed(from, width, 0);
    size_t start = type_is_bytes(out->field->type) ? out->values.size : out->children[0].length;
    uint64_t shift = start - (uint64_t)begin;
    int32_t *to = buffer_extend(&out->offsets, run.count * sizeof *to);
    if (!to) return error_no_memory(err);
    if (begin < 0 || !(width == 4 ? shift_offsets(from, 4, run.count, shift, to)
                                  : shift_offsets(from, 8, run.count, shift, to)))
        return out_of_bounds(err);
    column_add_rows(out, run.count, true);
    return append_content(run, begin, load_signed(from, width, run.count) - begin, out, err);
}

/* List views and the types of fixed size. */
static lochan_status append_spans(struct run run, struct column *out, lochan_error *err) {
    size_t width = run.type->width;
    for (size_t i = run.first; i < run.first + run.count; i++) {
        int64_t begin, size = (int64_t)width;
        if (run.type->layout == ARROW_LIST_VIEW) {
            begin = load_signed(run.array->buffers[1], width, i);
            size = load_signed(run.array->buffers[2], width, i);
        } else if (__builtin_mul_overflow(i, width, &begin)) {
            return out_of_bounds(err);
        }
        TRY(append_content(run, begin, size, out, err));
        column_end_value(out);
    }
    return LOCHAN_OK;
}

/* A view is a length, then up to 12 bytes, or else a prefix, a buffer's number and an offset. The
 * array's last buffer holds the sizes of the others. */
static lochan_status append_views(struct run run, struct column *out, lochan_error *err) {
    enum { VIEW_BYTES = 16, INLINE_BYTES = 12, FIRST_DATA_BUFFER = 2 };
    const void **data = run.array->buffers + FIRST_DATA_BUFFER;
    size_t data_count = (size_t)run.array->n_buffers - FIRST_DATA_BUFFER - 1;
    for (size_t i = run.first; i < run.first + run.count; i++) {
        const uint8_t *view = (const uint8_t *)run.array->buffers[1] + i * VIEW_BYTES;
        struct bytes value = {view + 4, load_le32(view)};
        if (value.size > INLINE_BYTES) {
            size_t number = load_le32(view + 8), offset = load_le32(view + 12);
            if (number >= data_count || !data[number] || !data[data_count] ||
                (int64_t)(offset + value.size) > load_signed(data[data_count], 8, number))
                return out_of_bounds(err);
            value.data = (const uint8_t *)data[number] + offset;
        }
        column_append_bytes(out, value);
        if (out->too_large) return column_status(out, err);
    }
    return LOCHAN_OK;
}

/* ---- Encodings ---- */

static lochan_status append_indexed(struct run run, struct column *out, lochan_error *err) {
    for (size_t i = run.first; i < run.first + run.count; i++) {
        size_t index = load_integer(&run.type->children[0], run.array->buffers[1], i);
        TRY(arrow_append(&run.type->children[1], run.array->dictionary, index, 1, out, err));
    }
    return LOCHAN_OK;
}

/* The fast way with a small dictionary of text: convert it once, add a null, and gather. Unlike
 * the others it takes a run with nulls. */
static lochan_status gather_indexed(struct run run, const uint8_t *validity, struct column *out,
                                    lochan_error *err) {
    size_t size = (size_t)run.array->dictionary->length;
    struct column values = {0};
    uint32_t *rows = mem_resize(NULL, run.count, sizeof *rows);
    lochan_status status;
    TRY_OR_DONE(rows ? column_init(&values, out->field, err) : error_no_memory(err));
    TRY_OR_DONE(arrow_append(&run.type->children[1], run.array->dictionary, 0, size, &values, err));
    if (validity) column_append_nulls(&values, 1);
    TRY_OR_DONE(column_status(&values, err));
    for (size_t i = 0; i < run.count; i++) {
        bool valid = !validity || bit_get(validity, run.first + i);
        uint64_t index = load_integer(&run.type->children[0], run.array->buffers[1], run.first + i);
        if (valid && index >= size) TRY_OR_DONE(out_of_bounds(err));
        rows[i] = (uint32_t)(valid ? index : size);
    }
    column_append_rows(out, &values, rows, run.count);
done:
    column_release(&values);
    mem_free(rows);
    return status;
}

static size_t run_end(struct run run, size_t index) {
    const struct ArrowArray *ends = run.array->children[0];
    return load_integer(&run.type->children[0], ends->buffers[1], (size_t)ends->offset + index);
}

static lochan_status append_repeated(struct run run, struct column *out, lochan_error *err) {
    size_t run_count = (size_t)run.array->children[0]->length, index = 0;
    for (size_t high = run_count; index < high;) {
        size_t middle = index + (high - index) / 2;
        if (run_end(run, middle) <= run.first)
            index = middle + 1;
        else
            high = middle;
    }
    for (size_t i = run.first; i < run.first + run.count; i++) {
        while (index < run_count && run_end(run, index) <= i) index++;
        if (index == run_count) return out_of_bounds(err);
        TRY(arrow_append(&run.type->children[1], run.array->children[1], index, 1, out, err));
    }
    return LOCHAN_OK;
}

/* ---- Any type ---- */

static lochan_status append_members(struct run run, struct column *out, lochan_error *err) {
    for (size_t i = 0; i < run.type->child_count; i++)
        TRY(arrow_append(&run.type->children[i], run.array->children[i], run.first, run.count,
                         &out->children[i], err));
    column_add_rows(out, run.count, true);
    return LOCHAN_OK;
}

static lochan_status append_run(struct run run, struct column *out, lochan_error *err) {
    switch (run.type->layout) {
    case ARROW_NULL: column_append_nulls(out, run.count); return LOCHAN_OK;
    case ARROW_BYTES:
    case ARROW_LIST: return append_with_offsets(run, out, err);
    case ARROW_BYTES_VIEW: return append_views(run, out, err);
    case ARROW_FIXED_BYTES:
    case ARROW_FIXED_LIST:
    case ARROW_LIST_VIEW: return append_spans(run, out, err);
    case ARROW_STRUCT: return append_members(run, out, err);
    case ARROW_RUNS: return append_repeated(run, out, err);
    case ARROW_DICTIONARY: return append_indexed(run, out, err);
    default: return append_fixed(run, out, err);
    }
}

lochan_status arrow_append(const struct arrow_type *type, const struct ArrowArray *array,
                           size_t begin, size_t count, struct column *out, lochan_error *err) {
    if (count == 0) return LOCHAN_OK;
    size_t length = (size_t)array->length;
    if (begin > length || count > length - begin) return out_of_bounds(err);
    bool has_validity = type->layout != ARROW_NULL && type->layout != ARROW_RUNS;
    const uint8_t *validity = has_validity && array->null_count ? array->buffers[0] : NULL;
    struct run run = {type, array, (size_t)array->offset + begin, count};
    if (type->layout == ARROW_DICTIONARY && type_is_bytes(out->field->type) &&
        (size_t)array->dictionary->length < count)
        return gather_indexed(run, validity, out, err);
    if (!validity) return append_run(run, out, err);
    for (size_t end = run.first + count; run.first < end; run.first += run.count) {
        bool valid = bit_get(validity, run.first);
        run.count = 1;
        while (run.first + run.count < end && bit_get(validity, run.first + run.count) == valid)
            run.count++;
        if (valid)
            TRY(append_run(run, out, err));
        else
            column_append_nulls(out, run.count);
    }
    return LOCHAN_OK;
}
