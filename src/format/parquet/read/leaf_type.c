#include "format/parquet/read/leaf_type.h"

#include "base/limits.h"
#include "format/parquet/codec.h"

enum { CONVERTED_INTERVAL = 21, UINT64_DIGITS = 20 };
enum { MILLIS = 1, MICROS, NANOS };

/* By the number of the ConvertedType. */
static const struct {
    enum parquet_logical logical;
    int8_t time_unit, integer_bits;
    bool integer_signed;
} converted_types[] = {
    {.logical = PARQUET_LOGICAL_STRING},
    {.logical = PARQUET_LOGICAL_MAP},
    {.logical = PARQUET_LOGICAL_MAP}, /* MAP_KEY_VALUE, which some writers put in MAP's place */
    {.logical = PARQUET_LOGICAL_LIST},
    {.logical = PARQUET_LOGICAL_ENUM},
    {.logical = PARQUET_LOGICAL_DECIMAL},
    {.logical = PARQUET_LOGICAL_DATE},
    {.logical = PARQUET_LOGICAL_TIME, .time_unit = MILLIS},
    {.logical = PARQUET_LOGICAL_TIME, .time_unit = MICROS},
    {.logical = PARQUET_LOGICAL_TIMESTAMP, .time_unit = MILLIS},
    {.logical = PARQUET_LOGICAL_TIMESTAMP, .time_unit = MICROS},
    {PARQUET_LOGICAL_INTEGER, 0, 8, false},
    {PARQUET_LOGICAL_INTEGER, 0, 16, false},
    {PARQUET_LOGICAL_INTEGER, 0, 32, false},
    {PARQUET_LOGICAL_INTEGER, 0, 64, false},
    {PARQUET_LOGICAL_INTEGER, 0, 8, true},
    {PARQUET_LOGICAL_INTEGER, 0, 16, true},
    {PARQUET_LOGICAL_INTEGER, 0, 32, true},
    {PARQUET_LOGICAL_INTEGER, 0, 64, true},
    {.logical = PARQUET_LOGICAL_JSON},
    {.logical = PARQUET_LOGICAL_BSON},
};

struct parquet_element parquet_element_modernize(const struct parquet_element *element) {
    struct parquet_element modern = *element;
    size_t converted = (size_t)element->converted_type;
    /* parquet-mr gives UNKNOWN to the converted types that have no logical one. */
    bool has_logical =
        element->logical != PARQUET_LOGICAL_NONE && element->logical != PARQUET_LOGICAL_UNKNOWN;
    if (has_logical || converted >= COUNT_OF(converted_types)) return modern;
    modern.logical = converted_types[converted].logical;
    modern.time_unit = (uint8_t)converted_types[converted].time_unit;
    modern.adjusted_to_utc = true;
    modern.integer_bits = converted_types[converted].integer_bits;
    modern.integer_signed = converted_types[converted].integer_signed;
    return modern;
}

static void set_physical_type(struct parquet_leaf *leaf, struct field *field) {
    static const struct {
        enum type type;
        uint8_t width;
        enum parquet_order order;
    } types[] = {
        [PARQUET_BOOLEAN] = {TYPE_BOOL, 1, PARQUET_ORDER_UNSIGNED},
        [PARQUET_INT32] = {TYPE_INT32, 4, PARQUET_ORDER_SIGNED},
        [PARQUET_INT64] = {TYPE_INT64, 8, PARQUET_ORDER_SIGNED},
        [PARQUET_INT96] = {TYPE_TIMESTAMP, 12, PARQUET_ORDER_NONE},
        [PARQUET_FLOAT] = {TYPE_FLOAT, 4, PARQUET_ORDER_FLOAT},
        [PARQUET_DOUBLE] = {TYPE_DOUBLE, 8, PARQUET_ORDER_FLOAT},
        [PARQUET_BYTE_ARRAY] = {TYPE_BINARY, 0, PARQUET_ORDER_BYTES},
        [PARQUET_FIXED_LEN_BYTE_ARRAY] = {TYPE_BINARY, 0, PARQUET_ORDER_BYTES},
    };
    int32_t physical = leaf->element->physical;
    field->type = types[physical].type;
    leaf->order = types[physical].order;
    leaf->width = physical == PARQUET_FIXED_LEN_BYTE_ARRAY ? (size_t)leaf->element->type_length
                                                           : types[physical].width;
}

/* Each of these refines the physical type, or returns false if the annotation does not suit it. */

