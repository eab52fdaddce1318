#include "format/avro/plan.h"

static inline void append_long(struct buffer *out, int64_t value) {
    if (!buffer_reserve(out, 10)) return;
    uint8_t *to = out->data + out->size;
    uint64_t rest = ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
    for (; rest >= 0x80; rest >>= 7) *to++ = (uint8_t)(rest | 0x80);
    *to++ = (uint8_t)rest;
    out->size = (size_t)(to - out->data);
}

static bool write_bytes(const struct avro_plan *plan, struct bytes value, struct buffer *out) {
    if (plan->kind != AVRO_FIXED) append_long(out, (int64_t)value.size);
    uint8_t *to = buffer_extend(out, value.size);
    if (to) copy_with_slack(to, value.data, value.size);
    return plan->kind != AVRO_FIXED || value.size == plan->size;
}

/* Two's complement, most significant byte first. */
static bool write_decimal(const struct avro_plan *plan, int128 value, struct buffer *out) {
    uint128 magnitude = (uint128)(value < 0 ? ~value : value);
    size_t least = 1;
    for (magnitude >>= 7; magnitude; magnitude >>= 8) least++;
    size_t size = plan->kind == AVRO_FIXED ? plan->size : least;
    if (size < least) return false;
    if (plan->kind != AVRO_FIXED) append_long(out, (int64_t)size);
    uint8_t *to = buffer_extend(out, size);
    for (size_t i = size; to && i-- > 0; value >>= 8) to[i] = (uint8_t)value;
    return true;
}

static bool write_symbol(const struct avro_plan *plan, struct bytes symbol, struct buffer *out) {
    size_t index = 0;
    while (index < plan->size && !bytes_equal(plan->symbols[index], symbol)) index++;
    append_long(out, (int64_t)index);
    return index < plan->size;
}

static bool write_children(const struct avro_plan *plan, const struct column *column, size_t row,
                           struct buffer *out) {
    for (size_t i = 0; i < plan->field->child_count; i++)
        if (!avro_write_value(&plan->children[i], &column->children[i], row, out)) return false;
    return true;
}

static bool write_items(const struct avro_plan *plan, const struct column *column, size_t row,
                        struct buffer *out) {
    int32_t begin = column_offsets(column)[row], end = column_offsets(column)[row + 1];
    if (end > begin) append_long(out, end - begin);
    for (int32_t item = begin; item < end; item++)
        if (!write_children(plan, column, (size_t)item, out)) return false;
    buffer_append_byte(out, 0);
    return true;
}

bool avro_write_value(const struct avro_plan *plan, const struct column *column, size_t row,
                      struct buffer *out) {
    if (column_is_null(column, row)) {
        buffer_append_byte(out, plan->null_tag);
        return plan->field->nullable;
    }
    if (plan->in_union) buffer_append_byte(out, plan->value_tag);
    switch (plan->kind) {
    case AVRO_BOOLEAN: buffer_append_byte(out, column->values.data[row] != 0); return true;
    case AVRO_INT: append_long(out, COLUMN_VALUES(column, int32_t)[row]); return true;
    case AVRO_LONG: append_long(out, COLUMN_VALUES(column, int64_t)[row]); return true;
    case AVRO_FLOAT: buffer_append(out, column->values.data + row * 4, 4); return true;
    case AVRO_DOUBLE: buffer_append(out, column->values.data + row * 8, 8); return true;
    case AVRO_ENUM: return write_symbol(plan, column_bytes(column, row), out);
    case AVRO_RECORD: return write_children(plan, column, row, out);
    case AVRO_ARRAY:
    case AVRO_MAP: return write_items(plan, column, row, out);
    default:
        return plan->field->type == TYPE_DECIMAL
                   ? write_decimal(plan, COLUMN_VALUES(column, int128)[row], out)
                   : write_bytes(plan, column_bytes(column, row), out);
    }
}
