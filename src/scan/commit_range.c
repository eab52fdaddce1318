/* Completion times are given out under the table's lock, and the table's timeline holds every
 * instant that completed up to its newest one. So whatever completes later has a later time than
 * the resume point, and ranges that follow each other miss nothing. */
#include "scan/commit_range.h"

#include <strings.h>

#include "scan/past.h"
#include "scan/query_time.h"
#include "table/instant_time.h"
#include "table/undone.h"

#define EARLIEST "earliest"

/* ---- File groups ---- */

bool touched_groups_has(const struct touched_groups *touched, struct file_group_id group) {
    return group_set_has(&touched->groups, group) &&
           name_set_find(&touched->partitions, bytes_of(group.partition)) != NAME_ABSENT;
}

static lochan_status touch(struct touched_groups *touched, struct file_group_id group,
                           bool changes_rows, lochan_error *err) {
    uint32_t number;
    if (changes_rows)
        TRY(name_set_add(&touched->partitions, bytes_of(group.partition), &number, err));
    return group_set_add(&touched->groups, group, err);
}

static bool has_operation(const struct commit_metadata *commit, const char *operation) {
    return commit->operation && strcmp(commit->operation, operation) == 0;
}

/* A compaction leaves each row in its group. A clustering changes no row either, but may move one
 * that the range wrote, or that it later deletes. */
static lochan_status touch_groups(const struct commit_metadata *commit,
                                  struct touched_groups *touched, lochan_error *err) {
    if (has_operation(commit, "COMPACT") || has_operation(commit, "LOG_COMPACT")) return LOCHAN_OK;
    bool changes_rows = !has_operation(commit, "CLUSTER");
    for (size_t i = 0; i < commit->stat_count; i++) {
        struct file_group_id group = {commit->stats[i].partition, commit->stats[i].file_id};
        TRY(touch(touched, group, changes_rows, err));
    }
    for (size_t i = 0; i < commit->replaced_count; i++)
        TRY(touch(touched, commit->replaced[i], changes_rows, err));
    return LOCHAN_OK;
}

static lochan_status find_groups(const struct table *table, struct commit_range *range,
                                 lochan_error *err) {
    for (size_t i = 0; i < range->writes.count; i++) {
        struct arena scratch = {0};
        struct commit_metadata commit;
        lochan_status status = timeline_read_commit(
            table->storage, &table->timeline, &range->writes.instants[i], &scratch, &commit, err);
        if (status == LOCHAN_OK) status = touch_groups(&commit, &range->touched, err);
        arena_release(&scratch);
        TRY(status);
    }
    return LOCHAN_OK;
}

/* ---- The range ---- */

static lochan_status parse_bounds(const struct table *table, const struct query_settings *query,
                                  struct arena *arena, struct commit_range *range,
                                  lochan_error *err) {
    if (query->since && strcasecmp(query->since, EARLIEST) != 0)
        TRY(query_time_parse(table, "--since", query->since, arena, &range->since, err));
    TRY(query_time_parse(table, "--until", query->until, arena, &range->until, err));
    if (range->since && range->until && strcmp(range->since, range->until) > 0)
        return error_set(err, LOCHAN_USAGE, "--since %s is after --until %s", range->since,
                         range->until);
    if (range->since && !table->layout.has_meta_fields)
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "--since needs _hoodie_commit_time, which this table does not store "
                         "(hoodie.populate.meta.fields=false)");
    return LOCHAN_OK;
}

/* Version 6 goes by requested time, so a resume point beyond a pending write would lose it. */
static void stop_at_pending_write(const struct table *table, struct commit_range *range) {
    const char *last = range->since ? range->since : "0", *pending = NULL;
    for (size_t i = 0; i < table->timeline.count; i++) {
        const struct instant *instant = &table->timeline.instants[i];
        if (!instant_is_write(instant) || strcmp(instant->time, last) <= 0) continue;
        if (range->until && strcmp(instant->time, range->until) > 0) return;
        if (instant_is_pending(instant)) {
            if (!pending) pending = instant->time;
        } else if (!pending) {
            last = instant->time;
        } else {
            context_warn(table->context,
                         "the scan stops before write %s, which is pending: table version 6 "
                         "records no completion times",
                         pending);
            range->until = last;
            return;
        }
    }
}

/* The last completion among `instants` that is a write's and not after `until`, or else `last`. */
static const char *last_completion(struct instant_list instants, const char *until,
                                   const char *last) {
    for (size_t i = 0; i < instants.count; i++) {
        const char *completion = instants.instants[i].completion;
        if (instant_is_commit(&instants.instants[i]) &&
            (!until || strcmp(completion, until) <= 0) && (!last || strcmp(completion, last) > 0))
            last = completion;
    }
    return last;
}

/* No range shows that rows were taken back, so a copy that went on would keep them. */
static lochan_status refuse_undone(const char *what, const char *time, const char *undone_at,
                                   lochan_error *err) {
    return error_set(err, LOCHAN_REFUSED,
                     "%s %s: earlier scans may have given rows that are now undone; start again "
                     "from --since " EARLIEST ", or pass over that with --since %s",
                     what, time, undone_at);
}

