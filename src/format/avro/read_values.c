#include "base/limits.h"
#include "format/avro/datum.h"
#include "format/avro/plan.h"

/* For functions that are called with a constant kind, so that each kind gets a loop of its own. */
#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED void advance(struct cursor *cursor, size_t count) {
    cursor->at += count;
    cursor->left -= count;
}

/* Takes up to eight bytes without a loop. The load may reach into the slack. */
SPECIALIZED int64_t take_long(struct cursor *cursor) {
    uint64_t word = load_le64(cursor->at), last_bytes = ~word & 0x8080808080808080;
    size_t size = last_bytes ? (size_t)__builtin_ctzll(last_bytes) / 8 + 1 : SIZE_MAX;
    if (size > cursor->left) return cursor_zigzag(cursor);
    advance(cursor, size);
    word &= last_bytes ^ (last_bytes - 1);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    word = (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
    return (int64_t)((word >> 1) ^ (0 - (word & 1)));
}

/* Unlike cursor_take, a failure yields bytes that may be read, with slack. */
SPECIALIZED struct bytes take(struct cursor *cursor, uint64_t size) {
    if (size > cursor->left) {
        cursor->failed = true;
        size = 0;
    }
    advance(cursor, size);
    return (struct bytes){cursor->at - size, size};
}

SPECIALIZED struct bytes take_content(const struct avro_plan *plan, enum avro_kind kind,
                                      struct cursor *cursor) {
    if (kind == AVRO_FIXED) return take(cursor, plan->size);
    uint8_t first = cursor->at[0];
    if (first & 0x81 || cursor->left == 0) return take(cursor, (uint64_t)take_long(cursor));
    advance(cursor, 1);
    return take(cursor, first / 2);
}

/* Whether a value follows. */
SPECIALIZED bool take_tag(const struct avro_plan *plan, struct cursor *cursor) {
    if (!plan->in_union) return true;
    uint8_t tag = take(cursor, 1).data[0];
    if (tag == plan->value_tag) return true;
    if (tag != plan->null_tag || !plan->field->nullable) cursor->failed = true;
    return false;
}

/* ---- Reading ---- */

SPECIALIZED struct bytes take_text(const struct avro_plan *plan, enum avro_kind kind,
                                   struct cursor *cursor) {
    if (kind != AVRO_ENUM) return take_content(plan, kind, cursor);
    uint64_t index = (uint64_t)take_long(cursor);
    if (index < plan->size) return plan->symbols[index];
    cursor->failed = true;
    return (struct bytes){0};
}

SPECIALIZED void read_fixed_width(const struct avro_plan *plan, enum avro_kind kind, size_t width,
                                  struct cursor *cursor, uint8_t *slot) {
    if (kind == AVRO_INT || kind == AVRO_LONG) {
        int64_t value = take_long(cursor);
        if (kind == AVRO_INT && value != (int32_t)value) cursor->failed = true;
        memcpy(slot, &value, width);
    } else if (kind == AVRO_FIXED || kind == AVRO_BYTES) {
        int128 value = 0;
        if (!avro_decimal_from_bytes(take_content(plan, kind, cursor), &value))
            cursor->failed = true;
        memcpy(slot, &value, width);
    } else {
        memcpy(slot, take(cursor, width).data, width);
        if (kind == AVRO_BOOLEAN && *slot > 1) cursor->failed = true;
    }
}

/* Rows are counted a run of values at a time, so a column without nulls pays nothing a row. */
static inline void add_null(struct column *out, size_t *counted, size_t row) {
    if (row > *counted) column_add_rows(out, row - *counted, true);
    column_add_rows(out, 1, false);
    *counted = row + 1;
}

SPECIALIZED void read_slots(const struct avro_plan *shared, enum avro_kind kind, size_t width,
                            struct cursor *cursors, size_t count, struct column *out) {
    const struct avro_plan plan = *shared; /* a copy stays in registers across the stores */
    uint8_t *slot = buffer_extend(&out->values, count * width);
    size_t counted = 0;
    for (size_t i = 0; slot && i < count; i++, slot += width) {
        if (take_tag(&plan, &cursors[i])) {
            read_fixed_width(&plan, kind, width, &cursors[i], slot);
        } else {
            memset(slot, 0, width);
            add_null(out, &counted, i);
        }
    }
    column_add_rows(out, count - counted, true);
}

SPECIALIZED void read_texts(const struct avro_plan *shared, enum avro_kind kind,
                            struct cursor *cursors, size_t count, struct column *out) {
    const struct avro_plan plan = *shared;
    int32_t *offsets = buffer_extend(&out->offsets, count * sizeof *offsets);
    struct buffer *values = &out->values;
    size_t counted = 0;
    for (size_t i = 0; offsets && i < count; i++) {
        if (take_tag(&plan, &cursors[i])) {
            struct bytes text = take_text(&plan, kind, &cursors[i]);
            uint8_t *to = buffer_extend(values, text.size);
            if (to && kind != AVRO_ENUM)
                copy_with_slack(to, text.data, text.size);
            else if (to && text.size)
                memcpy(to, text.data, text.size);
        } else {
            add_null(out, &counted, i);
        }
        offsets[i] = (int32_t)values->size;
    }
    out->too_large |= values->size > LIMIT_COLUMN_OFFSET;
    column_add_rows(out, count - counted, true);
}

/* The members of a record, or of one item of an array or map. With no `out` they are skipped. */
static void visit_children(const struct avro_plan *plan, struct cursor *cursors, size_t count,
                           struct column *out) {
    for (size_t i = 0; i < plan->field->child_count; i++) {
        if (out)
            avro_read_values(&plan->children[i], cursors, count, &out->children[i]);
        else
            avro_skip_values(&plan->children[i], cursors, count);
    }
}

static void visit_items(const struct avro_plan *plan, struct cursor *cursor, struct column *out) {
    for (uint64_t items; (items = avro_take_block_count(cursor)) != 0;) {
        if (items > cursor->left) cursor->failed = true;
        for (; items && !cursor->failed; items--) visit_children(plan, cursor, 1, out);
    }
}

static void visit_nested(const struct avro_plan *plan, struct cursor *cursors, size_t count,
                         struct column *out) {
    size_t begin = 0; /* of the run of values that are not null */
    for (size_t i = 0; i <= count; i++) {
        if (i < count && take_tag(plan, &cursors[i])) continue;
        if (plan->kind == AVRO_RECORD && i > begin) {
            visit_children(plan, cursors + begin, i - begin, out);
            if (out) column_add_rows(out, i - begin, true);
        }
        for (; plan->kind != AVRO_RECORD && begin < i; begin++) {
            visit_items(plan, &cursors[begin], out);
            if (out) column_end_value(out);
        }
        if (out && i < count) column_append_nulls(out, 1);
        begin = i + 1;
    }
}

void avro_read_values(const struct avro_plan *plan, struct cursor *cursors, size_t count,
                      struct column *out) {
    bool decimal = plan->field->type == TYPE_DECIMAL;
    switch (plan->kind) {
    case AVRO_BOOLEAN: read_slots(plan, AVRO_BOOLEAN, 1, cursors, count, out); break;
    case AVRO_INT: read_slots(plan, AVRO_INT, 4, cursors, count, out); break;
    case AVRO_LONG: read_slots(plan, AVRO_LONG, 8, cursors, count, out); break;
    case AVRO_FLOAT: read_slots(plan, AVRO_FLOAT, 4, cursors, count, out); break;
    case AVRO_DOUBLE: read_slots(plan, AVRO_DOUBLE, 8, cursors, count, out); break;
    case AVRO_STRING: read_texts(plan, AVRO_STRING, cursors, count, out); break;
    case AVRO_ENUM: read_texts(plan, AVRO_ENUM, cursors, count, out); break;
    case AVRO_BYTES:
    case AVRO_FIXED:
        if (decimal)
            read_slots(plan, plan->kind == AVRO_FIXED ? AVRO_FIXED : AVRO_BYTES, 16, cursors, count,
                       out);
        else
            read_texts(plan, plan->kind == AVRO_FIXED ? AVRO_FIXED : AVRO_BYTES, cursors, count,
                       out);
        break;
    default: visit_nested(plan, cursors, count, out);
    }
}

/* ---- Skipping ---- */

SPECIALIZED void skip_scalars(const struct avro_plan *shared, enum avro_kind kind, size_t size,
                              struct cursor *cursors, size_t count) {
    const struct avro_plan plan = *shared;
    for (struct cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        if (!take_tag(&plan, cursor)) continue;
        if (kind == AVRO_LONG)
            (void)take_long(cursor);
        else if (kind == AVRO_BYTES)
            (void)take_content(&plan, kind, cursor);
        else
            (void)take(cursor, size);
    }
}

void avro_skip_values(const struct avro_plan *plan, struct cursor *cursors, size_t count) {
    switch (plan->kind) {
    case AVRO_INT:
    case AVRO_LONG:
    case AVRO_ENUM: skip_scalars(plan, AVRO_LONG, 0, cursors, count); break;
    case AVRO_BYTES:
    case AVRO_STRING: skip_scalars(plan, AVRO_BYTES, 0, cursors, count); break;
    case AVRO_FIXED: skip_scalars(plan, AVRO_FIXED, plan->size, cursors, count); break;
    case AVRO_BOOLEAN:
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        skip_scalars(plan, AVRO_FIXED, type_width(plan->field->type), cursors, count);
        break;
    default: visit_nested(plan, cursors, count, NULL);
    }
}
