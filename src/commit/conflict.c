/* Hudi's rule is that two writes conflict if they share a file group. That lets both insert one new
 * key, and lets a write land in a partition that has just been overwritten, so lochan also checks
 * what the write read.
 *
 * A compaction changes no row, and a log that completes after its plan joins the slice that it
 * begins. So it is no rival to a log. But its base file would hide one that it did not merge. */
#include "commit/conflict.h"

#include <stdio.h>

#include "commit/appends.h"
#include "commit/rollback.h"
#include "table/history.h"
#include "table/index_change.h"
#include "table/instant_file.h"

/* The write that wants to commit. */
struct contender {
    const struct locked_table *locked;
    const char *time;
    const struct commit_metadata *metadata;
    const struct read_set *reads;
    struct name_set groups;      /* that it wrote, replaced or found keys in */
    struct name_set uncompacted; /* groups that no compaction may have been planned for since */
    struct name_set written;     /* partitions, as are the next two */
    struct name_set absent_from;
    struct name_set whole;
    struct appends *appends;
    lochan_error *err;
};

static lochan_status add_name(struct name_set *set, const char *name, lochan_error *err) {
    uint32_t number;
    return name_set_add(set, bytes_of(name), &number, err);
}

static bool has_name(const struct name_set *set, const char *name) {
    return name_set_find(set, bytes_of(name)) != NAME_ABSENT;
}

/* Two new groups of one bucket share only the first digits of their ids. */
struct bucket_name {
    char text[sizeof "00000000"];
};

static struct file_group_id bucket_of(const struct contender *us, struct file_group_id group,
                                      struct bucket_name *name) {
    if (us->locked->table->settings.index != INDEX_BUCKET) return group;
    (void)snprintf(name->text, sizeof name->text, "%.8s", group.file_id);
    return (struct file_group_id){group.partition, name->text};
}

static lochan_status index_footprint(struct contender *us) {
    const struct commit_metadata *metadata = us->metadata;
    const struct read_set *reads = us->reads;
    for (size_t i = 0; i < reads->group_count; i++)
        TRY(group_set_add(&us->groups, reads->groups[i], us->err));
    for (size_t i = 0; i < metadata->stat_count; i++) {
        struct file_group_id group = {metadata->stats[i].partition, metadata->stats[i].file_id};
        if (reads->append_schema && write_stat_is_log(&metadata->stats[i]) &&
            !group_set_has(&us->groups, group))
            appends_add(us->appends, &metadata->stats[i]);
        TRY(group_set_add(&us->groups, group, us->err));
        TRY(group_set_add(&us->groups, bucket_of(us, group, &(struct bucket_name){0}), us->err));
        TRY(add_name(&us->written, group.partition, us->err));
        if (!write_stat_is_log(&metadata->stats[i]))
            TRY(group_set_add(&us->uncompacted, group, us->err));
    }
    for (size_t i = 0; i < reads->uncompacted_count; i++)
        TRY(group_set_add(&us->uncompacted, reads->uncompacted[i], us->err));
    for (size_t i = 0; i < metadata->replaced_count; i++)
        TRY(group_set_add(&us->groups, metadata->replaced[i], us->err));
    for (size_t i = 0; i < reads->absent_from.count; i++)
        TRY(add_name(&us->absent_from, reads->absent_from.names[i], us->err));
    for (size_t i = 0; i < reads->whole_partitions.count; i++)
        TRY(add_name(&us->whole, reads->whole_partitions.names[i], us->err));
    return appends_sort(us->appends, us->err);
}

/* ---- Rivals: writes completed since the snapshot ---- */

bool conflict_is_same_schema(const char *a, const char *b) {
    if (strcmp(a, b) == 0) return true;
    json_t *left = json_loads(a, 0, NULL), *right = json_loads(b, 0, NULL);
    bool same = json_equal(left, right);
    json_decref(left);
    json_decref(right);
    return same;
}

/* What the rival did to the table as a whole that rules us out, or NULL. */
static const char *clash_in_table(const struct contender *us, const struct commit_metadata *rival) {
    const struct commit_metadata *ours = us->metadata;
    if (ours->batch_id && rival->batch_id && strcmp(ours->batch_id, rival->batch_id) == 0)
        return "has the same batch id";
    if (ours->checkpoint.position && checkpoint_is_of(&rival->checkpoint, ours->checkpoint.source))
        return "ingested from the same source";
    /* Whichever of the two changed it, the other's commit would change it back. */
    if (rival->has_internal_schema ||
        (rival->schema && ours->schema && !conflict_is_same_schema(rival->schema, ours->schema)))
        return "has another schema";
    if (strcmp(rival->operation, "INSERT_OVERWRITE_TABLE") == 0) return "overwrote the table";
    if (us->reads->whole_table && (rival->stat_count || rival->replaced_count))
        return "changed the table";
    return NULL;
}

