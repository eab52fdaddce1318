#include "format/parquet/write/shred.h"

/* Some rows of a leaf's own column. */
struct span {
    const struct column *column;
    size_t begin, end;
};

/* The rows that lie under some rows of the top-level column. */
static struct span descend(const struct parquet_leaf *leaf, const struct column *column,
                           size_t begin, size_t count) {
    struct span span = {column, begin, begin + count};
    for (size_t i = 1; i < leaf->step_count; i++) {
        if (span.column->field->type != TYPE_STRUCT && span.begin < span.end) {
            span.begin = (size_t)column_offsets(span.column)[span.begin];
            span.end = (size_t)column_offsets(span.column)[span.end];
        }
        span.column = &span.column->children[leaf->steps[i].child];
    }
    return span;
}

static size_t text_bytes(struct span span) {
    const int32_t *offsets = column_offsets(span.column);
    return (size_t)(offsets[span.end] - offsets[span.begin]);
}

lochan_status shred_check_input(const struct parquet_leaf *leaf, const struct parquet_input *input,
                                size_t rows, lochan_error *err) {
    const struct column *column = input->column;
    if (!column) {
        if (leaf->steps[0].field->type == TYPE_STRING) return LOCHAN_OK;
        return error_set(err, LOCHAN_USAGE, "only a string column can be given a constant");
    }
    if (column->length < rows)
        return error_set(err, LOCHAN_USAGE, "%zu rows are given, not %zu", column->length, rows);
    for (size_t i = 0; column->field->type == leaf->steps[i].field->type; i++) {
        if (i + 1 == leaf->step_count) return LOCHAN_OK;
        if (leaf->steps[i + 1].child >= column->field->child_count) break;
        column = &column->children[leaf->steps[i + 1].child];
    }
    return error_set(err, LOCHAN_USAGE, "the values given are of type %s",
                     field_type_name(input->column->field).text);
}

size_t shred_weight(const struct parquet_leaf *leaf, const struct parquet_input *input,
                    size_t begin, size_t count) {
    if (!input->column) return count * (4 + input->constant.size);
    struct span span = descend(leaf, input->column, begin, count);
    size_t slots = span.end - span.begin, levels = slots - MIN(slots, count);
    if (leaf->width || !slots) return levels + slots * leaf->width;
    return levels + slots * 4 + (leaf->field->type == TYPE_DECIMAL ? slots * 8 : text_bytes(span));
}

/* ---- Levels ---- */

/* A list of three levels, like a map, has a name in the path that is no field's. */
static bool has_two_level_list(const struct parquet_leaf *leaf) {
    size_t three_level_length = leaf->step_count;
    for (size_t i = 0; i + 1 < leaf->step_count; i++)
        three_level_length += leaf->steps[i].field->type != TYPE_STRUCT;
    return leaf->path_length < three_level_length;
}

static lochan_status refuse_null(const struct parquet_leaf *leaf, size_t depth, lochan_error *err) {
    if (depth && leaf->steps[depth - 1].field->type == TYPE_LIST && has_two_level_list(leaf))
        return error_set(err, LOCHAN_REFUSED,
                         "a list holds a null element, which needs a table created with "
                         "parquet.avro.write-old-list-structure=false");
    return error_set(err, LOCHAN_REFUSED, "a value is null, which the schema does not allow");
}

static void add_entry(const struct parquet_leaf *leaf, uint8_t repetition, uint8_t definition,
                      struct entry_list *list) {
    if (leaf->max_repetition) buffer_append_byte(&list->repetition, repetition);
    buffer_append_byte(&list->definition, definition);
    list->end.entry++;
    list->end.value += definition == leaf->max_definition;
}

/* The elements of one list, none of which is null. */
static void add_elements(const struct parquet_step *step, uint8_t repetition, size_t count,
                         struct entry_list *list) {
    buffer_append_byte(&list->repetition, repetition);
    buffer_fill(&list->repetition, step->repetition, count - 1);
    buffer_fill(&list->definition, step->defined, count);
    list->end.entry += count;
    list->end.value += count;
}

