/* A listing shows only what is left: where a group's slice of some time was cleaned, the group is
 * just not there. So each listing is held against the cleans that came after its time. A clean
 * publishes its plan before it deletes, and the cleans are listed last, so none is missed. */
#include "scan/state.h"

#include <stdlib.h>

#include "scan/cleans.h"
#include "scan/past.h"
#include "scan/prune.h"
#include "scan/prune_stats.h"

static lochan_status prune_in_scope(const struct table *table, const struct state_scope *scope,
                                    struct name_list *partitions, lochan_error *err) {
    if (!scope->condition) return LOCHAN_OK;
    return prune_partitions(table, scope->schema, scope->condition, partitions, err);
}

static bool has_group(const struct state_scope *scope, struct file_group_id group) {
    return !scope->touched || touched_groups_has(scope->touched, group);
}

static lochan_status choose_partitions(const struct table *table, const struct state_scope *scope,
                                       struct arena *arena, struct table_state *state,
                                       struct name_list *partitions, lochan_error *err) {
    struct name_list lost = {0};
    TRY(scope->touched ? name_list_of_set(&scope->touched->partitions, arena, partitions, err)
                       : view_find_partitions(table, arena, partitions, &lost, err));
    if (lost.count) TRY(prune_in_scope(table, scope, &lost, err));
    TRY(view_refuse_lost(table, lost, err));
    if (!scope->condition) return LOCHAN_OK;
    scope->counts->partitions_by_name += partitions->count;
    TRY(prune_in_scope(table, scope, partitions, err));
    scope->counts->partitions_by_name -= partitions->count;
    /* A partition's statistics tell only of its latest files. */
    if (view_time_bound(state->time)) return LOCHAN_OK;
    TRY(prune_by_partition_stats(table, scope->schema, scope->condition, partitions, arena,
                                 &state->ruled_out, err));
    scope->counts->partitions_by_stats += state->ruled_out.count;
    return LOCHAN_OK;
}

/* Partitions that are ruled out are not even listed. */
static lochan_status list_slices(const struct table *table, const struct state_scope *scope,
                                 struct arena *arena, struct table_state *state,
                                 lochan_error *err) {
    struct name_list partitions;
    TRY(choose_partitions(table, scope, arena, state, &partitions, err));
    struct buffer kept = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < partitions.count; i++) {
        struct slice_list list;
        TRY_OR_DONE(view_slices_at(table, partitions.names[i], state->time, arena, &list, err));
        for (struct file_slice *slice = list.files; slice < list.files + list.count; slice++) {
            if (scope->without_logs) slice->log_count = 0;
            if ((slice->name || slice->log_count) &&
                has_group(scope, (struct file_group_id){slice->partition, slice->file_id}))
                buffer_append(&kept, slice, sizeof *slice);
        }
    }
    state->slices.count = BUFFER_COUNT(&kept, struct file_slice);
    state->slices.files =
        arena_copy(arena, kept.data, state->slices.count, sizeof(struct file_slice));
    if (kept.failed || !state->slices.files) status = error_no_memory(err);
done:
    buffer_release(&kept);
    return status;
}

/* ---- Against the cleans ---- */

struct audit {
    const struct table *table;
    const struct state_scope *scope;
    const struct table_state *state;
    struct arena scratch;
    /* The state's replacecommits are read from the last one back, as far as needed. */
    struct instant_list unread;
    struct name_set replaced;
    bool has_loss; /* the state needs a cleaned file */
};

static int compare_to_slice(const void *left, const void *right) {
    const struct file_group_id *group = left;
    const struct file_slice *slice = right;
    int order = strcmp(group->partition, slice->partition);
    return order ? order : strcmp(group->file_id, slice->file_id);
}

static bool is_replacecommit(const struct instant *instant) {
    return !instant_is_pending(instant) && instant_is(instant, "replacecommit");
}