/* The same for one group that it wrote or replaced. */
static const char *clash_in_group(const struct contender *us, struct file_group_id group,
                                  bool is_shared, bool adds_keys, bool overwrites) {
    if (!is_shared && group_set_has(&us->groups, group)) return "changed the same file group in";
    if (!is_shared && group_set_has(&us->groups, bucket_of(us, group, &(struct bucket_name){0})))
        return "wrote the same bucket of";
    if (overwrites && has_name(&us->written, group.partition)) return "overwrote";
    if (has_name(&us->whole, group.partition)) return "changed";
    if (adds_keys && (us->reads->absent_from_table || has_name(&us->absent_from, group.partition)))
        return "may have inserted the same keys into";
    return NULL;
}

static lochan_status lose_in(const struct contender *us, const struct instant *rival,
                             const char *deed, const char *partition) {
    if (!deed) return LOCHAN_OK;
    if (!*partition)
        return error_set(us->err, LOCHAN_CONFLICT, "the concurrent write %s %s the table",
                         rival->time, deed);
    return error_set(us->err, LOCHAN_CONFLICT, "the concurrent write %s %s partition '%s'",
                     rival->time, deed, partition);
}

/* A plan that was in the snapshot is older than the write, and was taken into account. */
static lochan_status check_compacted_group(const struct contender *us,
                                           const struct instant *compaction,
                                           struct file_group_id group) {
    if (!group_set_has(&us->uncompacted, group) ||
        timeline_find_write(&us->locked->table->timeline, compaction->time))
        return LOCHAN_OK;
    return lose_in(us, compaction, "compacts the same file group in", group.partition);
}

static lochan_status check_rival(const struct contender *us, const struct instant *instant,
                                 struct arena *scratch) {
    struct commit_metadata rival;
    TRY(timeline_read_commit(us->locked->table->storage, &us->locked->timeline, instant, scratch,
                             &rival, us->err));
    if (strcmp(rival.operation, "COMPACT") == 0) {
        for (const struct write_stat *stat = rival.stats; stat < rival.stats + rival.stat_count;
             stat++)
            TRY(check_compacted_group(us, instant,
                                      (struct file_group_id){stat->partition, stat->file_id}));
        return LOCHAN_OK;
    }
    const char *deed = clash_in_table(us, &rival);
    if (deed)
        return error_set(us->err, LOCHAN_CONFLICT, "the concurrent write %s %s", instant->time,
                         deed);
    bool clusters = strcmp(rival.operation, "CLUSTER") == 0;
    bool overwrites = instant_is(instant, "replacecommit") && !clusters;
    for (size_t i = 0; i < rival.stat_count; i++) {
        const struct write_stat *stat = &rival.stats[i];
        struct file_group_id group = {stat->partition, stat->file_id};
        /* A clustering brings no key into the table, but may renumber a partition's buckets. */
        bool adds_keys = (stat->inserts || !stat->previous_instant) &&
                         !(clusters && us->reads->absent_from_table);
        bool is_shared;
        TRY(appends_meet(us->appends, instant->time, stat, &is_shared, us->err));
        TRY(lose_in(us, instant, clash_in_group(us, group, is_shared, adds_keys, overwrites),
                    group.partition));
    }
    for (size_t i = 0; i < rival.replaced_count; i++) {
        struct file_group_id group = rival.replaced[i];
        TRY(lose_in(us, instant, clash_in_group(us, group, false, false, overwrites),
                    group.partition));
    }
    return LOCHAN_OK;
}

static bool is_completed_in(const struct timeline *timeline, const char *time) {
    const struct instant *write = timeline_find_write(timeline, time);
    return write && !instant_is_pending(write);
}

/* Archival stops at this write, but may have run between its snapshot and its beginning. So both
 * the snapshot's commits and rivals may be in the history. */
static lochan_status list_archived_since_snapshot(const struct contender *us, struct arena *arena,
                                                  struct instant_list *out) {
    const struct timeline *snapshot = &us->locked->table->timeline, *now = &us->locked->timeline;
    *out = (struct instant_list){0};
    if (snapshot->start && now->start && strcmp(snapshot->start, now->start) == 0) return LOCHAN_OK;
    /* The bound is exclusive, and a time's prefix sorts just before it. */
    struct bytes before = bytes_of(snapshot->start ? snapshot->start : "0");
    before.size--;
    struct time_range requested = {.after = arena_text(arena, before)};
    if (!requested.after) return error_no_memory(us->err);
    TRY(history_list(us->locked->table->storage, now, requested, (struct time_range){0}, arena, out,
                     us->err));
    while (out->count && snapshot->start && strcmp(out->instants->time, snapshot->start) < 0)
        *out = (struct instant_list){out->instants + 1, out->count - 1};
    return LOCHAN_OK;
}

static lochan_status check_snapshot_stands(const struct contender *us) {
    const struct table *table = us->locked->table;
    for (size_t i = 0; i < table->timeline.count; i++) {
        const struct instant *instant = &table->timeline.instants[i];
        if (!instant_is_write(instant) || instant_is_pending(instant)) continue;
        const char *completion;
        TRY(history_completion(table->storage, &us->locked->timeline, instant->time, &completion,
                               us->err));
        if (!completion)
            return error_set(us->err, LOCHAN_CONFLICT, "the commit %s was undone during this write",
                             instant->time);
    }
    return LOCHAN_OK;
}

