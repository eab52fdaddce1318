/* The public functions that report on a table: describe, timeline and files. */
#include "api/describe.h"

#include "api/report.h"
#include "metadata/definitions.h"
#include "service/archive.h"
#include "service/service.h"
#include "table/file_view.h"
#include "table/history.h"

/* The slices of the snapshot, with the row count of each one's base file. */
struct snapshot {
    const struct table *table;
    struct slice_list list;
    uint64_t *rows;
};

static lochan_status count_file_rows(void *argument, size_t index, lochan_error *err) {
    struct snapshot *snapshot = argument;
    const struct table *table = snapshot->table;
    struct storage_reader *file = NULL;
    struct parquet_reader *reader = NULL;
    if (!snapshot->list.files[index].path) return LOCHAN_OK;
    TRY(context_progress(table->context, "reading footers", index, snapshot->list.count, err));
    TRY(storage_open_reader(table->storage, snapshot->list.files[index].path, &file, err));
    TRY(parquet_open(file, &reader, err));
    snapshot->rows[index] = parquet_footer(reader)->row_count;
    parquet_close(reader);
    return LOCHAN_OK;
}

static lochan_status read_snapshot(struct call *call, struct snapshot *out, lochan_error *err) {
    *out = (struct snapshot){.table = call->table};
    TRY(view_all_slices(call->table, &call->arena, &out->list, err));
    out->rows = arena_alloc(&call->arena, out->list.count, sizeof *out->rows);
    if (!out->rows) return error_no_memory(err);
    return pool_run(call->context.pool, out->list.count, count_file_rows, out, err);
}

static json_t *report_names(struct name_list list) {
    json_t *names = json_array();
    for (size_t i = 0; i < list.count; i++) report_append(&names, report_text(list.names[i]));
    return names;
}

/* As --order-by takes them. */
static json_t *report_ordering(struct name_list fields) {
    if (!fields.count) return json_null();
    struct buffer text = {0};
    for (size_t i = 0; i < fields.count; i++)
        buffer_printf(&text, "%s%s", i ? "," : "", fields.names[i]);
    return report_buffer(&text);
}

static bool has_logs(const struct table *table) {
    return table->layout.table_type == TABLE_MERGE_ON_READ;
}

/* Adds to `report` the number and size of these slices' logs. */
static json_t *with_log_totals(json_t *report, const struct file_slice *slices, size_t count) {
    uint64_t logs = 0, bytes = 0;
    for (size_t i = 0; i < count; i++) {
        logs += slices[i].log_count;
        for (size_t j = 0; j < slices[i].log_count; j++) bytes += slices[i].logs[j].size_bytes;
    }
    return report_join(
        report, json_pack("{so so}", "logs", report_count(logs), "log_bytes", report_count(bytes)));
}

json_t *describe_layout(const struct table *table) {
    const struct layout *layout = &table->layout;
    uint32_t buckets = table->settings.indexing.bucket_count;
    bool by_event = layout->merge_mode == MERGE_EVENT_TIME;
    // clang-format off
    return json_pack("{so so ss si so so so ss so so* so so}",
                     "location", report_text(storage_location(table->storage)),
                     "name", report_text(layout->name),
                     "type", has_logs(table) ? "mor" : "cow",
                     "table_version", layout->version,
                     "key", report_names(layout->key_fields),
                     "partition", report_names(layout->partition_fields),
                     "order_by", report_ordering(layout->ordering_fields),
                     "merge_mode", by_event ? "event-time" : "commit-time",
                     "index", report_text(index_kind_name(table->settings.index)),
                     "buckets", buckets ? report_count(buckets) : NULL,
                     "timeline_zone", report_text(layout->timeline_zone),
                     "schema", report_schema(table->schema));
    // clang-format on
}

static json_t *report_instant(const struct instant *instant) {
    static const char *const states[] = {[INSTANT_REQUESTED] = "requested",
                                         [INSTANT_INFLIGHT] = "inflight",
                                         [INSTANT_COMPLETED] = "completed"};
    // clang-format off
    return json_pack("{so so so ss}",
                     "instant", report_text(instant->time),
                     "completion", report_text(instant->completion),
                     "action", report_text(instant->action),
                     "state", states[instant->state]);
    // clang-format on
}

