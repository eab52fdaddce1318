#include "table/field_path.h"

enum { MAX_STEP_BYTES = 255 };

static bool descend(struct field_path *path, const char *name) {
    if (path->field->type != TYPE_STRUCT || path->depth == LIMIT_NESTING) return false;
    size_t child = field_match(path->field, name);
    if (child == FIELD_ABSENT) return false;
    path->steps[path->depth++] = (uint32_t)child;
    path->field = &path->field->children[child];
    return true;
}

static bool descend_by_dots(struct field_path *path, const char *name) {
    for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
        char step[MAX_STEP_BYTES + 1] = "";
        if (dot - name > MAX_STEP_BYTES) return false;
        memcpy(step, name, (size_t)(dot - name));
        if (!descend(path, step)) return false;
    }
    return descend(path, name);
}

bool field_path_find(const struct field *schema, const char *name, struct field_path *out) {
    *out = (struct field_path){.field = schema};
    if (descend_by_dots(out, name)) return true;
    *out = (struct field_path){.field = schema};
    return descend(out, name);
}

const char *field_path_name(const struct field *schema, const struct field_path *path,
                            struct arena *arena) {
    const char *name = "";
    for (size_t i = 0; name && i < path->depth; i++) {
        schema = &schema->children[path->steps[i]];
        name = arena_printf(arena, "%s%s%s", name, i ? "." : "", schema->name);
    }
    return name;
}
