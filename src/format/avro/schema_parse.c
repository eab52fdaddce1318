#include "base/limits.h"
#include "column/schema.h"
#include "format/avro/schema.h"
#include "format/avro/schema_json.h"
#include "format/avro/type.h"
#include "storage/storage.h"

struct parser {
    struct arena *arena;
    json_t *declared; /* named types by full name */
    size_t field_count, name_bytes;
    const char *column; /* the top-level column being read */
    const char *read_only;
};

lochan_status avro_json_load(struct bytes text, json_t **out, lochan_error *err) {
    json_error_t fault;
    *out = json_loadb(text.size ? (const char *)text.data : "", text.size, JSON_DECODE_ANY, &fault);
    if (*out) return LOCHAN_OK;
    if (json_error_code(&fault) == json_error_out_of_memory) return error_no_memory(err);
    return error_set(err, LOCHAN_CORRUPT, "the schema is not JSON: line %d: %s", fault.line,
                     fault.text);
}

static bool is_null_type(const json_t *type) {
    const char *name =
        json_is_string(type) ? json_string_value(type) : avro_json_text(type, "type");
    return !strcmp(name, "null");
}

json_t *avro_json_branch(json_t *type, bool *nullable) {
    *nullable = false;
    if (!json_is_array(type)) return type;
    json_t *branch = NULL;
    for (size_t i = 0; i < json_array_size(type); i++) {
        if (is_null_type(json_array_get(type, i)))
            *nullable = true;
        else if (branch)
            return NULL;
        else
            branch = json_array_get(type, i);
    }
    return branch;
}

static const char *qualify(const char *name, const char *space, struct arena *arena) {
    return strchr(name, '.') || !*space ? arena_strdup(arena, name)
                                        : arena_printf(arena, "%s.%s", space, name);
}

const char *avro_json_full_name(const json_t *type, const char *space, struct arena *arena) {
    if (json_is_string(json_object_get(type, "namespace")))
        space = avro_json_text(type, "namespace");
    return qualify(avro_json_text(type, "name"), space, arena);
}

const char *avro_namespace_of(const char *full_name, struct arena *arena) {
    const char *dot = strrchr(full_name, '.');
    return arena_printf(arena, "%.*s", dot ? (int)(dot - full_name) : 0, full_name);
}

static lochan_status parse_type(struct parser *parser, json_t *json, const char *space,
                                unsigned depth, struct field *out, lochan_error *err);

static lochan_status note_read_only(struct parser *parser, const char *type, lochan_error *err) {
    if (parser->read_only) return LOCHAN_OK;
    parser->read_only =
        arena_printf(parser->arena, "column %s has Avro's type %s", parser->column, type);
    return parser->read_only ? LOCHAN_OK : error_no_memory(err);
}

static bool set_primitive(const char *name, struct field *out) {
    static const struct {
        const char *name;
        enum type type;
    } primitives[] = {{"boolean", TYPE_BOOL}, {"int", TYPE_INT32},     {"long", TYPE_INT64},
                      {"float", TYPE_FLOAT},  {"double", TYPE_DOUBLE}, {"string", TYPE_STRING},
                      {"bytes", TYPE_BINARY}};
    for (size_t i = 0; i < COUNT_OF(primitives); i++) {
        if (strcmp(name, primitives[i].name) != 0) continue;
        out->type = primitives[i].type;
        return true;
    }
    return false;
}

static lochan_status set_decimal(const json_t *json, struct field *out, lochan_error *err) {
    json_int_t precision = json_integer_value(json_object_get(json, "precision"));
    json_int_t scale = json_integer_value(json_object_get(json, "scale"));
    if (precision < 1 || precision > LIMIT_DECIMAL_PRECISION || scale < 0 || scale > precision)
        return error_set(err, LOCHAN_UNSUPPORTED, "decimal(%lld,%lld) is not supported", precision,
                         scale);
    struct field least = {.type = TYPE_DECIMAL, .precision = (uint8_t)precision};
    if (out->fixed_bytes && out->fixed_bytes < field_decimal_bytes(&least))
        return error_set(err, LOCHAN_CORRUPT, "%u bytes cannot hold %lld digits", out->fixed_bytes,
                         precision);
    out->type = TYPE_DECIMAL;
    out->precision = (uint8_t)precision;
    out->scale = (uint8_t)scale;
    out->unsized = !out->fixed_bytes;
    return LOCHAN_OK;
}

static bool set_timestamp(const char *logical, struct field *out) {
    static const char *const names[] = {[UNIT_MICROS] = "timestamp-micros",
                                        [UNIT_MILLIS] = "timestamp-millis",
                                        [UNIT_NANOS] = "timestamp-nanos"};
    static const char local[] = "local-";
    bool is_local = !strncmp(logical, local, strlen(local));
    for (size_t unit = 0; unit < COUNT_OF(names); unit++) {
        if (strcmp(logical + (is_local ? strlen(local) : 0), names[unit]) != 0) continue;
        out->type = TYPE_TIMESTAMP;
        out->unit = (enum time_unit)unit;
        out->local = is_local;
        return true;
    }
    return false;
}

