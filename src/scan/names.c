#include "scan/names.h"

#include "base/ascii.h"

lochan_status names_find(const struct field *parent, const char *name, size_t *out,
                         lochan_error *err) {
    *out = field_match(parent, name);
    if (*out != FIELD_ABSENT) return LOCHAN_OK;
    if (parent->child_count == 0)
        return error_set(err, LOCHAN_USAGE, "there is no column '%s'", name);
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < parent->child_count; i++) {
        size_t distance = edit_distance(bytes_of(name), bytes_of(parent->children[i].name));
        if (nearest && distance >= least) continue;
        least = distance;
        nearest = parent->children[i].name;
    }
    return error_set(err, LOCHAN_USAGE, "there is no column '%s'; the nearest is %s", name,
                     nearest);
}

static lochan_status add_column(const struct field *schema, const char *name,
                                struct buffer *indexes, lochan_error *err) {
    if (!name) return error_no_memory(err);
    if (!*name) return error_set(err, LOCHAN_USAGE, "a name in the list is empty");
    size_t index;
    TRY(names_find(schema, name, &index, err));
    for (size_t i = 0; i < BUFFER_COUNT(indexes, size_t); i++)
        if (BUFFER_ITEMS(indexes, size_t)[i] == index)
            return error_set(err, LOCHAN_USAGE, "column %s is named twice", name);
    buffer_append(indexes, &index, sizeof index);
    return buffer_status(indexes, err);
}

lochan_status names_find_list(const struct field *schema, const char *list, struct buffer *indexes,
                              lochan_error *err) {
    struct buffer name = {0};
    lochan_status status;
    do {
        list += strspn(list, " ");
        size_t size = strcspn(list, ",");
        buffer_clear(&name);
        buffer_append(&name, list, size);
        while (name.size && name.data[name.size - 1] == ' ') name.size--;
        status = add_column(schema, buffer_text(&name), indexes, err);
        list += size;
    } while (status == LOCHAN_OK && *list++);
    buffer_release(&name);
    return status;
}
