/* The steps of a write, spread over rounds:
 *
 *   survey   for each part: stages its rows, to check them and to size up their partitions
 *   route    for each part: sends each row to the shard of its key
 *   locate   for each shard: plans its rows, and packs those that win into sections
 *   deal     for each shard: passes each section to the writer that the coordinator has chosen
 *   write    for each writer: runs the write's own tasks on its file groups, as drafts
 *   collect  for some of those files: sends their index entries to the tasks of the next round
 *   index    for some file groups of a record or secondary index: writes their logs, as drafts
 *
 * A key is in one shard and all shards are planned on one snapshot, so together their plans are the
 * plan of one process. The coordinator merges what they say of files and partitions, which is all
 * that its commit needs. After a conflict the rounds from `locate` on are repeated. */
#include "split/write.h"

#include "index/key_rule.h"
#include "service/compact.h"
#include "service/trigger.h"
#include "split/write_state.h"
#include "write/steps.h"

void split_write_start_round(struct split_write *write, enum task_kind kind) {
    split_start_round(&write->split, kind);
    buffer_append_bytes(&write->split.brief, buffer_bytes(&write->sources));
    columns_put_promotions(&write->split.brief, &write->shape);
}

static lochan_status advance(struct split *split, lochan_error *err) {
    struct split_write *write = (struct split_write *)split;
    if (split->kind >= TASK_LOCATE) return attempt_advance(write, err);
    if (split->conflict.status != LOCHAN_OK)
        return error_set(err, LOCHAN_CONFLICT, "%s", split->conflict.message);
    if (split->kind == TASK_ROUTE) return attempt_start(write, err);
    if (split->kind == TASK_SURVEY) {
        TRY(shape_settle(split->table, &write->arena, &write->shape, err));
        return route_start(write, err);
    }
    split->is_finished = write->result->repeated;
    return split->is_finished ? LOCHAN_OK : survey_start(write, err);
}

static lochan_status accept_result(struct split *split, size_t task, struct cursor *body,
                                   lochan_error *err) {
    struct split_write *write = (struct split_write *)split;
    switch (split->kind) {
    case TASK_SURVEY: return survey_accept(write, task, body, err);
    case TASK_LOCATE: return locate_accept(write, task, body, err);
    case TASK_WRITE: return drafted_accept(&write->attempt.files, body, err);
    case TASK_COLLECT: return collect_accept(write, body, err);
    case TASK_INDEX: return index_logs_accept(write, body, err);
    default: return LOCHAN_OK;
    }
}

static void release(struct split *split) {
    struct split_write *write = (struct split_write *)split;
    attempt_end(write);
    for (size_t i = 0; i < write->part_count; i++) buffer_release(&write->parts[i].partitions);
    for (size_t i = 0; i < write->shard_count; i++) buffer_release(&write->shards[i]);
    buffer_release(&write->sources);
    buffer_release(&write->partitions);
    name_set_release(&write->paths);
    arena_release(&write->arena);
}

/* The first two are brought up to date by whoever looks keys up, and a ring has one maker. */
lochan_status split_write_check(const struct table *table, lochan_error *err) {
    enum index_kind kind = table->settings.index;
    if (kind != INDEX_STATE && kind != INDEX_HBASE && kind != INDEX_CONSISTENT_BUCKET)
        return LOCHAN_OK;
    return error_set(err, LOCHAN_UNSUPPORTED,
                     "a split write cannot use the %s index; write from one process, or move the "
                     "table to another index with `lochan reindex`",
                     index_kind_name(kind));
}

/* The sources' schemas must outlast them, since added columns point into them. */
static lochan_status copy_sources(struct row_source *const *like, size_t count, struct arena *arena,
                                  struct row_source **out, lochan_error *err) {
    for (size_t i = 0; i < count; i++) {
        struct field *schema = arena_alloc(arena, 1, sizeof *schema);
        struct row_source copy = {.schema = schema, .name = arena_strdup(arena, like[i]->name)};
        out[i] = arena_copy(arena, &copy, 1, sizeof copy);
        if (!schema || !copy.name || !out[i]) return error_no_memory(err);
        TRY(field_copy(like[i]->schema, arena, schema, err));
    }
    return LOCHAN_OK;
}

static lochan_status decide_shape(struct split_write *write, struct row_source *const *like,
                                  size_t count, lochan_error *err) {
    struct table *table = write->split.table;
    struct row_source **sources =
        (struct row_source **)arena_alloc(&write->arena, count, sizeof(struct row_source *));
    if (!sources) return error_no_memory(err);
    struct index index;
    lochan_status status;
    TRY_OR_DONE(index_open(table, table->settings.index, &index, err));
    TRY_OR_DONE(copy_sources(like, count, &write->arena, sources, err));
    TRY_OR_DONE(write_prepare(table, &index, table->operation, sources, count, err));
    TRY_OR_DONE(key_rule_settle(table, err));
    TRY_OR_DONE(shape_decide(table, table->operation, index.is_global, sources, count,
                             &write->arena, &write->shape, err));
    columns_put_sources(&write->sources, sources, count);
    status = buffer_status(&write->sources, err);
done:
    index_close(&index);
    return status;
}

lochan_status split_write_begin(struct table *table, const struct properties *options,
                                struct row_source *const *like, size_t like_count,
                                size_t part_count, struct write_result *result, struct split **out,
                                lochan_error *err) {
    static const struct split_ops ops = {advance, accept_result, release};
    TRY(split_open(table, options, &ops, sizeof(struct split_write), out, err));
    struct split_write *write = (struct split_write *)*out;
    write->result = result;
    /* A dry run is asked for its counts. */
    write->may_append = table->settings.indexing.appends_blindly && !table->settings.dry_run;
    write->parts = arena_alloc(&write->arena, part_count, sizeof *write->parts);
    if (!write->parts) return error_no_memory(err);
    write->part_count = part_count;
    TRY(write_find_earlier(table, result, err));
    return result->repeated ? LOCHAN_OK : decide_shape(write, like, like_count, err);
}

bool split_write_upkeep(struct table *table, struct upkeep_result *result) {
    struct settings *settings = &table->settings;
    bool is_due =
        table->layout.table_type == TABLE_MERGE_ON_READ && compaction_follows_writes(table);
    if (is_due) settings->compaction.schedules_inline = false;
    settings->compaction.inline_is_chosen = true;
    settings->compaction.runs_inline = settings->clustering.runs_inline = false;
    upkeep_after_write(table, false, result);
    if (is_due && !compaction_backlog(table).pending_plans &&
        compaction_is_due(table, &is_due, NULL) != LOCHAN_OK)
        return false;
    return is_due;
}
