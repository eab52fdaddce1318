#include "format/avro/type.h"

#include "base/limits.h"
#include "base/name_set.h"

/* In the order of enum avro_kind. */
static const char *const kind_names[] = {"null",   "boolean", "int",    "long",   "float",
                                         "double", "bytes",   "string", "record", "enum",
                                         "fixed",  "array",   "map"};

static const struct avro_type primitives[] = {
    {.kind = AVRO_NULL},  {.kind = AVRO_BOOLEAN}, {.kind = AVRO_INT},   {.kind = AVRO_LONG},
    {.kind = AVRO_FLOAT}, {.kind = AVRO_DOUBLE},  {.kind = AVRO_BYTES}, {.kind = AVRO_STRING},
};

struct compiler {
    struct arena *arena;
    struct name_set names; /* full names */
    struct buffer named;   /* const struct avro_type *, by the name's number */
    size_t name_bytes;     /* of the full names that were made */
    lochan_error *err;
};

struct scope {
    struct bytes space;
    int depth;
};

static lochan_status compile(struct compiler *compiler, const json_t *schema, struct scope scope,
                             const struct avro_type **out);

lochan_status avro_count_name_bytes(size_t *total, size_t more, lochan_error *err) {
    *total += more;
    if (*total <= LIMIT_SCHEMA_BYTES) return LOCHAN_OK;
    return error_set(err, LOCHAN_UNSUPPORTED, "the schema's names, spelled out, take over %d MiB",
                     LIMIT_SCHEMA_BYTES >> 20);
}

static lochan_status malformed(const struct compiler *compiler, const char *what) {
    return error_set(compiler->err, LOCHAN_CORRUPT, "the Avro schema has %s", what);
}

