#include "split/worker.h"

#include "base/memory.h"
#include "write/steps.h"

lochan_status worker_read_task(struct worker *worker, struct bytes task, struct arena *arena,
                               struct properties *options, struct table_image *image,
                               lochan_error *err) {
    struct cursor *in = &worker->in;
    worker->arena = arena;
    TRY(message_open(task, MESSAGE_TASK, in, err));
    in->at = arena_copy(arena, in->at, in->left, 1);
    if (!in->at) return error_no_memory(err);
    worker->split_id = message_take_number(in);
    worker->round = message_take_number(in);
    worker->number = message_take_number(in);
    worker->kind = (enum task_kind)message_take_number(in);
    in->failed |= worker->kind == TASK_NONE || worker->kind > TASK_SCAN;
    worker->location = message_take_text(in);
    worker->operation = (enum operation)message_take_number(in);
    TRY(message_take_properties(in, options, err));
    image->exists = message_take_number(in);
    TRY(message_take_properties(in, &image->properties, err));
    TRY(message_take_timeline(in, arena, &image->timeline, err));
    TRY(message_take_schema(in, arena, &image->schema, err));
    image->schema_json = message_take_optional_text(in);
    return message_status(in, err);
}

lochan_status worker_check_parcels(struct worker *worker, lochan_error *err) {
    size_t count = message_take_count(&worker->in);
    if (count != worker->parcel_count)
        return error_set(err, LOCHAN_USAGE, "the task takes %zu parcels, not %zu", count,
                         worker->parcel_count);
    for (size_t i = 0; i < count; i++) {
        struct cursor parcel = worker_parcel(worker, i);
        if (message_checksum(cursor_take(&parcel, parcel.left)) != message_take_number(&worker->in))
            return error_set(err, LOCHAN_USAGE,
                             "the task's parcel %zu is damaged or out of place, or was made again "
                             "from other rows",
                             i);
    }
    size_t output_count = message_take_number(&worker->in);
    worker->outputs = output_count ? mem_calloc(output_count, sizeof *worker->outputs) : NULL;
    if (output_count && !worker->outputs) return error_no_memory(err);
    worker->output_count = output_count;
    return message_status(&worker->in, err);
}

/* A worker that sees an empty folder in the table's place would take every key for new. */
lochan_status worker_complete_timeline(const struct worker *worker, lochan_error *err) {
    struct table *table = worker->table;
    if (!table->exists) return LOCHAN_OK;
    bool is_there;
    TRY(storage_has_folder(table->storage, table->layout.timeline_folder, &is_there, err));
    if (!is_there)
        return error_set(err, LOCHAN_REFUSED,
                         "this worker finds no table at %s; all must reach it under that name",
                         storage_location(table->storage));
    TRY(timeline_note_groups(table->storage, &table->timeline, err));
    return timeline_note_listed_files(table->storage, &table->timeline, 1, err);
}

static void keep_warning(void *warnings, const char *message) {
    message_put_text(warnings, message);
}

static lochan_status run_kind(struct worker *worker, lochan_error *err) {
    static task_function *const functions[] = {
        [TASK_SURVEY] = survey_run,      [TASK_ROUTE] = route_run,
        [TASK_LOCATE] = locate_run,      [TASK_DEAL] = deal_run,
        [TASK_WRITE] = write_groups_run, [TASK_COLLECT] = collect_run,
        [TASK_INDEX] = index_logs_run,   [TASK_COMPACT] = compaction_run,
    };
    struct context *context = worker->table->context;
    context->on_warning = keep_warning;
    context->warning_user = &worker->warnings;
    lochan_status status = functions[worker->kind](worker, err);
    context->on_warning = NULL;
    if (worker->kind == TASK_LOCATE || worker->kind == TASK_WRITE || worker->kind == TASK_COLLECT)
        status = write_blame_snapshot(worker->table, status, err);
    TRY(status);
    TRY(message_status(&worker->in, err));
    for (size_t i = 0; i < worker->output_count; i++) TRY(buffer_status(&worker->outputs[i], err));
    TRY(buffer_status(&worker->warnings, err));
    return buffer_status(&worker->body, err);
}

lochan_status worker_run(struct worker *worker, lochan_error *err) {
    if (worker->kind == TASK_SCAN)
        return error_set(err, LOCHAN_USAGE, "a scan's task is for lochan_task_scan");
    TRY(worker_check_parcels(worker, err));
    lochan_error problem;
    lochan_status status = run_kind(worker, &problem);
    if (status != LOCHAN_OK && status != LOCHAN_CONFLICT)
        return error_set(err, status, "%s", problem.message);

    struct buffer *result = &worker->result;
    message_start(result, MESSAGE_RESULT);
    message_put_number(result, worker->split_id);
    message_put_number(result, worker->round);
    message_put_number(result, worker->number);
    message_put_bytes(result, buffer_bytes(&worker->warnings));
    message_put_text(result, status == LOCHAN_CONFLICT ? problem.message : NULL);
    for (size_t i = 0; i < worker->output_count; i++) {
        if (status == LOCHAN_CONFLICT) buffer_release(&worker->outputs[i]);
        message_put_number(result, worker->outputs[i].size);
        message_put_number(result, message_checksum(buffer_bytes(&worker->outputs[i])));
    }
    if (status == LOCHAN_OK) buffer_append_bytes(result, buffer_bytes(&worker->body));
    return message_finish(result, err);
}

void worker_release(struct worker *worker) {
    for (size_t i = 0; i < worker->output_count; i++) buffer_release(&worker->outputs[i]);
    mem_free(worker->outputs);
    buffer_release(&worker->body);
    buffer_release(&worker->warnings);
    buffer_release(&worker->result);
}
