/* Functions that build JSON return a new reference, or NULL if memory runs out. jansson's setters
 * take a NULL as a failure, so one check at the top covers a whole tree. */
#include "format/avro/schema.h"
#include "format/avro/schema_json.h"

static json_t *new_type(const struct field *field, const char *name, const char *space,
                        struct arena *scratch);

static json_t *new_member(const struct field *field, const char *record, struct arena *scratch) {
    json_t *type = new_type(field, field->name, record, scratch);
    return field->nullable ? json_pack("{sssosn}", "name", field->name, "type", type, "default")
                           : json_pack("{ssso}", "name", field->name, "type", type);
}

/* Returns `array`, or frees it if `item` is NULL or cannot be added. */
static json_t *push(json_t *array, json_t *item) {
    if (!json_array_append_new(array, item)) return array;
    json_decref(array);
    return NULL;
}

static json_t *new_record(const struct field *field, const char *name, const char *space,
                          struct arena *scratch) {
    const char *full_name = *space ? arena_printf(scratch, "%s.%s", space, name) : name;
    json_t *members = full_name ? json_array() : NULL;
    for (size_t i = 0; members && i < field->child_count; i++)
        members = push(members, new_member(&field->children[i], full_name, scratch));
    return json_pack("{ssssss*so}", "type", "record", "name", name, "namespace",
                     *space ? space : NULL, "fields", members);
}

/* Named types must differ in their full names, so each lives in its own field's namespace. */
static json_t *new_bytes(uint32_t fixed_bytes, const char *name, const char *space) {
    if (!fixed_bytes) return json_pack("{ss}", "type", "bytes");
    return json_pack("{ssssss++sI}", "type", "fixed", "name", "fixed", "namespace", space, ".",
                     name, "size", (json_int_t)fixed_bytes);
}

static json_t *new_decimal(const struct field *field, const char *name, const char *space) {
    json_t *type = new_bytes(field->unsized ? 0 : field_decimal_bytes(field), name, space);
    json_t *logical = json_pack("{sssisi}", "logicalType", "decimal", "precision", field->precision,
                                "scale", field->scale);
    if (!json_object_update_new(type, logical)) return type;
    json_decref(type);
    return NULL;
}

static json_t *new_plain_type(const struct field *field, const char *name, const char *space,
                              struct arena *scratch) {
    static const char *const units[] = {
        [UNIT_MICROS] = "micros", [UNIT_MILLIS] = "millis", [UNIT_NANOS] = "nanos"};
    switch (field->type) {
    case TYPE_NULL: return json_string("null");
    case TYPE_BOOL: return json_string("boolean");
    case TYPE_INT32: return json_string("int");
    case TYPE_INT64: return json_string("long");
    case TYPE_FLOAT: return json_string("float");
    case TYPE_DOUBLE: return json_string("double");
    case TYPE_STRING: return json_string("string");
    case TYPE_DECIMAL: return new_decimal(field, name, space);
    case TYPE_DATE: return json_pack("{ssss}", "type", "int", "logicalType", "date");
    case TYPE_TIMESTAMP:
        return json_pack("{ssss+}", "type", "long", "logicalType",
                         field->local ? "local-timestamp-" : "timestamp-", units[field->unit]);
    case TYPE_BINARY:
        return field->fixed_bytes ? new_bytes(field->fixed_bytes, name, space)
                                  : json_string("bytes");
    case TYPE_STRUCT: return new_record(field, name, space, scratch);
    case TYPE_LIST:
        return json_pack("{ssso}", "type", "array", "items",
                         new_type(&field->children[0], name, space, scratch));
    case TYPE_MAP:
        return json_pack("{ssso}", "type", "map", "values",
                         new_type(&field->children[1], name, space, scratch));
    }
    return NULL;
}

/* `name` is that of the nearest record member, and `space` the full name of its record. */
static json_t *new_type(const struct field *field, const char *name, const char *space,
                        struct arena *scratch) {
    json_t *plain = new_plain_type(field, name, space, scratch);
    return field->nullable ? json_pack("[so]", "null", plain) : plain;
}

/* Moves `json`, which may be NULL. */
static lochan_status dump(json_t *json, struct arena *arena, const char **out, lochan_error *err) {
    size_t size = json ? json_dumpb(json, NULL, 0, JSON_COMPACT) : 0;
    char *text = size ? arena_alloc(arena, size + 1, 1) : NULL;
    bool whole = text && json_dumpb(json, text, size, JSON_COMPACT) == size;
    json_decref(json);
    if (!whole) return error_no_memory(err);
    *out = text;
    return LOCHAN_OK;
}

