#include "column/drop.h"

struct gaps {
    const uint32_t *rows;
    size_t count, length; /* of the gaps, and of the column */
};

/* The run of rows after gap i begins at rows[i] + 1, ends here, and moves down by i + 1. */
static size_t run_end(struct gaps gaps, size_t i) {
    return i + 1 < gaps.count ? gaps.rows[i + 1] : gaps.length;
}

static void close_fixed(struct buffer *values, size_t width, struct gaps gaps) {
    for (size_t i = 0; i < gaps.count; i++) {
        size_t begin = gaps.rows[i] + 1;
        memmove(values->data + (begin - i - 1) * width, values->data + begin * width,
                (run_end(gaps, i) - begin) * width);
    }
    values->size -= gaps.count * width;
}

static void close_bytes(struct column *column, struct gaps gaps) {
    int32_t *offsets = column_offsets(column), shift = 0;
    int32_t gap_start = offsets[gaps.rows[0]];
    for (size_t i = 0; i < gaps.count; i++) {
        size_t begin = gaps.rows[i] + 1, end = run_end(gaps, i);
        int32_t start = offsets[begin];
        shift += start - gap_start;
        gap_start = offsets[end];
        memmove(column->values.data + start - shift, column->values.data + start,
                (size_t)(gap_start - start));
        int32_t *moved =
            memmove(offsets + begin - i, offsets + begin + 1, (end - begin) * sizeof *offsets);
        for (size_t row = 0; row < end - begin; row++) moved[row] -= shift;
    }
    column->values.size -= (size_t)shift;
    column->offsets.size -= gaps.count * sizeof *offsets;
}

/* Moves bits down, as many at a time as one unaligned word is sure to hold. */
static void move_bits(uint8_t *bits, size_t to, size_t from, size_t count) {
    enum { STEP = 56 };
    for (size_t size; count; to += size, from += size, count -= size) {
        size = MIN(count, STEP);
        uint64_t mask = (UINT64_C(1) << size) - 1;
        uint64_t moved = load_le64(bits + from / 8) >> from % 8 & mask;
        uint64_t kept = load_le64(bits + to / 8) & ~(mask << to % 8);
        store_le64(bits + to / 8, kept | moved << to % 8);
    }
}

static void close_validity(struct column *column, struct gaps gaps) {
    uint8_t *bits = column->validity.data;
    for (size_t i = 0; i < gaps.count; i++) {
        size_t begin = gaps.rows[i] + 1;
        column->null_count -= !bit_get(bits, gaps.rows[i]);
        move_bits(bits, begin - i - 1, begin, run_end(gaps, i) - begin);
    }
    size_t length = gaps.length - gaps.count;
    for (size_t bit = length; bit % 8; bit++) bit_clear(bits, bit);
    column->validity.size = column->null_count ? (length + 7) / 8 : 0;
}

static lochan_status copy_runs(struct column *column, struct gaps gaps, lochan_error *err) {
    struct column copy;
    lochan_status status;
    TRY_OR_DONE(column_init(&copy, column->field, err));
    column_append_range(&copy, column, 0, gaps.rows[0]);
    for (size_t i = 0; i < gaps.count; i++)
        column_append_range(&copy, column, gaps.rows[i] + 1, run_end(gaps, i) - gaps.rows[i] - 1);
    TRY_OR_DONE(column_status(&copy, err));
    column_swap(column, &copy);
done:
    column_release(&copy);
    return status;
}

static lochan_status drop_rows(struct column *column, struct gaps gaps, lochan_error *err) {
    enum type type = column->field->type;
    if (type == TYPE_LIST || type == TYPE_MAP) return copy_runs(column, gaps, err);
    if (type_width(type)) close_fixed(&column->values, type_width(type), gaps);
    if (type_is_bytes(type)) close_bytes(column, gaps);
    for (size_t i = 0; i < column->field->child_count; i++)
        TRY(drop_rows(&column->children[i], gaps, err));
    if (column->null_count) close_validity(column, gaps);
    column->length -= gaps.count;
    return LOCHAN_OK;
}

lochan_status batch_drop_rows(struct batch *batch, const uint32_t *rows, size_t count,
                              lochan_error *err) {
    for (size_t i = 0; count && i < batch->schema->child_count; i++)
        TRY(drop_rows(&batch->columns[i], (struct gaps){rows, count, batch->row_count}, err));
    batch->row_count -= count;
    return LOCHAN_OK;
}
