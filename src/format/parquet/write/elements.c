#include "format/parquet/write/elements.h"

/* The annotations that came before logical types, which old readers still go by. */
enum converted_type {
    CONVERTED_UTF8 = 0,
    CONVERTED_MAP = 1,
    CONVERTED_MAP_KEY_VALUE = 2,
    CONVERTED_LIST = 3,
    CONVERTED_DECIMAL = 5,
    CONVERTED_DATE = 6,
    CONVERTED_TIMESTAMP_MILLIS = 9,
    CONVERTED_TIMESTAMP_MICROS = 10,
};

struct builder {
    struct buffer elements;
    bool two_level_lists;
};

static struct parquet_element group_of(const char *name, enum parquet_repetition repetition,
                                       size_t child_count) {
    return (struct parquet_element){.name = bytes_of(name),
                                    .physical = PARQUET_ABSENT,
                                    .repetition = repetition,
                                    .child_count = (int32_t)child_count,
                                    .converted_type = PARQUET_ABSENT};
}

static void annotate(struct parquet_element *element, enum parquet_logical logical,
                     int32_t converted_type) {
    element->logical = logical;
    element->converted_type = converted_type;
}

static void store_as_bytes(struct parquet_element *element, uint32_t fixed_bytes) {
    element->physical = fixed_bytes ? PARQUET_FIXED_LEN_BYTE_ARRAY : PARQUET_BYTE_ARRAY;
    element->type_length = (int32_t)fixed_bytes;
}

static void describe_timestamp(const struct field *field, struct parquet_element *element) {
    static const struct {
        int32_t time_unit, converted_type;
    } units[] = {[UNIT_MILLIS] = {1, CONVERTED_TIMESTAMP_MILLIS},
                 [UNIT_MICROS] = {2, CONVERTED_TIMESTAMP_MICROS},
                 [UNIT_NANOS] = {3, PARQUET_ABSENT}};
    element->physical = PARQUET_INT64;
    element->time_unit = units[field->unit].time_unit;
    element->adjusted_to_utc = !field->local;
    annotate(element, PARQUET_LOGICAL_TIMESTAMP, units[field->unit].converted_type);
}

static void describe(const struct field *field, struct parquet_element *element) {
    switch (field->type) {
    case TYPE_BOOL: element->physical = PARQUET_BOOLEAN; break;
    case TYPE_INT32: element->physical = PARQUET_INT32; break;
    case TYPE_INT64: element->physical = PARQUET_INT64; break;
    case TYPE_FLOAT: element->physical = PARQUET_FLOAT; break;
    case TYPE_DOUBLE: element->physical = PARQUET_DOUBLE; break;
    case TYPE_DECIMAL:
        store_as_bytes(element, field->unsized ? 0 : field_decimal_bytes(field));
        annotate(element, PARQUET_LOGICAL_DECIMAL, CONVERTED_DECIMAL);
        element->precision = field->precision;
        element->scale = field->scale;
        break;
    case TYPE_DATE:
        element->physical = PARQUET_INT32;
        annotate(element, PARQUET_LOGICAL_DATE, CONVERTED_DATE);
        break;
    case TYPE_TIMESTAMP: describe_timestamp(field, element); break;
    case TYPE_STRING:
        store_as_bytes(element, 0);
        annotate(element, PARQUET_LOGICAL_STRING, CONVERTED_UTF8);
        break;
    case TYPE_BINARY: store_as_bytes(element, field->fixed_bytes); break;
    case TYPE_STRUCT: element->child_count = (int32_t)field->child_count; break;
    case TYPE_LIST:
        element->child_count = 1;
        annotate(element, PARQUET_LOGICAL_LIST, CONVERTED_LIST);
        break;
    case TYPE_MAP:
        element->child_count = 1;
        annotate(element, PARQUET_LOGICAL_MAP, CONVERTED_MAP);
        break;
    case TYPE_NULL: break;
    }
}

static enum parquet_repetition repetition_of(const struct field *field) {
    return field->nullable ? PARQUET_OPTIONAL : PARQUET_REQUIRED;
}

static void add_element(struct builder *builder, struct parquet_element element) {
    buffer_append(&builder->elements, &element, sizeof element);
}

static lochan_status add_field(struct builder *builder, const struct field *field, const char *name,
                               enum parquet_repetition repetition, lochan_error *err) {
    struct parquet_element element = group_of(name, repetition, 0);
    describe(field, &element);
    if (element.physical == PARQUET_ABSENT && !element.child_count)
        return error_set(err, LOCHAN_REFUSED, "Parquet cannot hold %s, of type %s", name,
                         field_type_name(field).text);
    add_element(builder, element);

    const struct field *children = field->children;
    if (field->type == TYPE_LIST) {
        if (builder->two_level_lists)
            return add_field(builder, children, "array", PARQUET_REPEATED, err);
        add_element(builder, group_of("list", PARQUET_REPEATED, 1));
        return add_field(builder, children, "element", repetition_of(children), err);
    }
    if (field->type == TYPE_MAP) {
        struct parquet_element pair = group_of("key_value", PARQUET_REPEATED, 2);
        if (builder->two_level_lists) pair.converted_type = CONVERTED_MAP_KEY_VALUE;
        add_element(builder, pair);
        TRY(add_field(builder, &children[0], "key", PARQUET_REQUIRED, err));
        return add_field(builder, &children[1], "value", repetition_of(&children[1]), err);
    }
    for (size_t i = 0; i < field->child_count; i++)
        TRY(add_field(builder, &children[i], children[i].name, repetition_of(&children[i]), err));
    return LOCHAN_OK;
}

lochan_status elements_from_schema(const struct field *schema,
                                   const struct parquet_write_options *options, struct arena *arena,
                                   struct parquet_footer *footer, lochan_error *err) {
    const char *root_name = arena_strdup(arena, options->root_name ? options->root_name : "schema");
    if (!root_name) return error_no_memory(err);
    struct builder builder = {.two_level_lists = options->two_level_lists};
    lochan_status status;
    TRY_OR_DONE(add_field(&builder, schema, root_name, PARQUET_REQUIRED, err));
    TRY_OR_DONE(buffer_status(&builder.elements, err));
    footer->element_count = BUFFER_COUNT(&builder.elements, struct parquet_element);
    footer->elements = arena_copy(arena, builder.elements.data, builder.elements.size, 1);
    if (!footer->elements) status = error_no_memory(err);
done:
    buffer_release(&builder.elements);
    return status;
}

static bool steps_agree(const struct parquet_step *a, const struct parquet_step *b, bool named) {
    return a->field->type == b->field->type && a->child == b->child && a->slot == b->slot &&
           a->defined == b->defined && a->repetition == b->repetition &&
           (!named || strcmp(a->field->name, b->field->name) == 0);
}

bool leaves_agree(const struct parquet_leaf *a, const struct parquet_leaf *b) {
    if (a->step_count != b->step_count || a->element->physical != b->element->physical ||
        a->width != b->width || a->order != b->order || !field_same_type(a->field, b->field))
        return false;
    for (size_t i = 0; i < a->step_count; i++) {
        /* Writers differ in what they call the parts of a list or a map. */
        bool named = i == 0 || a->steps[i - 1].field->type == TYPE_STRUCT;
        if (!steps_agree(&a->steps[i], &b->steps[i], named)) return false;
    }
    return true;
}