lochan_status avro_schema_format(const struct field *schema, const char *full_name,
                                 struct arena *arena, const char **out, lochan_error *err) {
    struct arena scratch = {0};
    const char *space = avro_namespace_of(full_name, &scratch);
    const char *dot = strrchr(full_name, '.');
    json_t *json = space ? new_record(schema, dot ? dot + 1 : full_name, space, &scratch) : NULL;
    arena_release(&scratch);
    return dump(json, arena, out, err);
}

/* ---- Revising ---- */

static bool revise_type(json_t *type, const struct field *field, const char *space,
                        struct arena *scratch);

/* The search starts at `*next`, where the member is unless the order has changed. */
static json_t *find_member(const json_t *members, const char *name, size_t *next) {
    size_t count = json_array_size(members);
    for (size_t i = 0; i < count; i++) {
        json_t *member = json_array_get(members, (*next + i) % count);
        if (strcmp(avro_json_text(member, "name"), name) != 0) continue;
        *next += i + 1;
        return member;
    }
    return NULL;
}

static bool revise_record(json_t *record, const struct field *field, const char *space,
                          struct arena *scratch) {
    const char *full_name = avro_json_full_name(record, space, scratch);
    const char *inner_space = full_name ? avro_namespace_of(full_name, scratch) : NULL;
    json_t *members = inner_space ? json_array() : NULL;
    for (size_t i = 0, next = 0; members && i < field->child_count; i++) {
        const struct field *child = &field->children[i];
        json_t *member = find_member(json_object_get(record, "fields"), child->name, &next);
        if (!member)
            member = new_member(child, full_name, scratch);
        else if (revise_type(json_object_get(member, "type"), child, inner_space, scratch))
            json_incref(member);
        else
            member = NULL;
        members = push(members, member);
    }
    return !json_object_set_new(record, "fields", members);
}

/* Respells an int or a float that has widened. */
static bool revise_number(json_t *type, const struct field *field, struct arena *scratch) {
    json_t *name = json_is_object(type) ? json_object_get(type, "type") : type;
    const char *text = json_string_value(name);
    if (!text || json_object_get(type, "logicalType") ||
        (strcmp(text, "int") != 0 && strcmp(text, "float") != 0))
        return true;
    json_t *wider = new_plain_type(field, "", "", scratch);
    bool revised = wider && json_string_set(name, json_string_value(wider)) == 0;
    json_decref(wider);
    return revised;
}

/* Returns false if memory runs out. */
static bool revise_type(json_t *type, const struct field *field, const char *space,
                        struct arena *scratch) {
    bool nullable;
    type = avro_json_branch(type, &nullable);
    if (field->type == TYPE_INT64 || field->type == TYPE_DOUBLE)
        return revise_number(type, field, scratch);
    if (field->type == TYPE_LIST)
        return revise_type(json_object_get(type, "items"), &field->children[0], space, scratch);
    if (field->type == TYPE_MAP)
        return revise_type(json_object_get(type, "values"), &field->children[1], space, scratch);
    if (field->type != TYPE_STRUCT || !json_object_get(type, "fields")) return true;
    return revise_record(type, field, space, scratch);
}

/* A record that is declared once and used twice cannot change in one place only, and a type
 * changes only by widening. */
static lochan_status check_revision(const char *json, const struct field *schema,
                                    struct arena *scratch, lochan_error *err) {
    const struct field *described;
    TRY(avro_schema_parse(bytes_of(json), scratch, &described, NULL, err));
    if (field_same_type(described, schema)) return LOCHAN_OK;
    return error_set(err, LOCHAN_UNSUPPORTED,
                     "the new schema changes a type, or a record that several columns share");
}

lochan_status avro_schema_revise(const char *base, const struct field *schema, struct arena *arena,
                                 const char **out, lochan_error *err) {
    json_t *document;
    TRY(avro_json_load(bytes_of(base), &document, err));
    struct arena scratch = {0};
    bool nullable;
    json_t *record = avro_json_branch(document, &nullable);
    json_t *revised = revise_type(record, schema, "", &scratch) ? json_incref(record) : NULL;
    json_decref(document);
    lochan_status status = dump(revised, arena, out, err);
    if (status == LOCHAN_OK) status = check_revision(*out, schema, &scratch, err);
    arena_release(&scratch);
    return status;
}
