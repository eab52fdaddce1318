#include "format/avro/plan.h"

#include "format/avro/schema.h"
#include "format/avro/schema_json.h"

static bool kind_suits(enum avro_kind kind, enum type type) {
    switch (kind) {
    case AVRO_BOOLEAN: return type == TYPE_BOOL;
    case AVRO_INT: return type == TYPE_INT32 || type == TYPE_DATE;
    case AVRO_LONG: return type == TYPE_INT64 || type == TYPE_TIMESTAMP;
    case AVRO_FLOAT: return type == TYPE_FLOAT;
    case AVRO_DOUBLE: return type == TYPE_DOUBLE;
    case AVRO_BYTES:
    case AVRO_FIXED: return type == TYPE_BINARY || type == TYPE_DECIMAL;
    case AVRO_STRING:
    case AVRO_ENUM: return type == TYPE_STRING;
    case AVRO_RECORD: return type == TYPE_STRUCT;
    case AVRO_ARRAY: return type == TYPE_LIST;
    case AVRO_MAP: return type == TYPE_MAP;
    default: return false;
    }
}

/* The type of the values, or NULL if the union is not that of the field. */
static const struct avro_type *enter_union(const struct avro_type *type, struct avro_plan *plan) {
    plan->in_union = type->kind == AVRO_UNION;
    if (!plan->in_union) return type;
    if (type->size != (plan->field->nullable ? 2 : 1)) return NULL;
    bool null_first = type->size == 2 && type->members[0].type->kind == AVRO_NULL;
    plan->value_tag = null_first ? 2 : 0;
    plan->null_tag = null_first ? 0 : 2;
    return type->members[null_first].type;
}

static lochan_status copy_symbols(const struct avro_type *type, struct arena *arena,
                                  struct avro_plan *plan, lochan_error *err) {
    struct bytes *symbols = arena_alloc(arena, type->size, sizeof *symbols);
    if (!symbols) return error_no_memory(err);
    plan->symbols = symbols;
    for (size_t i = 0; i < type->size; i++) {
        const char *symbol = arena_strdup(arena, type->members[i].name);
        if (!symbol) return error_no_memory(err);
        symbols[i] = bytes_of(symbol);
    }
    return LOCHAN_OK;
}

static lochan_status compile(const struct avro_type *type, const struct field *field,
                             struct arena *arena, struct avro_plan *plan, lochan_error *err) {
    static const struct avro_type map_key = {.kind = AVRO_STRING};
    plan->field = field;
    type = enter_union(type, plan);
    if (!type || !kind_suits(type->kind, field->type) ||
        (type->kind == AVRO_RECORD && type->size != field->child_count))
        return error_set(err, LOCHAN_CORRUPT, "the Avro type of %s is ambiguous", field->name);
    plan->kind = type->kind;
    plan->size = type->size;
    if (type->kind == AVRO_ENUM) return copy_symbols(type, arena, plan, err);
    if (!type_is_nested(field->type)) return LOCHAN_OK;
    /* So every value takes a byte, which bounds the number of items in an array. */
    if (field->child_count == 0)
        return error_set(err, LOCHAN_UNSUPPORTED, "%s is a record without fields", field->name);

    struct avro_plan *children = arena_alloc(arena, field->child_count, sizeof *children);
    if (!children) return error_no_memory(err);
    plan->children = children;
    for (size_t i = 0; i < field->child_count; i++) {
        const struct avro_type *child = type->kind == AVRO_RECORD          ? type->members[i].type
                                        : type->kind == AVRO_MAP && i == 0 ? &map_key
                                                                           : type->element;
        TRY(compile(child, &field->children[i], arena, &children[i], err));
    }
    return LOCHAN_OK;
}

lochan_status avro_plan_compile(struct bytes json, struct arena *arena,
                                const struct avro_plan **out, lochan_error *err) {
    struct avro_plan *plan = arena_alloc(arena, 1, sizeof *plan);
    if (!plan) return error_no_memory(err);
    *out = plan;
    const struct field *schema;
    const struct avro_type *type;
    struct arena scratch = {0};
    json_t *document = NULL;
    lochan_status status;
    TRY_OR_DONE(avro_schema_parse(json, arena, &schema, NULL, err));
    TRY_OR_DONE(avro_json_load(json, &document, err));
    TRY_OR_DONE(avro_type_compile(document, &scratch, &type, err));
    if (type->kind == AVRO_UNION)
        TRY_OR_DONE(error_set(err, LOCHAN_UNSUPPORTED, "the schema of a row is a union"));
    status = compile(type, schema, arena, plan, err);
done:
    json_decref(document);
    arena_release(&scratch);
    return status;
}
