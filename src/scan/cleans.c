#include "scan/cleans.h"

#include <stdio.h>

#include "scan/past.h"
#include "table/instant_file.h"

static bool is_clean(const struct instant *instant) { return instant_is(instant, "clean"); }

static const char *last_completion(const struct timeline *timeline) {
    const char *last = NULL;
    for (size_t i = 0; i < timeline->count; i++) {
        const char *completion = timeline->instants[i].completion;
        if (completion && (!last || strcmp(completion, last) > 0)) last = completion;
    }
    return last;
}

/* A file of the state can be cleaned only after a write that the state lacks has completed. */
lochan_status cleans_list(const struct table *table, struct view_time time, struct clean_list *out,
                          lochan_error *err) {
    *out = (struct clean_list){.storage = table->storage};
    const char *after = last_completion(&table->timeline);
    const char *bound = view_time_bound(time);
    if (after && bound && strcmp(bound, after) < 0) after = bound;
    TRY(timeline_list(table->storage, table->layout.timeline_folder, &out->timeline, err));
    return past_list(table->storage, &out->timeline, (struct past_span){.completed.after = after},
                     is_clean, &out->arena, &out->cleans, err);
}

void cleans_release(struct clean_list *list) {
    timeline_release(&list->timeline);
    arena_release(&list->arena);
}

/* ---- Their files ---- */

struct visit {
    cleaned_file_visitor visitor;
    void *argument;
    struct buffer file_id;
    lochan_error *err;
};

static lochan_status visit_path(struct visit *visit, const char *partition, const char *path) {
    const char *slash = strrchr(path, '/');
    struct cleaned_file file = {.group.partition = partition, .name = slash ? slash + 1 : path};
    struct base_file_name base;
    struct log_file_name log;
    file.is_log = log_file_parse_name(file.name, &log);
    if (file.is_log ? log.is_change_capture : !base_file_parse_name(file.name, &base))
        return LOCHAN_OK;
    file.instant = file.is_log ? log.instant : base.instant;
    buffer_clear(&visit->file_id);
    buffer_append_bytes(&visit->file_id, file.is_log ? log.file_id : base.file_id);
    file.group.file_id = buffer_text(&visit->file_id);
    if (!file.group.file_id) return error_no_memory(visit->err);
    return visit->visitor(visit->argument, &file, visit->err);
}

/* Each partition has a list, in `member` if that is given, of paths or of records with one. */
static lochan_status visit_map(struct visit *visit, json_t *map, const char *member) {
    const char *partition;
    json_t *entry;
    json_object_foreach(map, partition, entry) {
        const json_t *files = member ? json_object_get(entry, member) : entry;
        for (size_t i = 0; i < json_array_size(files); i++) {
            const json_t *file = json_array_get(files, i);
            const char *path =
                json_is_string(file) ? json_string_value(file) : record_text(file, "filePath");
            if (path) TRY(visit_path(visit, partition, path));
        }
    }
    return LOCHAN_OK;
}

/* Hudi can leave a completed file empty; the plan then says what went. */
static lochan_status visit_clean(const struct clean_list *list, const struct instant *clean,
                                 struct visit *visit) {
    json_t *record = NULL;
    lochan_status status = LOCHAN_OK;
    if (!instant_is_pending(clean))
        TRY(history_read_record(list->storage, &list->timeline, clean, INSTANT_COMPLETED, &record,
                                visit->err));
    if (!record)
        TRY(history_read_record(list->storage, &list->timeline, clean, INSTANT_REQUESTED, &record,
                                visit->err));
    TRY_OR_DONE(
        visit_map(visit, json_object_get(record, "partitionMetadata"), "deletePathPatterns"));
    TRY_OR_DONE(visit_map(visit, json_object_get(record, "filesToBeDeletedPerPartition"), NULL));
    status = visit_map(visit, json_object_get(record, "filePathsToBeDeletedPerPartition"), NULL);
done:
    json_decref(record);
    return status;
}

lochan_status cleans_visit(const struct clean_list *list, cleaned_file_visitor visitor,
                           void *argument, lochan_error *err) {
    struct visit visit = {.visitor = visitor, .argument = argument, .err = err};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; status == LOCHAN_OK && i < list->cleans.count; i++)
        status = visit_clean(list, &list->cleans.instants[i], &visit);
    buffer_release(&visit.file_id);
    return status;
}

