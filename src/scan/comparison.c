#include "scan/comparison.h"

#include <float.h>

#include "column/number.h"
#include "column/value_text.h"

/* A literal's place among the values of a type: at `floor`, or between it and the next value. */
struct place {
    union scalar floor;
    bool exact;
};

static bool place_number(struct bytes text, const struct field *field, struct place *out) {
    struct number number;
    if (!number_parse(text, &number)) return false;
    out->exact =
        number_floor(number, field->type == TYPE_DECIMAL ? field->scale : 0, &out->floor.integer);
    return true;
}

/* Within the type's range a literal is the nearest float, or 0.1 would equal nothing. */
static bool place_real(struct bytes text, const struct field *field, struct place *out) {
    bool is_float = field->type == TYPE_FLOAT;
    float narrow = 0;
    out->exact = is_float ? parse_float(text, &narrow) : parse_double(text, &out->floor.real);
    if (is_float) out->floor.real = narrow;
    if (out->exact) return true;
    struct number number;
    if (!number_parse(text, &number)) return false;
    bool is_huge = number.exponent > -NUMBER_MAX_DIGITS;
    if (number.negative)
        out->floor.real = is_huge ? -INFINITY : is_float ? -FLT_TRUE_MIN : -DBL_TRUE_MIN;
    else
        out->floor.real = !is_huge ? 0 : is_float ? FLT_MAX : DBL_MAX;
    return true;
}

static bool place_time(struct bytes text, const struct field *field, struct place *out) {
    int128 nanoseconds;
    bool has_offset;
    if (!parse_instant(text, &nanoseconds, &has_offset)) return false;
    if (has_offset && field->type == TYPE_TIMESTAMP && field->local) return false;
    int64_t tick = field_tick_nanoseconds(field);
    out->floor.integer = nanoseconds / tick - (nanoseconds % tick < 0);
    out->exact = nanoseconds % tick == 0;
    return true;
}

static bool place_literal(struct operand literal, unsigned orders, const struct field *field,
                          struct place *out) {
    bool is_text = literal.kind == OPERAND_TEXT, is_number = literal.kind == OPERAND_NUMBER;
    *out = (struct place){.floor.bytes = literal.literal, .exact = true};
    if (field->type == TYPE_BINARY) return is_text || literal.kind == OPERAND_BINARY;
    /* Nobody who writes `text > 10` means the order of text. */
    if (field->type == TYPE_STRING)
        return is_text || (is_number && orders == orders_reversed(orders));
    if (type_is_time(field->type)) return is_text && place_time(literal.literal, field, out);
    if (type_is_number(field->type))
        return (is_text || is_number) &&
               (type_is_real(field->type) ? place_real : place_number)(literal.literal, field, out);
    bool value;
    if (field->type != TYPE_BOOL || !parse_bool(literal.literal, &value)) return false;
    out->floor.integer = value;
    return true;
}

static lochan_status bind_literal(struct reference column, unsigned orders, struct operand literal,
                                  struct arena *arena, struct test *out, lochan_error *err) {
    const struct field *field = column.field;
    struct place place;
    if (!place_literal(literal, orders, field, &place)) {
        const char *quote = literal.kind == OPERAND_TEXT ? "'" : "";
        bool needs_quotes = !*quote && (field->type == TYPE_STRING || type_is_time(field->type));
        return error_set(err, LOCHAN_USAGE,
                         "column %s of type %s cannot be compared with %s%.*s%s%s", field->name,
                         field_type_name(field).text, quote, BYTES_QUOTED(literal.literal), quote,
                         needs_quotes ? "; text and dates go in single quotes" : "");
    }
    /* A value at the floor is less than a literal that lies just above it. */
    if (!place.exact) orders = (orders & ~(unsigned)ORDER_EQUAL) | (orders & ORDER_LESS) << 1;
    *out = (struct test){.kind = TEST_VALUE, .orders = orders, .subject = column, .count = 1};
    out->values = arena_copy(arena, &place.floor, 1, sizeof place.floor);
    return out->values ? LOCHAN_OK : error_no_memory(err);
}

static lochan_status bind_columns(struct reference left, unsigned orders, struct reference right,
                                  struct test *out, lochan_error *err) {
    enum type a = left.field->type, b = right.field->type;
    *out = (struct test){.kind = TEST_COLUMNS, .orders = orders, .subject = left, .other = right};
    if ((type_is_number(a) && type_is_number(b)) || (type_is_time(a) && type_is_time(b)) ||
        (type_is_bytes(a) && type_is_bytes(b)) || (a == TYPE_BOOL && b == TYPE_BOOL))
        return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE,
                     "column %s of type %s cannot be compared with %s of type %s", left.field->name,
                     field_type_name(left.field).text, right.field->name,
                     field_type_name(right.field).text);
}

static lochan_status bind_constants(struct operand left, unsigned orders, struct operand right,
                                    struct test *out, lochan_error *err) {
    if (left.kind != right.kind)
        return error_set(err, LOCHAN_USAGE, "%.*s and %.*s are not of one type",
                         BYTES_QUOTED(left.literal), BYTES_QUOTED(right.literal));
    struct number a, b;
    bool are_numbers = left.kind == OPERAND_NUMBER && number_parse(left.literal, &a) &&
                       number_parse(right.literal, &b);
    int sign = are_numbers ? number_compare(a, b) : bytes_compare(left.literal, right.literal);
    *out = (struct test){.kind = TEST_CONSTANT, .negated = !(orders & ORDER_BIT(sign, 0))};
    return LOCHAN_OK;
}

lochan_status comparison_bind(struct operand left, unsigned orders, struct operand right,
                              struct arena *arena, struct test *out, lochan_error *err) {
    if (left.kind == OPERAND_NULL || right.kind == OPERAND_NULL) {
        *out = (struct test){.kind = TEST_CONSTANT, .negated = true};
        return LOCHAN_OK;
    }
    if (left.kind == OPERAND_COLUMN && right.kind == OPERAND_COLUMN)
        return bind_columns(left.column, orders, right.column, out, err);
    if (left.kind == OPERAND_COLUMN)
        return bind_literal(left.column, orders, right, arena, out, err);
    if (right.kind == OPERAND_COLUMN)
        return bind_literal(right.column, orders_reversed(orders), left, arena, out, err);
    return bind_constants(left, orders, right, out, err);
}