/* Whether a commit that outlived the restore completed at or after the start of the range. One that
 * completed just then is not among the range's writes, and may be archived. */
static lochan_status starts_before_undone(const struct table *table, struct instant_list active,
                                          const struct commit_range *range,
                                          const struct instant *restore, struct arena *arena,
                                          bool *out, lochan_error *err) {
    const char *just_before = arena_printf(arena, "%.16s", range->since);
    if (!just_before) return error_no_memory(err);
    struct instant_list archived;
    TRY(history_list(table->storage, &table->timeline, (struct time_range){0},
                     (struct time_range){just_before, range->since}, arena, &archived, err));
    const char *last = last_completion(active, restore->time, NULL);
    last = last_completion(archived, restore->time, last);
    last = last_completion(range->writes, restore->time, last);
    *out = last && strcmp(last, range->since) >= 0;
    return LOCHAN_OK;
}

static lochan_status check_nothing_undone(const struct table *table, struct instant_list active,
                                          const struct commit_range *range, struct arena *arena,
                                          lochan_error *err) {
    for (const struct instant *each = active.instants; each < active.instants + active.count;
         each++) {
        bool is_safe = true;
        if (instant_is(each, "restore") && strcmp(each->time, range->since) > 0 &&
            (!range->until || strcmp(each->time, range->until) <= 0))
            TRY(starts_before_undone(table, active, range, each, arena, &is_safe, err));
        if (!is_safe)
            return refuse_undone("the table was restored at", each->time, each->time, err);
    }
    struct undone_write write;
    TRY(undone_find(table, range->since, arena, &write, err));
    return write.time
               ? refuse_undone("a rollback removed the commit", write.time, write.undone_at, err)
               : LOCHAN_OK;
}

/* Such a time would become the resume point, and every commit until then would be passed over. It
 * is most often a local time that was read as UTC. */
static lochan_status refuse_future(const struct table *table, const char *since,
                                   struct arena *arena, lochan_error *err) {
    const char *zone = table->layout.timeline_zone;
    struct instant_clock clock;
    if (!zone) return LOCHAN_OK;
    TRY(instant_clock_open(zone, arena, &clock, err));
    if (instant_clock_age_ms(&clock, since) >= -INSTANT_MAX_SKEW_MS) return LOCHAN_OK;
    return error_set(
        err, LOCHAN_USAGE,
        "--since %s is in the future; a time without an offset is in the timeline's zone, %s",
        since, zone);
}

lochan_status commit_range_find(const struct table *table, const struct query_settings *query,
                                struct arena *arena, struct commit_range *out, lochan_error *err) {
    const struct timeline *timeline = &table->timeline;
    TRY(parse_bounds(table, query, arena, out, err));
    if (table->layout.version == 6) stop_at_pending_write(table, out);
    /* A range without a start is a snapshot, and only its last write matters. */
    struct instant_list active = {timeline->instants, timeline->count};
    const char *after = out->since ? out->since : last_completion(active, out->until, NULL);
    TRY(past_list(table->storage, timeline, (struct past_span){.completed = {after, out->until}},
                  instant_is_commit, arena, &out->writes, err));
    out->resume_point = last_completion(out->writes, NULL, after);
    if (!out->resume_point) out->resume_point = EARLIEST;
    if (!out->since) return LOCHAN_OK;

    const char *newest = last_completion(active, NULL, NULL);
    if (!newest || strcmp(out->since, newest) > 0)
        TRY(refuse_future(table, out->since, arena, err));
    TRY(check_nothing_undone(table, active, out, arena, err));
    bool misses_writes = false;
    if (timeline->start && strcmp(out->since, timeline->start) < 0)
        TRY(past_has_old_archive(table, &misses_writes, err));
    out->knows_groups = !misses_writes;
    return misses_writes ? LOCHAN_OK : find_groups(table, out, err);
}

void commit_range_release(struct commit_range *range) {
    name_set_release(&range->touched.partitions);
    name_set_release(&range->touched.groups);
}

/* ---- Its rows ---- */

static lochan_status test_commit_time(const struct commit_range *range, struct reference column,
                                      struct arena *arena, struct test *out, lochan_error *err) {
    bool by_list = range->knows_groups && range->writes.count;
    size_t count = by_list ? range->writes.count : 1;
    union scalar *times = arena_alloc(arena, count, sizeof *times);
    if (!times) return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        times[i].bytes = bytes_of(by_list ? range->writes.instants[i].time : range->since);
    *out = (struct test){.kind = by_list ? TEST_SET : TEST_VALUE,
                         .orders = ORDER_GREATER,
                         .subject = column,
                         .values = times,
                         .count = count};
    return LOCHAN_OK;
}

lochan_status commit_range_narrow(const struct commit_range *range, const struct field *schema,
                                  struct arena *arena, const struct condition **condition,
                                  lochan_error *err) {
    if (!range->since) return LOCHAN_OK;
    struct test test = {0};
    TRY(test_commit_time(range, condition_refer_to(*condition, schema, META_COMMIT_TIME), arena,
                         &test, err));
    return condition_require(condition, META_COMMIT_TIME, test, arena, err);
}
