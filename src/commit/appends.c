#include "commit/appends.h"

#include <stdlib.h>

#include "slice/delta_writer.h"
#include "slice/log_order.h"
#include "table/budget.h"

struct append {
    const struct write_stat *log;
    struct buffer rivals; /* struct log_file: those that have to be read */
};

static int by_group(const void *left, const void *right) {
    const struct write_stat *a = ((const struct append *)left)->log,
                            *b = ((const struct append *)right)->log;
    int order = strcmp(a->partition, b->partition);
    return order ? order : strcmp(a->file_id, b->file_id);
}

static size_t count_of(const struct appends *appends) {
    return BUFFER_COUNT(&appends->items, struct append);
}

void appends_add(struct appends *appends, const struct write_stat *log) {
    buffer_append(&appends->items, &(struct append){.log = log}, sizeof(struct append));
}

lochan_status appends_sort(struct appends *appends, lochan_error *err) {
    buffer_sort(&appends->items, sizeof(struct append), by_group);
    return buffer_status(&appends->items, err);
}

void appends_release(struct appends *appends) {
    for (size_t i = 0; i < count_of(appends); i++)
        buffer_release(&BUFFER_ITEMS(&appends->items, struct append)[i].rivals);
    buffer_release(&appends->items);
    arena_release(&appends->arena);
}

static lochan_status describe_log(struct arena *arena, const char *time,
                                  const struct write_stat *stat, struct log_file *out,
                                  lochan_error *err) {
    *out = (struct log_file){.name = arena_strdup(arena, stat->file_name),
                             .path = storage_join(arena, stat->partition, stat->file_name),
                             .instant = arena_strdup(arena, time),
                             .size_bytes = stat->size_bytes};
    return out->name && out->path && out->instant ? LOCHAN_OK : error_no_memory(err);
}

lochan_status appends_meet(struct appends *appends, const char *time, const struct write_stat *file,
                           bool *is_shared, lochan_error *err) {
    struct append *ours = count_of(appends)
                              ? bsearch(&(struct append){.log = file}, appends->items.data,
                                        count_of(appends), sizeof *ours, by_group)
                              : NULL;
    *is_shared = ours != NULL;
    appends->has_rivals |= *is_shared;
    /* A log that commits after a base file joins its slice, whichever of the two began first. */
    if (!ours || !write_stat_is_log(file)) return LOCHAN_OK;
    struct log_file log;
    TRY(describe_log(&appends->arena, time, file, &log, err));
    bool may_erase = appends->table->layout.merge_mode == MERGE_EVENT_TIME && file->deletes &&
                     delta_kind_of(&log) != DELTA_ALL_ORDERED;
    if (may_erase || strcmp(time, appends->time) > 0)
        buffer_append(&ours->rivals, &log, sizeof log);
    return buffer_status(&ours->rivals, err);
}

static lochan_status check_append(void *argument, size_t index, lochan_error *err) {
    const struct appends *appends = argument;
    const struct table *table = appends->table;
    const struct append *ours = &BUFFER_ITEMS(&appends->items, struct append)[index];
    if (!ours->rivals.size) return LOCHAN_OK;
    struct log_file log;
    struct file_slice slice = {.partition = ours->log->partition,
                               .file_id = ours->log->file_id,
                               .instant = appends->time,
                               .logs = &log,
                               .log_count = 1};
    struct slice_source source = {.table = table,
                                  .slice = &slice,
                                  .schema = appends->schema,
                                  .memory_bytes = budget_of_thread(table, SHARE_CONSULTED_LOGS)};
    const struct log_file *rivals = BUFFER_ITEMS(&ours->rivals, struct log_file), *clash = NULL;
    size_t count = BUFFER_COUNT(&ours->rivals, struct log_file);
    struct arena arena = {0};
    lochan_status status = describe_log(&arena, appends->time, ours->log, &log, err);
    if (status == LOCHAN_OK) status = log_order_find_clash(&source, rivals, count, &clash, err);
    arena_release(&arena);
    /* A rival's log may have been compacted and cleaned away by now. */
    for (size_t i = 0; status == LOCHAN_IO && i < count; i++)
        if (storage_stat(table->storage, rivals[i].path, &(struct storage_entry){0}, NULL) ==
            LOCHAN_NOT_FOUND)
            return error_set(err, LOCHAN_CONFLICT, "the concurrent write %s has been cleaned away",
                             rivals[i].instant);
    if (status != LOCHAN_OK || !clash) return status;
    return error_set(err, LOCHAN_CONFLICT,
                     "the concurrent write %s changed the same key in %s, and no ordering value "
                     "decides between the two",
                     clash->instant, clash->path);
}

lochan_status appends_check(const struct appends *appends, lochan_error *err) {
    if (!appends->has_rivals) return LOCHAN_OK;
    return pool_run(appends->table->context->pool, count_of(appends), check_append, (void *)appends,
                    err);
}
