#include "scan/selection.h"

lochan_status selection_make(const struct field *schema, const struct condition *condition,
                             const size_t *wanted, size_t count, struct arena *arena,
                             struct selection *out, lochan_error *err) {
    size_t read_count = condition ? condition->column_count : 0;
    size_t *read = arena_alloc(arena, read_count + count, sizeof *read);
    struct field *fields = arena_alloc(arena, read_count + count, sizeof *fields);
    size_t *places = arena_alloc(arena, count, sizeof *places);
    if (!read || !fields || !places) return error_no_memory(err);
    for (size_t i = 0; i < read_count; i++) read[i] = condition->columns[i];
    for (size_t i = 0; i < count; i++) {
        places[i] = FIELD_ABSENT;
        if (wanted[i] == FIELD_ABSENT) continue;
        for (places[i] = 0; places[i] < read_count && read[places[i]] != wanted[i];) places[i]++;
        if (places[i] == read_count) read[read_count++] = wanted[i];
    }
    for (size_t i = 0; i < read_count; i++) fields[i] = schema->children[read[i]];
    *out = (struct selection){
        .condition = condition,
        .read = {.name = "", .type = TYPE_STRUCT, .child_count = read_count, .children = fields},
        .read_columns = read,
        .places = places,
    };
    return LOCHAN_OK;
}