static bool set_decimal(const struct parquet_element *element, struct parquet_leaf *leaf,
                        struct field *field) {
    if (field->type == TYPE_BINARY)
        leaf->order = PARQUET_ORDER_DECIMAL;
    else if (leaf->order != PARQUET_ORDER_SIGNED)
        return false;
    field->type = TYPE_DECIMAL;
    field->precision = (uint8_t)element->precision;
    field->scale = (uint8_t)element->scale;
    return element->precision > 0 && element->scale >= 0 && element->scale <= element->precision;
}

static bool set_timestamp(const struct parquet_element *element, struct field *field) {
    int32_t unit = element->time_unit;
    field->type = TYPE_TIMESTAMP;
    field->unit = unit == MILLIS ? UNIT_MILLIS : unit == MICROS ? UNIT_MICROS : UNIT_NANOS;
    field->local = !element->adjusted_to_utc;
    return element->physical == PARQUET_INT64 && unit >= MILLIS && unit <= NANOS;
}

static bool set_integer(const struct parquet_element *element, struct parquet_leaf *leaf,
                        struct field *field) {
    if (leaf->order != PARQUET_ORDER_SIGNED) return false;
    if (element->integer_signed) return true;
    leaf->order = PARQUET_ORDER_UNSIGNED;
    if (element->physical == PARQUET_INT64) {
        field->type = TYPE_DECIMAL;
        field->precision = UINT64_DIGITS;
    } else if (element->integer_bits != 8 && element->integer_bits != 16) {
        field->type = TYPE_INT64;
    }
    return true;
}

static bool set_logical_type(const struct parquet_element *element, struct parquet_leaf *leaf,
                             struct field *field) {
    bool is_binary = field->type == TYPE_BINARY;
    switch (element->logical) {
    case PARQUET_LOGICAL_NONE: return true;
    case PARQUET_LOGICAL_STRING:
    case PARQUET_LOGICAL_ENUM:
    case PARQUET_LOGICAL_JSON: field->type = TYPE_STRING; return is_binary;
    case PARQUET_LOGICAL_BSON:
    case PARQUET_LOGICAL_UUID: return is_binary;
    case PARQUET_LOGICAL_DECIMAL: return set_decimal(element, leaf, field);
    case PARQUET_LOGICAL_DATE: field->type = TYPE_DATE; return element->physical == PARQUET_INT32;
    case PARQUET_LOGICAL_TIMESTAMP: return set_timestamp(element, field);
    case PARQUET_LOGICAL_INTEGER: return set_integer(element, leaf, field);
    case PARQUET_LOGICAL_FLOAT16:
        field->type = TYPE_FLOAT;
        leaf->order = PARQUET_ORDER_FLOAT;
        return is_binary && leaf->width == 2;
    case PARQUET_LOGICAL_MAP:
    case PARQUET_LOGICAL_LIST: return false;
    default:
        /* The format asks that an annotation from its future be read as the physical type. */
        if (element->logical == PARQUET_LOGICAL_UNKNOWN) field->type = TYPE_NULL;
        leaf->order = PARQUET_ORDER_NONE;
        return true;
    }
}

lochan_status parquet_leaf_set_type(struct parquet_leaf *leaf, struct field *field,
                                    lochan_error *err) {
    struct parquet_element element = parquet_element_modernize(leaf->element);
    if (element.logical == PARQUET_LOGICAL_TIME || element.converted_type == CONVERTED_INTERVAL)
        return error_set(err, LOCHAN_REFUSED, "Hudi cannot hold the type %s",
                         element.logical == PARQUET_LOGICAL_TIME ? "TIME" : "INTERVAL");
    if (element.logical == PARQUET_LOGICAL_DECIMAL && element.precision > LIMIT_DECIMAL_PRECISION)
        return error_set(err, LOCHAN_REFUSED,
                         "Hudi cannot hold the type DECIMAL(%d,%d), which has over %d digits",
                         element.precision, element.scale, LIMIT_DECIMAL_PRECISION);
    if (element.physical == PARQUET_FIXED_LEN_BYTE_ARRAY && element.type_length <= 0)
        return error_set(err, LOCHAN_CORRUPT, "its fixed length is %d", element.type_length);
    set_physical_type(leaf, field);
    if (!set_logical_type(&element, leaf, field))
        return error_set(err, LOCHAN_CORRUPT, "its logical type (%d) is not valid for %s",
                         (int)element.logical,
                         parquet_physical_name((enum parquet_physical)element.physical));
    return LOCHAN_OK;
}