/* ---- The earliest readable time ----
 *
 * A group is readable from the first write, after its newest cleaned file, that gave it a base file
 * or replaced it. The table is readable from the last of those writes. */

struct losses {
    const struct timeline *timeline;
    struct name_set groups;
    struct buffer newest; /* instant_text, for each group; emptied once the group is readable */
};

typedef char instant_text[INSTANT_TEXT_BYTES];

static lochan_status newest_of(struct losses *losses, struct file_group_id group, char **out,
                               lochan_error *err) {
    struct buffer key = {0};
    uint32_t number = 0;
    buffer_printf(&key, "%s/%s", group.file_id, group.partition);
    lochan_status status = buffer_status(&key, err);
    if (status == LOCHAN_OK)
        status = name_set_add(&losses->groups, buffer_bytes(&key), &number, err);
    buffer_release(&key);
    TRY(status);
    if (number == BUFFER_COUNT(&losses->newest, instant_text))
        buffer_fill(&losses->newest, 0, sizeof(instant_text));
    TRY(buffer_status(&losses->newest, err));
    *out = BUFFER_ITEMS(&losses->newest, instant_text)[number];
    return LOCHAN_OK;
}

static lochan_status note_loss(void *argument, const struct cleaned_file *file, lochan_error *err) {
    struct losses *losses = argument;
    /* No state needs the file of a write that a restore has undone since. */
    if (!timeline_is_committed(losses->timeline, file->instant)) return LOCHAN_OK;
    char *newest;
    TRY(newest_of(losses, file->group, &newest, err));
    if (strcmp(file->instant, newest) > 0)
        (void)snprintf(newest, INSTANT_TEXT_BYTES, "%s", file->instant);
    return LOCHAN_OK;
}

static const char *oldest_loss(const struct losses *losses) {
    const char *oldest = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&losses->newest, instant_text); i++) {
        const char *instant = BUFFER_ITEMS(&losses->newest, instant_text)[i];
        if (!oldest || strcmp(instant, oldest) < 0) oldest = instant;
    }
    return oldest;
}

static lochan_status renew(struct losses *losses, struct file_group_id group,
                           const struct instant *write, bool *mends, lochan_error *err) {
    char *newest;
    TRY(newest_of(losses, group, &newest, err));
    if (!*newest || strcmp(write->time, newest) <= 0) return LOCHAN_OK;
    *newest = '\0';
    *mends = true;
    return LOCHAN_OK;
}

static lochan_status apply_write(struct losses *losses, const struct table *table,
                                 const struct instant *write, bool *mends, lochan_error *err) {
    struct arena scratch = {0};
    struct commit_metadata commit;
    lochan_status status;
    TRY_OR_DONE(
        timeline_read_commit(table->storage, &table->timeline, write, &scratch, &commit, err));
    for (const struct write_stat *stat = commit.stats; stat < commit.stats + commit.stat_count;
         stat++)
        if (!write_stat_is_log(stat))
            TRY_OR_DONE(renew(losses, (struct file_group_id){stat->partition, stat->file_id}, write,
                              mends, err));
    for (size_t i = 0; i < commit.replaced_count; i++)
        TRY_OR_DONE(renew(losses, commit.replaced[i], write, mends, err));
done:
    arena_release(&scratch);
    return status;
}

lochan_status cleans_earliest_readable(const struct clean_list *list, const struct table *table,
                                       struct view_time time, char out[INSTANT_TEXT_BYTES],
                                       lochan_error *err) {
    *out = '\0';
    struct losses losses = {.timeline = &table->timeline};
    struct arena scratch = {0};
    struct instant_list writes;
    lochan_status status;
    TRY_OR_DONE(cleans_visit(list, note_loss, &losses, err));
    struct past_span later = {.requested.after = oldest_loss(&losses)};
    TRY_OR_DONE(past_list(table->storage, &table->timeline, later, instant_is_commit, &scratch,
                          &writes, err));
    for (const struct instant *write = writes.instants; write < writes.instants + writes.count;
         write++) {
        const char *at = time.requested ? write->time : write->completion;
        bool mends = false;
        TRY_OR_DONE(apply_write(&losses, table, write, &mends, err));
        if (mends && strcmp(at, out) > 0) (void)snprintf(out, INSTANT_TEXT_BYTES, "%s", at);
    }
done:
    name_set_release(&losses.groups);
    buffer_release(&losses.newest);
    arena_release(&scratch);
    return status;
}