static lochan_status add_nested_levels(const struct parquet_leaf *leaf, size_t depth,
                                       const struct column *column, size_t row, uint8_t repetition,
                                       struct entry_list *list, lochan_error *err) {
    const struct parquet_step *step = &leaf->steps[depth];
    if (column_is_null(column, row)) {
        if (!step->field->nullable) return refuse_null(leaf, depth, err);
        add_entry(leaf, repetition, step->defined - 1, list);
        return LOCHAN_OK;
    }
    size_t begin = row, end = row + 1;
    if (step->field->type == TYPE_LIST || step->field->type == TYPE_MAP) {
        begin = (size_t)column_offsets(column)[row];
        end = (size_t)column_offsets(column)[row + 1];
    }
    if (depth + 1 == leaf->step_count || begin == end) {
        add_entry(leaf, repetition, step->defined, list);
        return LOCHAN_OK;
    }
    const struct column *child = &column->children[step[1].child];
    if (step->field->type == TYPE_LIST && depth + 2 == leaf->step_count && !child->null_count) {
        add_elements(&step[1], repetition, end - begin, list);
        return LOCHAN_OK;
    }
    for (size_t i = begin; i < end; i++, repetition = step[1].repetition)
        TRY(add_nested_levels(leaf, depth + 1, child, i, repetition, list, err));
    return LOCHAN_OK;
}

static lochan_status add_flat_levels(const struct parquet_leaf *leaf, const struct column *column,
                                     size_t begin, size_t count, struct entry_list *list,
                                     lochan_error *err) {
    size_t value_count = count;
    if (column && column->null_count) {
        entry_list_spell_levels(list, leaf->max_definition);
        uint8_t *levels = buffer_extend(&list->definition, count);
        if (!levels) return error_no_memory(err);
        const uint8_t *validity = column->validity.data;
        value_count = 0;
        for (size_t i = 0; i < count; i++) value_count += levels[i] = bit_get(validity, begin + i);
        if (value_count < count && !leaf->max_definition) return refuse_null(leaf, 0, err);
    }
    list->end.entry += count;
    list->end.value += value_count;
    return LOCHAN_OK;
}

/* ---- Values: each function returns how many it appended ---- */

static inline size_t copy_present(struct span span, size_t width, uint8_t *to) {
    const uint8_t *values = span.column->values.data, *validity = span.column->validity.data;
    size_t count = 0;
    for (size_t row = span.begin; row < span.end; row++) {
        memcpy(to + count * width, values + row * width, width);
        count += bit_get(validity, row);
    }
    return count;
}

static size_t add_numbers(struct span span, size_t width, struct buffer *out) {
    size_t count = span.end - span.begin;
    if (!buffer_reserve(out, count * width)) return 0;
    uint8_t *to = out->data + out->size;
    if (!span.column->null_count)
        memcpy(to, span.column->values.data + span.begin * width, count * width);
    else
        count = width == 8   ? copy_present(span, 8, to)
                : width == 4 ? copy_present(span, 4, to)
                             : copy_present(span, 1, to);
    out->size += count * width;
    return count;
}

static size_t add_byte_arrays(struct span span, struct buffer *out) {
    if (!buffer_reserve(out, (span.end - span.begin) * 4 + text_bytes(span))) return 0;
    const struct column column = *span.column;
    uint8_t *to = out->data + out->size;
    size_t count = 0;
    for (size_t row = span.begin; row < span.end; row++) {
        if (column_is_null(&column, row)) continue;
        struct bytes value = column_bytes(&column, row);
        store_le32(to, (uint32_t)value.size);
        if (value.size) copy_with_slack(to + 4, value.data, value.size);
        to += 4 + value.size;
        count++;
    }
    out->size = (size_t)(to - out->data);
    return count;
}