static lochan_status was_replaced(struct audit *audit, struct file_group_id group, bool *out,
                                  lochan_error *err) {
    const struct table *table = audit->table;
    if (!audit->unread.instants)
        TRY(past_list(table->storage, &table->timeline, past_until(audit->state->time),
                      is_replacecommit, &audit->scratch, &audit->unread, err));
    while (!group_set_has(&audit->replaced, group) && audit->unread.count) {
        struct arena scratch = {0};
        struct commit_metadata commit;
        lochan_status status = timeline_read_commit(table->storage, &table->timeline,
                                                    &audit->unread.instants[--audit->unread.count],
                                                    &scratch, &commit, err);
        for (size_t i = 0; status == LOCHAN_OK && i < commit.replaced_count; i++)
            status = group_set_add(&audit->replaced, commit.replaced[i], err);
        arena_release(&scratch);
        TRY(status);
    }
    *out = group_set_has(&audit->replaced, group);
    return LOCHAN_OK;
}

static bool is_after(const char *time, const char *bound) {
    return bound && strcmp(time, bound) > 0;
}

/* A file is needed if the state holds its write, and nothing that took its place. */
static lochan_status is_needed(struct audit *audit, const struct cleaned_file *file, bool *out,
                               lochan_error *err) {
    const struct table *table = audit->table;
    const struct table_state *state = audit->state;
    *out = false;
    if (is_after(file->instant, state->time.requested) ||
        is_after(file->instant, state->time.completed) ||
        !timeline_is_committed(&table->timeline, file->instant))
        return LOCHAN_OK;
    const struct file_slice *slice = bsearch(&file->group, state->slices.files, state->slices.count,
                                             sizeof *slice, compare_to_slice);
    const char *base = slice && slice->name ? slice->instant : NULL;
    /* Of two base files of one instant, one is the leftover of a task that ran twice. */
    if (base && !file->is_log && strcmp(base, file->instant) >= 0 &&
        strcmp(slice->name, file->name) != 0)
        return LOCHAN_OK;

    const char *completion;
    TRY(history_completion(table->storage, &table->timeline, file->instant, &completion, err));
    if (!completion) completion = file->instant;
    if (is_after(completion, state->time.completed) ||
        (base && file->is_log && is_after(base, completion)))
        return LOCHAN_OK;
    bool replaced = false;
    if (!slice) TRY(was_replaced(audit, file->group, &replaced, err));
    *out = !replaced;
    return LOCHAN_OK;
}

static int compare_to_name(const void *text, const void *name) {
    return strcmp(text, *(const char *const *)name);
}

static lochan_status audit_file(void *argument, const struct cleaned_file *file,
                                lochan_error *err) {
    struct audit *audit = argument;
    if ((file->is_log && audit->scope->without_logs) || !has_group(audit->scope, file->group))
        return LOCHAN_OK;
    const char *partition = file->group.partition;
    struct name_list partitions = {&partition, 1}, ruled_out = audit->state->ruled_out;
    if (ruled_out.count &&
        bsearch(partition, ruled_out.names, ruled_out.count, sizeof(char *), compare_to_name))
        return LOCHAN_OK;
    TRY(prune_in_scope(audit->table, audit->scope, &partitions, err));
    if (partitions.count) TRY(is_needed(audit, file, &audit->has_loss, err));
    return audit->has_loss ? cleans_took(file->name, err) : LOCHAN_OK;
}

/* Refuses a time that is earlier than cleaning allows; otherwise the failure stands. */
static lochan_status explain(const struct table *table, struct view_time time,
                             const struct clean_list *cleans, lochan_status failure,
                             lochan_error *err) {
    const char *at = view_time_bound(time);
    char earliest[INSTANT_TEXT_BYTES] = "";
    if (!at || cleans_earliest_readable(cleans, table, time, earliest, NULL) != LOCHAN_OK ||
        !is_after(earliest, at))
        return failure;
    return error_set(err, LOCHAN_REFUSED,
                     "the table as it was at %s can no longer be read, because some of its files "
                     "have been cleaned. The earliest readable time is %s",
                     at, earliest);
}