/* ---- Pending instants ---- */

static struct file_group_id group_of(const json_t *record) {
    return (struct file_group_id){record_text(record, "partitionPath"),
                                  record_text(record, "fileId")};
}

static lochan_status check_clustering(const struct contender *us, const struct instant *pending) {
    bool reindexes;
    TRY(index_change_is_planned(us->locked->table->storage, &us->locked->timeline, pending,
                                &reindexes, us->err));
    if (reindexes)
        return error_set(us->err, LOCHAN_CONFLICT,
                         "the reindex %s is running; write again after it", pending->time);
    struct name_set planned = {0};
    lochan_status status = timeline_planned_groups(
        us->locked->table->storage, &us->locked->timeline, pending, &planned, us->err);
    for (size_t i = 0; i < name_set_count(&planned) && status == LOCHAN_OK; i++)
        if (name_set_find(&us->groups, name_set_get(&planned, i)) != NAME_ABSENT)
            status = error_set(
                us->err, LOCHAN_CONFLICT,
                "the pending clustering %s covers a file group that this write "
                "needs; finish it with `lochan cluster`, or remove it with `lochan rollback`",
                pending->time);
    name_set_release(&planned);
    return status;
}

static lochan_status check_compaction(const struct contender *us, const struct instant *pending) {
    if (name_set_count(&us->uncompacted) == 0) return LOCHAN_OK;
    json_t *plan;
    lochan_status status =
        instant_file_read(us->locked->table->storage, us->locked->timeline.folder, pending,
                          INSTANT_REQUESTED, &plan, us->err);
    const json_t *operations = json_object_get(plan, "operations");
    for (size_t i = 0; i < json_array_size(operations) && status == LOCHAN_OK; i++) {
        struct file_group_id group = group_of(json_array_get(operations, i));
        if (group.partition && group.file_id) status = check_compacted_group(us, pending, group);
    }
    json_decref(plan);
    return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
}

static lochan_status lose_to_rollback(const struct contender *us) {
    return error_set(us->err, LOCHAN_CONFLICT, "another writer rolled back this write, %s",
                     us->time);
}

static lochan_status check_instant(const struct contender *us, const struct instant *instant,
                                   struct arena *scratch) {
    if (!instant_is_pending(instant)) {
        bool is_rival = instant_is_write(instant) &&
                        !is_completed_in(&us->locked->table->timeline, instant->time);
        return is_rival ? check_rival(us, instant, scratch) : LOCHAN_OK;
    }
    if (strcmp(instant->time, us->time) == 0) return LOCHAN_OK;
    if (instant_is(instant, "compaction")) return check_compaction(us, instant);
    if (!instant_is(instant, "rollback")) return check_clustering(us, instant);
    struct instant target;
    TRY(rollback_read_target(us->locked, instant, scratch, &target, us->err));
    return target.time && strcmp(target.time, us->time) == 0 ? lose_to_rollback(us) : LOCHAN_OK;
}

lochan_status conflict_check_restore(const struct timeline *timeline, lochan_error *err) {
    const struct instant *restore = timeline_pending_restore(timeline);
    if (!restore) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "the restore %s is pending; finish it by running `lochan restore` again",
                     restore->time);
}

static lochan_status check_instants(const struct contender *us, struct instant_list list) {
    for (size_t i = 0; i < list.count; i++) {
        struct arena scratch = {0};
        lochan_status status = check_instant(us, &list.instants[i], &scratch);
        arena_release(&scratch);
        TRY(status);
    }
    return LOCHAN_OK;
}

static lochan_status check_all(struct contender *us) {
    const struct timeline *timeline = &us->locked->timeline;
    TRY(conflict_check_restore(timeline, us->err));
    const struct instant *ours = timeline_find_write(timeline, us->time);
    if (!ours || ours->state != INSTANT_INFLIGHT) return lose_to_rollback(us);
    TRY(check_snapshot_stands(us));
    TRY(index_footprint(us));
    TRY(check_instants(us, (struct instant_list){timeline->instants, timeline->count}));
    struct arena arena = {0};
    struct instant_list archived;
    lochan_status status = list_archived_since_snapshot(us, &arena, &archived);
    if (status == LOCHAN_OK) status = check_instants(us, archived);
    arena_release(&arena);
    return status == LOCHAN_OK ? appends_check(us->appends, us->err) : status;
}

lochan_status conflict_check(const struct locked_table *locked, const char *time,
                             const struct commit_metadata *metadata, const struct read_set *reads,
                             bool *shares_groups, lochan_error *err) {
    struct appends appends = {.table = locked->table, .time = time, .schema = reads->append_schema};
    struct contender us = {locked, time, metadata, reads, .appends = &appends, .err = err};
    lochan_status status = check_all(&us);
    *shares_groups = appends.has_rivals;
    appends_release(&appends);
    name_set_release(&us.groups);
    name_set_release(&us.uncompacted);
    name_set_release(&us.written);
    name_set_release(&us.absent_from);
    name_set_release(&us.whole);
    return status;
}