static const char *text_member(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static lochan_status qualify(struct compiler *compiler, struct bytes space, const char *name,
                             const char **out) {
    *out = name;
    if (!space.size || strchr(name, '.')) return LOCHAN_OK;
    TRY(avro_count_name_bytes(&compiler->name_bytes, space.size, compiler->err));
    *out =
        arena_printf(compiler->arena, "%.*s.%s", (int)space.size, (const char *)space.data, name);
    return *out ? LOCHAN_OK : error_no_memory(compiler->err);
}

static lochan_status look_up(struct compiler *compiler, const char *name, struct scope scope,
                             const struct avro_type **out) {
    for (size_t i = 0; i < COUNT_OF(primitives); i++) {
        *out = &primitives[i];
        if (strcmp(name, kind_names[i]) == 0) return LOCHAN_OK;
    }
    const char *full;
    TRY(qualify(compiler, scope.space, name, &full));
    uint32_t number = name_set_find(&compiler->names, bytes_of(full));
    if (number == NAME_ABSENT) number = name_set_find(&compiler->names, bytes_of(name));
    if (number == NAME_ABSENT)
        return error_set(compiler->err, LOCHAN_CORRUPT, "the Avro schema has the unknown type '%s'",
                         name);
    *out = BUFFER_ITEMS(&compiler->named, const struct avro_type *)[number];
    return LOCHAN_OK;
}

/* Makes the type known by its name, and enters its namespace. */
static lochan_status define(struct compiler *compiler, const json_t *schema,
                            const struct avro_type *type, struct scope *scope) {
    const char *name = text_member(schema, "name"), *space = text_member(schema, "namespace");
    if (!name) return malformed(compiler, "a type without a name");
    const char *full;
    TRY(qualify(compiler, space ? bytes_of(space) : scope->space, name, &full));
    const char *dot = strrchr(full, '.');
    scope->space = (struct bytes){(const uint8_t *)full, dot ? (size_t)(dot - full) : 0};

    uint32_t number;
    size_t known = name_set_count(&compiler->names);
    TRY(name_set_add(&compiler->names, bytes_of(full), &number, compiler->err));
    if (number < known) return malformed(compiler, "two types of one name");
    buffer_append(&compiler->named, (const void *)&type, sizeof(const struct avro_type *));
    return buffer_status(&compiler->named, compiler->err);
}

static lochan_status compile_members(struct compiler *compiler, const json_t *list,
                                     struct scope scope, struct avro_type *type) {
    if (!json_is_array(list)) return malformed(compiler, "a type without its list of members");
    type->size = json_array_size(list);
    type->members = arena_alloc(compiler->arena, type->size, sizeof *type->members);
    if (!type->members) return error_no_memory(compiler->err);
    for (size_t i = 0; i < type->size; i++) {
        const json_t *item = json_array_get(list, i);
        struct avro_member *member = &type->members[i];
        if (type->kind == AVRO_UNION) {
            TRY(compile(compiler, item, scope, &member->type));
            continue;
        }
        member->name =
            type->kind == AVRO_ENUM ? json_string_value(item) : text_member(item, "name");
        if (!member->name) return malformed(compiler, "a member without a name");
        if (type->kind == AVRO_ENUM && strlen(member->name) > LIMIT_ENUM_SYMBOL_BYTES)
            return error_set(compiler->err, LOCHAN_UNSUPPORTED,
                             "an enum's symbol has over %d bytes", LIMIT_ENUM_SYMBOL_BYTES);
        if (type->kind == AVRO_ENUM) continue;
        member->fallback = json_object_get(item, "default");
        TRY(compile(compiler, json_object_get(item, "type"), scope, &member->type));
    }
    return LOCHAN_OK;
}

static lochan_status compile_complex(struct compiler *compiler, const json_t *schema,
                                     struct scope scope, struct avro_type *type) {
    if (type->kind == AVRO_UNION) return compile_members(compiler, schema, scope, type);
    if (type->kind == AVRO_ARRAY || type->kind == AVRO_MAP) {
        const char *key = type->kind == AVRO_ARRAY ? "items" : "values";
        return compile(compiler, json_object_get(schema, key), scope, &type->element);
    }
    TRY(define(compiler, schema, type, &scope));
    if (type->kind != AVRO_FIXED) {
        const char *key = type->kind == AVRO_RECORD ? "fields" : "symbols";
        return compile_members(compiler, json_object_get(schema, key), scope, type);
    }
    const json_t *size = json_object_get(schema, "size");
    if (!json_is_integer(size) || json_integer_value(size) < 0)
        return malformed(compiler, "a fixed type without a size");
    type->size = (size_t)json_integer_value(size);
    return LOCHAN_OK;
}

static lochan_status compile(struct compiler *compiler, const json_t *schema, struct scope scope,
                             const struct avro_type **out) {
    /* A union is no level, or a table's nullable members would count twice. */
    scope.depth += !json_is_array(schema);
    if (scope.depth > LIMIT_NESTING) return malformed(compiler, "too many levels");
    if (json_is_string(schema)) return look_up(compiler, json_string_value(schema), scope, out);
    enum avro_kind kind = AVRO_UNION;
    if (!json_is_array(schema)) {
        const char *name = text_member(schema, "type");
        if (!name) return malformed(compiler, "something that is not a type");
        for (kind = AVRO_RECORD; kind < AVRO_UNION && strcmp(name, kind_names[kind]) != 0;) kind++;
        if (kind == AVRO_UNION) return look_up(compiler, name, scope, out);
    }
    struct avro_type *type = arena_alloc(compiler->arena, 1, sizeof *type);
    if (!type) return error_no_memory(compiler->err);
    type->kind = kind;
    *out = type;
    return compile_complex(compiler, schema, scope, type);
}

lochan_status avro_type_compile(const json_t *schema, struct arena *arena,
                                const struct avro_type **out, lochan_error *err) {
    struct compiler compiler = {.arena = arena, .err = err};
    lochan_status status = compile(&compiler, schema, (struct scope){0}, out);
    name_set_release(&compiler.names);
    buffer_release(&compiler.named);
    return status;
}