/* Version 6 archives its cleans where they are not read. */
static lochan_status check_cleans_known(const struct table *table, struct view_time time,
                                        lochan_error *err) {
    const char *at = view_time_bound(time);
    const char *start = table->timeline.start;
    bool has_archive = false;
    if (at && start && strcmp(at, start) < 0) TRY(past_has_old_archive(table, &has_archive, err));
    if (!has_archive) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "the table as it was at %s cannot be read: that is in an archive of table "
                     "version 6. The earliest readable time is %s",
                     at, start);
}

/* A restore or a rollback takes the last commit off the timeline before it deletes any file. */
static bool is_undone(const struct table *table, const struct timeline *now) {
    const struct instant *last = timeline_last_commit(&table->timeline);
    return last && !timeline_is_committed(now, last->time);
}

static lochan_status audit_state(const struct table *table, const struct state_scope *scope,
                                 const struct table_state *state, const struct clean_list *cleans,
                                 lochan_error *err) {
    struct audit audit = {.table = table, .scope = scope, .state = state};
    lochan_status status = cleans_visit(cleans, audit_file, &audit, err);
    name_set_release(&audit.replaced);
    arena_release(&audit.scratch);
    return audit.has_loss ? explain(table, state->time, cleans, status, err) : status;
}

lochan_status state_list(const struct table *table, const struct state_scope *scope,
                         struct arena *arena, struct table_state *state, lochan_error *err) {
    TRY(check_cleans_known(table, state->time, err));
    /* A listing can itself notice a missing file. Its message stays unless the reason is found. */
    lochan_status listed = list_slices(table, scope, arena, state, err);
    if (listed != LOCHAN_CORRUPT && listed != LOCHAN_NOT_FOUND) TRY(listed);
    struct clean_list cleans;
    lochan_status status =
        cleans_list(table, state->time, &cleans, listed == LOCHAN_OK ? err : NULL);
    if (status != LOCHAN_OK)
        status = listed == LOCHAN_OK ? status : listed;
    else if (is_undone(table, &cleans.timeline))
        status =
            error_set(err, LOCHAN_IO, "the latest commit was undone during the scan. Scan again");
    else if (listed != LOCHAN_OK)
        status = explain(table, state->time, &cleans, listed, err);
    else
        status = audit_state(table, scope, state, &cleans, err);
    cleans_release(&cleans);
    return status;
}

/* ---- For a writer ---- */

/* A file of the snapshot can be cleaned only after a later commit has taken its place. */
static bool may_be_cleaned(const struct table *table, const struct timeline *now) {
    bool has_commit = false, has_clean = false;
    for (const struct instant *each = now->instants; each < now->instants + now->count; each++) {
        const struct instant *seen = timeline_find(&table->timeline, each);
        if (seen && !instant_is_pending(seen)) continue;
        has_commit |= instant_is_commit(each);
        has_clean |= instant_is(each, "clean");
    }
    return has_commit && has_clean;
}

lochan_status state_check_snapshot_by(const struct table *table, const struct timeline *now,
                                      lochan_error *err) {
    if (!timeline_last_commit(&table->timeline)) return LOCHAN_OK;
    if (!is_undone(table, now) && !may_be_cleaned(table, now)) return LOCHAN_OK;
    struct arena scratch = {0};
    lochan_status status =
        state_list(table, &(struct state_scope){0}, &scratch, &(struct table_state){0}, err);
    arena_release(&scratch);
    if (status == LOCHAN_OK || status == LOCHAN_NO_MEMORY) return status;
    return error_set(err, LOCHAN_CONFLICT,
                     "files that this write had to read were cleaned or undone meanwhile");
}

lochan_status state_check_snapshot(const struct table *table, lochan_error *err) {
    if (!timeline_last_commit(&table->timeline)) return LOCHAN_OK;
    struct timeline now;
    lochan_status status = timeline_list(table->storage, table->layout.timeline_folder, &now, err);
    if (status == LOCHAN_OK) status = state_check_snapshot_by(table, &now, err);
    timeline_release(&now);
    return status;
}
