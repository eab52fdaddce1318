#include <pthread.h>

#include "base/memory.h"
#include "base/name_set.h"
#include "format/log/layout.h"

struct log_schemas {
    pthread_mutex_t mutex;
    struct arena arena;
    struct name_set texts;
    struct buffer plans; /* const struct avro_plan *, by the text's number */
};

lochan_status log_schemas_open(struct log_schemas **out, lochan_error *err) {
    *out = mem_alloc(sizeof **out);
    if (!*out) return error_no_memory(err);
    **out = (struct log_schemas){.mutex = PTHREAD_MUTEX_INITIALIZER};
    return LOCHAN_OK;
}

void log_schemas_close(struct log_schemas *schemas) {
    if (!schemas) return;
    pthread_mutex_destroy(&schemas->mutex);
    arena_release(&schemas->arena);
    name_set_release(&schemas->texts);
    buffer_release(&schemas->plans);
    mem_free(schemas);
}

static lochan_status find_or_compile(struct log_schemas *schemas, struct bytes json,
                                     const struct avro_plan **out, lochan_error *err) {
    uint32_t number = name_set_find(&schemas->texts, json);
    if (number != NAME_ABSENT) {
        *out = BUFFER_ITEMS(&schemas->plans, const struct avro_plan *)[number];
        return LOCHAN_OK;
    }
    size_t size = sizeof(const struct avro_plan *);
    TRY(avro_plan_compile(json, &schemas->arena, out, err));
    if (!buffer_reserve(&schemas->plans, size)) return error_no_memory(err);
    TRY(name_set_add(&schemas->texts, json, &number, err));
    buffer_append(&schemas->plans, (const void *)out, size);
    return LOCHAN_OK;
}

lochan_status log_schemas_plan(struct log_schemas *schemas, const char *json,
                               const struct avro_plan **out, lochan_error *err) {
    pthread_mutex_lock(&schemas->mutex);
    lochan_status status = find_or_compile(schemas, bytes_of(json), out, err);
    pthread_mutex_unlock(&schemas->mutex);
    return status;
}