/* Stops at a value of another size. */
static size_t add_fixed_bytes(struct span span, size_t width, struct buffer *out) {
    size_t count = 0;
    for (size_t row = span.begin; row < span.end; row++) {
        if (column_is_null(span.column, row)) continue;
        struct bytes value = column_bytes(span.column, row);
        if (value.size != width) break;
        buffer_append_bytes(out, value);
        count++;
    }
    return count;
}

/* The least bytes that hold the value with its sign. */
static size_t decimal_size(int128 value) {
    uint128 magnitude = (uint128)(value < 0 ? ~value : value);
    uint64_t high = (uint64_t)(magnitude >> 64);
    unsigned bits = high ? 128 - (unsigned)__builtin_clzll(high)
                         : 64 - (unsigned)__builtin_clzll((uint64_t)magnitude | 1);
    return bits / 8 + 1;
}

/* Stops at a value that does not fit. A width of 0 gives each value its least size. */
static size_t add_decimals(struct span span, size_t width, struct buffer *out) {
    if (!buffer_reserve(out, (span.end - span.begin) * (width ? width : 4 + sizeof(int128))))
        return 0;
    uint8_t *to = out->data + out->size;
    size_t count = 0;
    for (size_t row = span.begin; row < span.end; row++) {
        if (column_is_null(span.column, row)) continue;
        int128 value;
        memcpy(&value, span.column->values.data + row * sizeof value, sizeof value);
        size_t size = width ? width : decimal_size(value);
        if (decimal_size(value) > size) break;
        if (!width) {
            store_le32(to, (uint32_t)size);
            to += 4;
        }
        for (; size > sizeof value; size--) *to++ = value < 0 ? 0xff : 0;
        uint128 leading = (uint128)value << (sizeof value - size) * 8;
        store_le64(to, __builtin_bswap64((uint64_t)(leading >> 64)));
        store_le64(to + 8, __builtin_bswap64((uint64_t)leading));
        to += size;
        count++;
    }
    out->size = (size_t)(to - out->data);
    return count;
}

static size_t add_constant(struct bytes value, size_t count, struct buffer *out) {
    size_t size = 4 + value.size, total = count * size;
    uint8_t *to = buffer_extend(out, total);
    if (!to) return 0;
    store_le32(to, (uint32_t)value.size);
    if (value.size) memcpy(to + 4, value.data, value.size);
    for (; size < total; size *= 2) memcpy(to + size, to, MIN(size, total - size));
    return count;
}

static size_t add_values(const struct parquet_leaf *leaf, const struct parquet_input *input,
                         size_t begin, size_t count, struct buffer *out) {
    if (!input->column) return add_constant(input->constant, count, out);
    struct span span = descend(leaf, input->column, begin, count);
    if (span.begin == span.end) return 0;
    if (leaf->field->type == TYPE_DECIMAL) return add_decimals(span, leaf->width, out);
    if (!type_is_bytes(leaf->field->type)) return add_numbers(span, leaf->width, out);
    return leaf->width ? add_fixed_bytes(span, leaf->width, out) : add_byte_arrays(span, out);
}

lochan_status shred(const struct parquet_leaf *leaf, const struct parquet_input *input,
                    size_t begin, size_t count, struct entry_list *list, lochan_error *err) {
    if (!count) return LOCHAN_OK;
    size_t values_before = list->end.value;
    if (leaf->step_count == 1) {
        TRY(add_flat_levels(leaf, input->column, begin, count, list, err));
    } else {
        entry_list_spell_levels(list, leaf->max_definition);
        for (size_t row = begin; row < begin + count; row++)
            TRY(add_nested_levels(leaf, 0, input->column, row, 0, list, err));
    }
    size_t added = add_values(leaf, input, begin, count, &list->values);
    list->end.row += count;
    list->end.byte = list->values.size;
    TRY(buffer_status(&list->values, err));
    if (values_before + added == list->end.value) return LOCHAN_OK;
    if (values_before + added > list->end.value)
        return error_set(err, LOCHAN_USAGE, "a value is given under a parent that is null");
    return error_set(err, LOCHAN_REFUSED, "a value does not fit the %zu bytes of its type",
                     leaf->width);
}
