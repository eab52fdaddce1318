#include "metadata/definitions.h"

#include <jansson.h>

#include "table/instant_file.h"
#include "table/layout.h"

#define DEFINITIONS_FIELD "indexDefinitions"

bool metadata_is_listed(const struct properties *properties, const char *partition) {
    const char *rest = properties_get(properties, PROPERTY_METADATA_PARTITIONS);
    while (rest && *rest) {
        size_t size = strcspn(rest, ",");
        if (size == strlen(partition) && !memcmp(rest, partition, size)) return true;
        rest += size + (rest[size] != '\0');
    }
    return false;
}

lochan_status metadata_list(const struct properties *properties, bool unfinished,
                            struct arena *arena, struct name_list *out, lochan_error *err) {
    const char *finished = properties_get(properties, PROPERTY_METADATA_PARTITIONS);
    const char *more = unfinished ? properties_get(properties, PROPERTY_METADATA_UNFINISHED) : NULL;
    char *text = arena_printf(arena, "%s,%s", finished ? finished : "", more ? more : "");
    const char **names = text ? arena_alloc(arena, strlen(text), sizeof *names) : NULL;
    if (!names) return error_no_memory(err);
    size_t count = 0;
    for (char *rest, *name = strtok_r(text, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        names[count++] = name;
    name_list_sort((struct name_list){names, count});
    *out = (struct name_list){names, 0};
    for (size_t i = 0; i < count; i++)
        if (!i || strcmp(names[i], names[out->count - 1]) != 0) names[out->count++] = names[i];
    return LOCHAN_OK;
}

/* ---- index.json ---- */

/* Early releases stored an absolute path, which in a copied table points at the original. */
static const char *definitions_path(const struct properties *properties) {
    const char *path = properties_get(properties, PROPERTY_DEFINITIONS);
    return path && *path && *path != '/' && !strchr(path, ':') ? path : DEFINITIONS_PATH;
}

/* `*root` is NULL if there is no file. */
static lochan_status load(struct storage *storage, const char *path, json_t **root,
                          lochan_error *err) {
    struct arena scratch = {0};
    struct bytes file = {0};
    json_error_t problem = {0};
    lochan_status status = storage_read_all(storage, path, &scratch, &file, err);
    *root =
        status == LOCHAN_OK ? json_loadb((const char *)file.data, file.size, 0, &problem) : NULL;
    arena_release(&scratch);
    if (status != LOCHAN_OK) return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
    if (json_is_object(json_object_get(*root, DEFINITIONS_FIELD))) return LOCHAN_OK;
    json_decref(*root);
    *root = NULL;
    return error_set(err, LOCHAN_CORRUPT, "%s does not hold index definitions", path);
}

static const char *copy_text(struct arena *arena, const json_t *value, bool *failed) {
    const char *copy = arena_strdup(arena, json_is_string(value) ? json_string_value(value) : "");
    *failed |= !copy;
    return copy;
}

static lochan_status parse_definition(const char *name, const json_t *entry, struct arena *arena,
                                      struct index_definition *out, lochan_error *err) {
    const json_t *fields = json_object_get(entry, "sourceFields");
    const char *version = record_text(entry, "version");
    const char *partitioned = record_text(json_object_get(entry, "indexOptions"), "isPartitioned");
    if (version && strcmp(version, "V1") != 0 && strcmp(version, "V2") != 0) version = "V0";
    bool failed = false;
    *out = (struct index_definition){
        .name = arena_strdup(arena, name),
        .type = copy_text(arena, json_object_get(entry, "indexType"), &failed),
        .function = copy_text(arena, json_object_get(entry, "indexFunction"), &failed),
        .source_fields = {arena_alloc(arena, json_array_size(fields) + 1, sizeof(const char *)),
                          json_array_size(fields)},
        .version = version ? version[1] - '0' : 1,
        .is_partitioned = partitioned && !strcmp(partitioned, "true"),
    };
    if (!out->name || !out->source_fields.names) return error_no_memory(err);
    for (size_t i = 0; i < out->source_fields.count; i++)
        out->source_fields.names[i] = copy_text(arena, json_array_get(fields, i), &failed);
    return failed ? error_no_memory(err) : LOCHAN_OK;
}

lochan_status definitions_read(struct storage *storage, const struct properties *properties,
                               struct arena *arena, struct definitions *out, lochan_error *err) {
    *out = (struct definitions){0};
    if (!properties_get(properties, PROPERTY_DEFINITIONS)) return LOCHAN_OK;
    json_t *root, *entry;
    TRY(load(storage, definitions_path(properties), &root, err));
    json_t *entries = json_object_get(root, DEFINITIONS_FIELD);
    struct index_definition *items =
        arena_alloc(arena, json_object_size(entries) + 1, sizeof *items);
    lochan_status status = items ? LOCHAN_OK : error_no_memory(err);
    const char *name;
    out->items = items;
    json_object_foreach(entries, name, entry) {
        if (status == LOCHAN_OK)
            status = parse_definition(name, entry, arena, &items[out->count++], err);
    }
    json_decref(root);
    return status;
}

struct index_definition definitions_find(struct definitions definitions, const char *partition) {
    for (size_t i = 0; i < definitions.count; i++)
        if (!strcmp(definitions.items[i].name, partition)) return definitions.items[i];
    return (struct index_definition){.name = partition, .version = 1};
}

/* NULL if there is no memory. Hudi 1.0 fails on a field that it does not know. */
static json_t *definition_record(const struct index_definition *definition, int table_version) {
    json_t *fields = json_array();
    for (size_t i = 0; i < definition->source_fields.count; i++)
        record_append(&fields, json_string(definition->source_fields.names[i]));
    const char *partitioned = definition->is_partitioned ? "true" : "false";
    const char *version = definition->version == 2 ? "V2" : "V1";
    // clang-format off
    return json_pack("{s:s,s:s,s:s,s:o,s:{s:s*},s:s*}",
        "indexName", definition->name,
        "indexType", definition->type,
        "indexFunction", definition->function ? definition->function : "",
        "sourceFields", fields,
        "indexOptions", "isPartitioned", strcmp(definition->type, "record_index") ? NULL : partitioned,
        "version", table_version >= 9 ? version : NULL);
    // clang-format on
}

static int append_text(const char *text, size_t size, void *buffer) {
    buffer_append(buffer, text, size);
    return 0;
}

lochan_status definitions_store(const struct table *table, const struct properties *properties,
                                const struct index_definition *definition, lochan_error *err) {
    const char *path = definitions_path(properties);
    json_t *root;
    TRY(load(table->storage, path, &root, err));
    if (!root && definition->type) root = json_pack("{s:{}}", DEFINITIONS_FIELD);
    json_t *entries = json_object_get(root, DEFINITIONS_FIELD);
    struct buffer text = {0};
    lochan_status status = LOCHAN_OK;
    if (!definition->type && json_object_del(entries, definition->name) != 0) goto done;
    if ((definition->type &&
         json_object_set_new(entries, definition->name,
                             definition_record(definition, table->layout.version))) ||
        json_dump_callback(root, append_text, &text, JSON_INDENT(2)))
        TRY_OR_DONE(error_no_memory(err));
    TRY_OR_DONE(buffer_status(&text, err));
    status = storage_put(table->storage, path, buffer_bytes(&text), STORAGE_REPLACE, err);
done:
    buffer_release(&text);
    json_decref(root);
    return status;
}