static json_t *report_activity(const struct timeline *timeline) {
    json_t *pending = json_array();
    uint64_t commits = 0;
    const struct instant *last = timeline_last_completed(timeline);
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *instant = &timeline->instants[i];
        if (instant_is_pending(instant)) report_append(&pending, report_instant(instant));
        commits += instant_is_commit(instant);
    }
    return json_pack("{so so so}", "commits", report_count(commits), "last_commit",
                     report_text(last ? last->time : NULL), "pending", pending);
}

static lochan_status report_archival(const struct table *table, json_t **out, lochan_error *err) {
    uint64_t archived;
    struct archive_outcome next;
    TRY(history_count(table->storage, &table->timeline, &archived, err));
    TRY(archive_run(table, true, &next, err));
    const char *blocker = *next.blocker ? next.blocker : NULL;
    if (!blocker && next.instants && !archive_is_automatic(table))
        blocker = "hoodie.archive.automatic, which is not set to true for this table";
    *out = json_pack("{so so}", "archived", report_count_if(table->layout.version != 6, archived),
                     "archival_blocked_by", report_text(blocker));
    return LOCHAN_OK;
}

static lochan_status describe(struct call *call, json_t **out, lochan_error *err) {
    struct snapshot snapshot;
    TRY(read_snapshot(call, &snapshot, err));
    const struct file_slice *files = snapshot.list.files;
    uint64_t partitions = 0, bytes = 0, rows = 0;
    bool knows_rows = true; /* only a merge would tell what logs add and delete */
    for (size_t i = 0; i < snapshot.list.count; i++) {
        partitions += i == 0 || strcmp(files[i].partition, files[i - 1].partition) != 0;
        bytes += files[i].size_bytes;
        rows += snapshot.rows[i];
        knows_rows &= !files[i].log_count;
    }
    // clang-format off
    json_t *size = json_pack("{so so so so}",
                             "partitions", report_count(partitions),
                             "files", report_count(snapshot.list.count),
                             "bytes", report_count(bytes),
                             "rows", report_count_if(knows_rows, rows));
    // clang-format on
    if (has_logs(call->table)) {
        struct compaction_backlog backlog = compaction_backlog(call->table);
        size = report_join(with_log_totals(size, files, snapshot.list.count),
                           json_pack("{so so}", "pending_compactions",
                                     report_count(backlog.pending_plans), "uncompacted_commits",
                                     report_count(backlog.delta_commits)));
    }
    *out = report_join(report_join(describe_layout(call->table), size),
                       report_activity(&call->table->timeline));
    json_t *archival;
    TRY(report_archival(call->table, &archival, err));
    *out = report_join(*out, archival);
    struct name_list listed;
    TRY(metadata_list(&call->table->properties, false, &call->arena, &listed, err));
    *out = report_join(*out, json_pack("{so}", "metadata_table", report_names(listed)));
    return LOCHAN_OK;
}

static json_t *report_commit(const struct commit_metadata *commit, bool known) {
    struct write_stat total = {0};
    for (size_t i = 0; i < commit->stat_count; i++) {
        total.inserts += commit->stats[i].inserts;
        total.updates += commit->stats[i].updates;
        total.deletes += commit->stats[i].deletes;
        total.size_bytes += commit->stats[i].size_bytes;
    }
    // clang-format off
    return json_pack("{so so so so so so so so}",
                     "operation", report_text(commit->operation),
                     "inserted", report_count_if(known, total.inserts),
                     "updated", report_count_if(known, total.updates),
                     "deleted", report_count_if(known, total.deletes),
                     "files_written", report_count_if(known, commit->stat_count),
                     "files_replaced", report_count_if(known, commit->replaced_count),
                     "bytes_written", report_count_if(known, total.size_bytes),
                     "batch_id", report_text(commit->batch_id));
    // clang-format on
}

static lochan_status add_instant(const struct call *call, const struct instant *instant,
                                 bool is_archived, json_t **instants, lochan_error *err) {
    struct arena arena = {0};
    struct commit_metadata commit = {0};
    bool known = instant->state == INSTANT_COMPLETED && instant_is_write(instant);
    lochan_status status = known ? timeline_read_commit(call->storage, &call->table->timeline,
                                                        instant, &arena, &commit, err)
                                 : LOCHAN_OK;
    if (status == LOCHAN_OK) {
        json_t *entry = report_join(report_instant(instant), report_commit(&commit, known));
        if (call->settings->archived)
            entry = report_join(entry, json_pack("{sb}", "archived", is_archived));
        report_append(instants, entry);
    }
    arena_release(&arena);
    return status;
}

