/* The two rounds that write the logs of a record index and of secondary indexes, once the write's
 * data files are in place (metadata/drafting.h).
 *
 * A task sees only part of the commit, and holds no lock. So what it would refuse may yet be right,
 * such as a key that enters its file group and leaves another task's, and what it misses may have
 * been dropped. It then declines, and the commit judges by itself. */
#include "metadata/drafting.h"
#include "split/write_state.h"

static bool is_for_the_commit(lochan_status status) {
    return status == LOCHAN_REFUSED || status == LOCHAN_UNSUPPORTED || status == LOCHAN_NOT_FOUND ||
           status == LOCHAN_CONFLICT;
}

/* ---- The coordinator ---- */

static lochan_status add_collector(struct split_write *write, const struct write_stat *files,
                                   size_t count, lochan_error *err) {
    struct index_logs *logs = &write->attempt.index_logs;
    struct split_task *task = split_add_task(&write->split);
    if (!task) return error_no_memory(err);
    message_put_number(&task->body, count);
    for (size_t i = 0; i < count; i++) message_put_stat(&task->body, &files[i]);
    for (size_t i = 0; i < logs->task_count; i++) split_add_output(&write->split, task);
    return LOCHAN_OK;
}

/* A write gives a file group one file, so no cut parts a group. */
static size_t files_end(const struct table *table, const struct commit_metadata *commit,
                        size_t first) {
    size_t end = first;
    for (uint64_t bytes = 0; end < commit->stat_count && bytes < table->settings.task_bytes; end++)
        bytes += commit->stats[end].size_bytes;
    return end;
}

lochan_status collect_start(struct split_write *write, lochan_error *err) {
    struct split *split = &write->split;
    struct attempt *attempt = &write->attempt;
    struct index_logs *logs = &attempt->index_logs;
    struct commit_metadata commit = {
        .stats = BUFFER_ITEMS(&attempt->files.stats, struct write_stat),
        .stat_count = BUFFER_COUNT(&attempt->files.stats, struct write_stat)};
    size_t group_count;
    lochan_status status = drafting_begin(split->table, &commit, &logs->files.arena, &logs->entries,
                                          &group_count, err);
    if (!is_for_the_commit(status)) TRY(status);
    split_start_round(split, TASK_COLLECT);
    logs->is_declined = status != LOCHAN_OK || !group_count;
    if (logs->is_declined) return LOCHAN_OK;
    logs->task_count = MIN(group_count, BUFFER_COUNT(&attempt->writers, struct writer));
    logs->first_parcel = split_parcel_count(split);
    message_put_text(&split->brief, transaction_instant(attempt->transaction));
    message_put_text(&split->brief, attempt->schema_json);
    for (size_t first = 0, end; first < commit.stat_count; first = end) {
        end = files_end(split->table, &commit, first);
        TRY(add_collector(write, commit.stats + first, end - first, err));
    }
    return LOCHAN_OK;
}

lochan_status collect_accept(struct split_write *write, struct cursor *body, lochan_error *err) {
    struct index_logs *logs = &write->attempt.index_logs;
    logs->is_declined |= message_take_number(body) != 0;
    logs->entries.needs_latest_snapshot |= message_take_number(body) != 0;
    return message_status(body, err);
}

lochan_status index_logs_start(struct split_write *write, lochan_error *err) {
    struct split *split = &write->split;
    const struct index_logs *logs = &write->attempt.index_logs;
    split_start_round(split, TASK_INDEX);
    message_put_text(&split->brief, transaction_instant(write->attempt.transaction));
    for (size_t i = 0; i < logs->task_count && !logs->is_declined; i++) {
        struct split_task *task = NULL;
        for (size_t number = logs->first_parcel + i; number < split_parcel_count(split);
             number += logs->task_count) {
            if (!BUFFER_ITEMS(&split->parcels, struct parcel)[number].size_bytes) continue;
            if (!task && !(task = split_add_task(split))) return error_no_memory(err);
            buffer_append(&task->inputs, &number, sizeof number);
        }
    }
    return LOCHAN_OK;
}

lochan_status index_logs_accept(struct split_write *write, struct cursor *body, lochan_error *err) {
    struct index_logs *logs = &write->attempt.index_logs;
    if (!message_take_number(body)) return drafted_accept(&logs->files, body, err);
    logs->is_declined = true;
    return LOCHAN_OK;
}

const struct drafted_entries *index_logs_drafted(struct index_logs *logs) {
    logs->entries.files = BUFFER_ITEMS(&logs->files.stats, struct write_stat);
    logs->entries.folders = BUFFER_ITEMS(&logs->files.folders, const char *);
    logs->entries.count = BUFFER_COUNT(&logs->files.stats, struct write_stat);
    return logs->is_declined ? NULL : &logs->entries;
}

/* ---- The tasks ---- */

lochan_status collect_run(struct worker *worker, lochan_error *err) {
    struct cursor *in = &worker->in;
    const char *instant = message_take_text(in);
    struct commit_metadata commit = {.operation = "UPSERT", .schema = message_take_text(in)};
    commit.stat_count = message_take_count(in);
    struct write_stat *files = arena_alloc(worker->arena, commit.stat_count, sizeof *files);
    if (!files) return error_no_memory(err);
    for (size_t i = 0; i < commit.stat_count; i++) files[i] = message_take_stat(in);
    commit.stats = files;
    in->failed |= !worker->output_count;
    TRY(message_status(in, err));
    TRY(worker_complete_timeline(worker, err));

    bool needs_latest_snapshot = false;
    struct sink_parcels parcels = {worker->outputs, worker->output_count};
    lochan_status status =
        drafting_collect(worker->table, instant, &commit, parcels, &needs_latest_snapshot, err);
    bool declines = is_for_the_commit(status);
    for (size_t i = 0; declines && i < parcels.count; i++) buffer_release(&parcels.items[i]);
    message_put_number(&worker->body, declines);
    message_put_number(&worker->body, needs_latest_snapshot);
    return declines ? LOCHAN_OK : status;
}

lochan_status index_logs_run(struct worker *worker, lochan_error *err) {
    const char *instant = message_take_text(&worker->in), *folder;
    TRY(message_status(&worker->in, err));
    TRY(drafts_name_folder(instant, worker->arena, &folder, err));
    struct bytes *parcels = arena_alloc(worker->arena, worker->parcel_count, sizeof *parcels);
    if (!parcels) return error_no_memory(err);
    for (size_t i = 0; i < worker->parcel_count; i++)
        parcels[i] = (struct bytes){worker->parcels[i].data, worker->parcels[i].size};
    struct buffer stats = {0};
    lochan_status status = drafting_write(worker->table, instant, folder, parcels,
                                          worker->parcel_count, worker->arena, &stats, err);
    bool declines = is_for_the_commit(status);
    message_put_number(&worker->body, declines);
    status = drafted_report(worker, status, folder, &stats, err);
    buffer_release(&stats);
    return declines ? LOCHAN_OK : status;
}