static lochan_status apply_logical_type(struct parser *parser, const json_t *json,
                                        struct field *out, lochan_error *err) {
    const char *logical = avro_json_text(json, "logicalType");
    if (!*logical || (out->type == TYPE_INT64 && set_timestamp(logical, out))) return LOCHAN_OK;
    if (out->type == TYPE_BINARY && !strcmp(logical, "decimal")) return set_decimal(json, out, err);
    if (out->type != TYPE_INT32 || strcmp(logical, "date") != 0)
        return note_read_only(parser, logical, err);
    out->type = TYPE_DATE;
    return LOCHAN_OK;
}

static struct field *add_children(struct parser *parser, enum type type, size_t count,
                                  struct field *out) {
    struct field *children = arena_alloc(parser->arena, count, sizeof *children);
    out->type = type;
    out->child_count = count;
    out->children = children;
    return children;
}

static lochan_status too_many_fields(lochan_error *err) {
    return error_set(err, LOCHAN_UNSUPPORTED, "the schema has over %d fields", LIMIT_FIELDS);
}

static lochan_status parse_record(struct parser *parser, const json_t *json, const char *full_name,
                                  unsigned depth, struct field *out, lochan_error *err) {
    const json_t *fields = json_object_get(json, "fields");
    if (!json_is_array(fields)) return error_set(err, LOCHAN_CORRUPT, "a record lacks its fields");
    if (json_array_size(fields) >= LIMIT_FIELDS) return too_many_fields(err);
    struct field *members = add_children(parser, TYPE_STRUCT, json_array_size(fields), out);
    const char *space = avro_namespace_of(full_name, parser->arena);
    if (!members || !space) return error_no_memory(err);
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *member = json_array_get(fields, i);
        const char *name = arena_strdup(parser->arena, avro_json_text(member, "name"));
        if (!name) return error_no_memory(err);
        TRY(avro_count_name_bytes(&parser->name_bytes, strlen(name), err));
        out->child_count = i;
        if (!*name || field_find(out, name) != FIELD_ABSENT)
            return error_set(err, LOCHAN_CORRUPT, "the field name '%s' is empty or repeated", name);
        members[out->child_count++].name = name;
        if (depth == 0) parser->column = name;
        lochan_status status =
            parse_type(parser, json_object_get(member, "type"), space, depth + 1, &members[i], err);
        TRY(depth == 0 ? error_wrap(err, status, "column %s", name) : status);
    }
    return LOCHAN_OK;
}

static lochan_status parse_named(struct parser *parser, const json_t *json, const char *full_name,
                                 unsigned depth, struct field *out, lochan_error *err) {
    const char *kind = avro_json_text(json, "type");
    TRY(avro_count_name_bytes(&parser->name_bytes, strlen(full_name), err));
    if (!strcmp(kind, "record")) return parse_record(parser, json, full_name, depth, out, err);
    if (!strcmp(kind, "enum")) {
        const json_t *symbols = json_object_get(json, "symbols");
        for (size_t i = 0; i < json_array_size(symbols); i++) {
            size_t bytes = sizeof(struct bytes) + json_string_length(json_array_get(symbols, i));
            TRY(avro_count_name_bytes(&parser->name_bytes, bytes, err));
        }
        out->type = TYPE_STRING;
        return note_read_only(parser, kind, err);
    }
    json_int_t size = json_integer_value(json_object_get(json, "size"));
    if (size < 1 || size > INT32_MAX)
        return error_set(err, LOCHAN_CORRUPT, "a fixed type has the size %lld", size);
    out->type = TYPE_BINARY;
    out->fixed_bytes = (uint32_t)size;
    return apply_logical_type(parser, json, out, err);
}

static lochan_status parse_declaration(struct parser *parser, json_t *json, const char *space,
                                       unsigned depth, struct field *out, lochan_error *err) {
    const char *full_name = avro_json_full_name(json, space, parser->arena);
    if (!full_name || json_object_set(parser->declared, full_name, json))
        return error_no_memory(err);
    if (depth == 0) out->name = full_name;
    return parse_named(parser, json, full_name, depth, out, err);
}

static lochan_status parse_reference(struct parser *parser, const char *name, const char *space,
                                     unsigned depth, struct field *out, lochan_error *err) {
    TRY(avro_count_name_bytes(&parser->name_bytes, strlen(space), err));
    const char *full_name = qualify(name, space, parser->arena);
    if (!full_name) return error_no_memory(err);
    if (!json_object_get(parser->declared, full_name)) full_name = name;
    const json_t *declaration = json_object_get(parser->declared, full_name);
    if (declaration) return parse_named(parser, declaration, full_name, depth, out, err);
    if (!strcmp(name, "null"))
        return error_set(err, LOCHAN_UNSUPPORTED, "Avro's type null is not supported");
    return error_set(err, LOCHAN_CORRUPT, "'%s' is not an Avro type", name);
}