static lochan_status list_instants(struct call *call, json_t **out, lochan_error *err) {
    const struct timeline *timeline = &call->table->timeline;
    struct instant_list old = {0};
    if (call->settings->archived && call->table->layout.version == 6)
        return error_set(err, LOCHAN_UNSUPPORTED, "lochan cannot list a version 6 table's archive");
    if (call->settings->archived)
        TRY(history_list(call->storage, timeline, (struct time_range){0}, (struct time_range){0},
                         &call->arena, &old, err));
    json_t *instants = json_array();
    lochan_status status = LOCHAN_OK;
    for (size_t a = 0, b = 0; (a < old.count || b < timeline->count) && status == LOCHAN_OK;) {
        bool is_archived =
            b == timeline->count ||
            (a < old.count && instant_compare(&old.instants[a], &timeline->instants[b]) < 0);
        status = add_instant(call, is_archived ? &old.instants[a++] : &timeline->instants[b++],
                             is_archived, &instants, err);
    }
    *out = json_pack("{so}", "instants", instants);
    return status;
}

static json_t *report_slice(const struct file_slice *slice, uint64_t rows) {
    // clang-format off
    return json_pack("{so so so so so so}",
                     "partition", report_text(slice->partition),
                     "file_id", report_text(slice->file_id),
                     "instant", report_text(slice->instant),
                     "rows", report_count(rows),
                     "bytes", report_count(slice->size_bytes),
                     "path", report_text(slice->path));
    // clang-format on
}

static json_t *report_log(const struct file_slice *slice, const struct log_file *log) {
    // clang-format off
    return json_pack("{so so so so}",
                     "file_id", report_text(slice->file_id),
                     "instant", report_text(log->instant),
                     "bytes", report_count(log->size_bytes),
                     "path", report_text(log->path));
    // clang-format on
}

static lochan_status list_files(struct call *call, json_t **out, lochan_error *err) {
    struct snapshot snapshot;
    TRY(read_snapshot(call, &snapshot, err));
    bool with_logs = has_logs(call->table);
    json_t *files = json_array(), *logs = with_logs ? json_array() : NULL;
    for (size_t i = 0; i < snapshot.list.count; i++) {
        const struct file_slice *slice = &snapshot.list.files[i];
        json_t *file = report_slice(slice, snapshot.rows[i]);
        if (with_logs)
            file = report_join(
                with_log_totals(file, slice, 1),
                json_pack("{so}", "pending_compaction", report_text(slice->pending_compaction)));
        report_append(&files, file);
        for (size_t j = 0; j < slice->log_count; j++)
            report_append(&logs, report_log(slice, &slice->logs[j]));
    }
    *out = json_pack("{so}", "files", files);
    if (with_logs) *out = report_join(*out, json_pack("{so}", "logs", logs));
    return LOCHAN_OK;
}

static lochan_status report_on(lochan_table *table, const lochan_options *options,
                               lochan_status (*build)(struct call *, json_t **, lochan_error *),
                               lochan_report **report, lochan_error *err) {
    if (report) *report = NULL;
    REQUIRE(table);
    struct call call;
    json_t *object = NULL;
    lochan_status status = call_start(&call, table, options, OPERATION_READ, err);
    if (status == LOCHAN_OK) status = build(&call, &object, err);
    call_end(&call);
    if (status == LOCHAN_OK) return report_finish(object, report, err);
    json_decref(object);
    return status;
}

lochan_status lochan_describe(lochan_table *table, const lochan_options *options,
                              lochan_report **report, lochan_error *err) {
    return report_on(table, options, describe, report, err);
}

lochan_status lochan_timeline(lochan_table *table, const lochan_options *options,
                              lochan_report **report, lochan_error *err) {
    return report_on(table, options, list_instants, report, err);
}

lochan_status lochan_files(lochan_table *table, const lochan_options *options,
                           lochan_report **report, lochan_error *err) {
    return report_on(table, options, list_files, report, err);
}
