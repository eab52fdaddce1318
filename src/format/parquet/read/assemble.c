#include "format/parquet/read/assemble.h"

#include "base/limits.h"
#include "format/parquet/read/levels.h"

/* A byte for each new row of a column: 1 for a value and 0 for a null. */
struct presence {
    const uint8_t *flags; /* not read if every row is a value */
    size_t count, value_count;
};

/* Eight flags as the bits of a byte. */
static inline uint8_t pack_flags(const uint8_t *flags) {
    return (uint8_t)(load_le64(flags) * 0x0102040810204080 >> 56);
}

static void add_rows(struct column *column, struct presence rows) {
    if (rows.value_count == rows.count) {
        column_add_rows(column, rows.count, true);
        return;
    }
    size_t begin = column->length, i = 0;
    column_add_rows(column, rows.count, false);
    if (column->validity.failed) return;
    column->null_count -= rows.value_count;
    uint8_t *bits = column->validity.data;
    for (; i < rows.count && (begin + i) % 8; i++)
        if (rows.flags[i]) bit_set(bits, begin + i);
    for (; i + 8 <= rows.count; i += 8) bits[(begin + i) / 8] = pack_flags(rows.flags + i);
    for (; i < rows.count; i++)
        if (rows.flags[i]) bit_set(bits, begin + i);
}

/* Moves values to their rows, last first, and zeroes the rest. It has no branch on the flags, and
 * is inlined with each width. */
static inline void spread_fixed(uint8_t *values, size_t width, struct presence rows) {
    const size_t word = MIN(width, 8);
    size_t from = rows.value_count;
    for (size_t row = rows.count; row > from;) {
        uint64_t flag = rows.flags[--row];
        from -= flag;
        for (size_t at = 0; at < width; at += word) {
            uint64_t value = 0;
            memcpy(&value, values + from * width + at, word);
            value &= 0 - flag;
            memcpy(values + row * width + at, &value, word);
        }
    }
}

/* `offsets` starts at the end of the row before. A null repeats the offset before it. */
static void spread_offsets(int32_t *offsets, struct presence rows) {
    for (size_t row = rows.count, from = rows.value_count; row > from; row--) {
        offsets[row] = offsets[from];
        from -= rows.flags[row - 1];
    }
}

static void spread_values(struct column *column, struct presence rows) {
    size_t null_count = rows.count - rows.value_count, width = type_width(column->field->type);
    if (null_count == 0) return;
    if (type_is_bytes(column->field->type)) {
        if (buffer_extend(&column->offsets, null_count * sizeof(int32_t)))
            spread_offsets(column_offsets(column) + column->length, rows);
        return;
    }
    if (width == 0 || !buffer_extend(&column->values, null_count * width)) return;
    uint8_t *values = column->values.data + column->length * width;
    switch (width) {
    case 1: spread_fixed(values, 1, rows); break;
    case 4: spread_fixed(values, 4, rows); break;
    case 8: spread_fixed(values, 8, rows); break;
    default: spread_fixed(values, 16, rows);
    }
}

static inline uint8_t definition_at(struct entries entries, size_t i) {
    return entries.definition ? entries.definition[i] : UINT8_MAX;
}

/* `flags` has room for a byte an entry. */
static struct presence find_rows(struct parquet_step step, struct entries entries, uint8_t *flags) {
    struct presence rows = {.flags = flags};
    if (entries.repetition) {
        for (size_t i = 0; i < entries.count; i++) {
            uint8_t definition = definition_at(entries, i);
            flags[rows.count] = definition >= step.defined;
            rows.count += (entries.repetition[i] <= step.repetition) & (definition >= step.slot);
        }
    } else {
        for (size_t i = 0; i < entries.count; i++)
            flags[i] = definition_at(entries, i) >= step.defined;
        rows.count = entries.count;
    }
    rows.value_count = levels_count(flags, rows.count, 1);
    return rows;
}

/* Adds an offset for each of `row_count` new lists, and extends the last one before them if the
 * entries continue it. Returns false if they continue a list that is null or empty. */
static bool add_offsets(struct parquet_step step, struct entries entries, size_t row_count,
                        struct column *list) {
    if (!buffer_extend(&list->offsets, row_count * sizeof(int32_t))) return true;
    int32_t *last = column_offsets(list) + list->length;
    size_t end = (size_t)*last;
    bool has_elements = list->length && last[0] != last[-1], sound = true;
    for (size_t i = 0; i < entries.count; i++) {
        uint8_t repetition = entries.repetition[i], definition = definition_at(entries, i);
        bool continues = repetition > step.repetition, is_element = definition > step.defined;
        sound &= (!continues) | (has_elements & is_element);
        has_elements = is_element;
        last += !continues & (definition >= step.slot);
        end += is_element & (repetition <= step.repetition + 1);
        *last = (int32_t)end;
    }
    list->too_large |= end > LIMIT_COLUMN_OFFSET;
    return sound;
}

static lochan_status damaged_levels(lochan_error *err) {
    return error_set(err, LOCHAN_CORRUPT, "its levels contradict each other");
}

static lochan_status add_step_rows(struct parquet_step step, struct entries entries, uint8_t *flags,
                                   struct column *column, lochan_error *err) {
    enum type type = step.field->type;
    struct presence rows = find_rows(step, entries, flags);
    if ((type == TYPE_LIST || type == TYPE_MAP) && !add_offsets(step, entries, rows.count, column))
        return damaged_levels(err);
    add_rows(column, rows);
    return LOCHAN_OK;
}

struct column *assemble_leaf_column(const struct parquet_leaf *leaf, struct column *top) {
    for (size_t i = 1; i < leaf->step_count; i++) top = &top->children[leaf->steps[i].child];
    return top;
}

lochan_status assemble_rows(const struct parquet_leaf *leaf, struct entries entries,
                            struct column *top, struct buffer *scratch, lochan_error *err) {
    size_t last = leaf->step_count - 1;
    struct column *column = top;
    /* The levels of a column that is not nested are its flags. */
    struct presence rows = {entries.definition, entries.count, entries.value_count};
    if (last > 0) {
        buffer_clear(scratch);
        uint8_t *flags = buffer_extend(scratch, entries.count);
        if (!flags) return error_no_memory(err);
        for (size_t i = 0; i < last; i++) {
            if (leaf->steps[i].leads)
                TRY(add_step_rows(leaf->steps[i], entries, flags, column, err));
            column = &column->children[leaf->steps[i + 1].child];
        }
        if (entries.definition) rows = find_rows(leaf->steps[last], entries, flags);
    }
    spread_values(column, rows);
    add_rows(column, rows);
    return column_status(top, err);
}

lochan_status assemble_check(const struct column *column, lochan_error *err) {
    const struct field *field = column->field;
    for (size_t i = 0; i < field->child_count; i++) {
        size_t length = field->type == TYPE_STRUCT ? column->length
                                                   : (size_t)column_offsets(column)[column->length];
        if (column->children[i].length != length) return damaged_levels(err);
        TRY(assemble_check(&column->children[i], err));
    }
    if (field->type == TYPE_MAP && column->children[0].null_count)
        return error_set(err, LOCHAN_REFUSED, "Hudi cannot hold a MAP with a null key");
    return LOCHAN_OK;
}