static lochan_status parse_collection(struct parser *parser, const json_t *json, bool is_map,
                                      const char *space, unsigned depth, struct field *out,
                                      lochan_error *err) {
    struct field *children = add_children(parser, is_map ? TYPE_MAP : TYPE_LIST, 1 + is_map, out);
    if (!children) return error_no_memory(err);
    if (is_map) children[0] = (struct field){.name = "key", .type = TYPE_STRING};
    children[is_map].name = is_map ? "value" : "element";
    return parse_type(parser, json_object_get(json, is_map ? "values" : "items"), space, depth + 1,
                      &children[is_map], err);
}

static lochan_status parse_type(struct parser *parser, json_t *json, const char *space,
                                unsigned depth, struct field *out, lochan_error *err) {
    if (depth >= LIMIT_NESTING)
        return error_set(err, LOCHAN_UNSUPPORTED, "the type is recursive, or has over %d levels",
                         LIMIT_NESTING);
    if (++parser->field_count > LIMIT_FIELDS) return too_many_fields(err);
    if (!json) return error_set(err, LOCHAN_CORRUPT, "a type is missing");
    json = avro_json_branch(json, &out->nullable);
    if (!json)
        return error_set(err, LOCHAN_UNSUPPORTED, "a union is supported only of null and one type");

    const char *kind =
        json_is_string(json) ? json_string_value(json) : avro_json_text(json, "type");
    if (set_primitive(kind, out)) return apply_logical_type(parser, json, out, err);
    if (!json_is_object(json)) return parse_reference(parser, kind, space, depth, out, err);
    if (!strcmp(kind, "array") || !strcmp(kind, "map"))
        return parse_collection(parser, json, !strcmp(kind, "map"), space, depth, out, err);
    if (!strcmp(kind, "record") || !strcmp(kind, "enum") || !strcmp(kind, "fixed"))
        return parse_declaration(parser, json, space, depth, out, err);
    return parse_reference(parser, kind, space, depth, out, err);
}

lochan_status avro_schema_parse(struct bytes json, struct arena *arena, const struct field **out,
                                const char **read_only, lochan_error *err) {
    struct parser parser = {.arena = arena, .declared = json_object()};
    struct field *root = arena_alloc(arena, 1, sizeof *root);
    json_t *document = NULL;
    lochan_status status;
    TRY_OR_DONE(root && parser.declared ? LOCHAN_OK : error_no_memory(err));
    TRY_OR_DONE(avro_json_load(json, &document, err));
    bool nullable;
    json_t *record = avro_json_branch(document, &nullable);
    if (strcmp(avro_json_text(record, "type"), "record") != 0)
        TRY_OR_DONE(error_set(err, LOCHAN_CORRUPT, "the schema is not an Avro record"));
    TRY_OR_DONE(parse_type(&parser, record, "", 0, root, err));
    *out = root;
    if (read_only) *read_only = parser.read_only;
done:
    json_decref(document);
    json_decref(parser.declared);
    return status;
}

static lochan_status check_names(const struct field *field, lochan_error *err) {
    static const char allowed[] = "0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    for (size_t i = 0; i < field->child_count; i++) {
        const char *name = field->children[i].name;
        if (name[strspn(name, allowed)] || name[0] <= '9')
            return error_set(err, LOCHAN_REFUSED, "'%s' is not a name that Avro allows", name);
        TRY(check_names(&field->children[i], err));
    }
    return LOCHAN_OK;
}

static lochan_status parse_file(struct storage_reader *file, struct arena *arena,
                                const struct field **out, lochan_error *err) {
    if (storage_reader_size(file) > LIMIT_SCHEMA_BYTES)
        return error_set(err, LOCHAN_REFUSED, "too large for an Avro schema");
    size_t size = (size_t)storage_reader_size(file);
    uint8_t *text = arena_alloc(arena, size, 1);
    if (!text) return error_no_memory(err);
    TRY(storage_read_at(file, 0, text, size, err));
    size_t mark = size >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3) ? 3 : 0;
    const char *read_only;
    TRY(avro_schema_parse((struct bytes){text + mark, size - mark}, arena, out, &read_only, err));
    if (read_only)
        return error_set(err, LOCHAN_UNSUPPORTED, "%s, which lochan cannot write", read_only);
    TRY(check_names(*out, err));
    struct context silent = CONTEXT_INIT;
    const struct field *checked;
    return schema_for_table(&silent, *out, arena, &checked, err);
}

lochan_status avro_schema_read_file(const char *path, struct arena *arena, const struct field **out,
                                    lochan_error *err) {
    struct storage_reader *file;
    TRY(storage_open_local_reader(path, &file, err));
    lochan_status status = parse_file(file, arena, out, err);
    storage_reader_close(file);
    return error_wrap(err, status == LOCHAN_CORRUPT ? LOCHAN_REFUSED : status, "%s", path);
}
