#include "service/trigger.h"

#include "base/calendar.h"
#include "base/system.h"
#include "service/service.h"
#include "table/history.h"
#include "table/instant_time.h"

/* On a merge-on-read table only a compaction completes as a commit. */
static const char *last_compaction(const struct timeline *timeline, bool pending_counts) {
    for (size_t i = timeline->count; i--;) {
        const struct instant *instant = &timeline->instants[i];
        if (instant_is_pending(instant) ? pending_counts && instant_is(instant, "compaction")
                                        : instant_is(instant, "commit"))
            return instant->time;
    }
    return NULL;
}

/* By completion, as a plan covers them. */
static bool is_delta_since(const struct instant *instant, const char *time) {
    return !instant_is_pending(instant) && instant_is(instant, "deltacommit") &&
           (!time || strcmp(instant->completion, time) > 0);
}

static uint64_t count_deltas_since(const struct timeline *timeline, const char *time) {
    uint64_t count = 0;
    for (size_t i = 0; i < timeline->count; i++)
        count += is_delta_since(&timeline->instants[i], time);
    return count;
}

struct compaction_backlog compaction_backlog(const struct table *table) {
    const struct timeline *timeline = &table->timeline;
    struct compaction_backlog backlog = {
        .delta_commits = count_deltas_since(timeline, last_compaction(timeline, false))};
    for (size_t i = 0; i < timeline->count; i++)
        backlog.pending_plans += instant_is_pending(&timeline->instants[i]) &&
                                 instant_is(&timeline->instants[i], "compaction");
    return backlog;
}

/* `since` is the time of the last compaction on the active timeline, or NULL. */
static lochan_status has_time_elapsed(const struct table *table, const char *since, bool *elapsed,
                                      lochan_error *err) {
    if (!since) TRY(history_last_time(table->storage, &table->timeline, "commit", &since, err));
    if (!since) since = table->timeline.start;
    struct arena scratch = {0};
    struct instant_clock clock;
    lochan_status status = instant_clock_open(table->layout.timeline_zone, &scratch, &clock, err);
    *elapsed = status == LOCHAN_OK && instant_clock_age_ms(&clock, since) / 1000 >=
                                          table->settings.compaction.max_delta_seconds;
    arena_release(&scratch);
    return status;
}

/* Spares a table that only takes new keys a listing of all its partitions after every write. */
static lochan_status has_logs_since(const struct table *table, const char *time, bool *found,
                                    lochan_error *err) {
    *found = false;
    for (size_t i = table->timeline.count; i-- && !*found;) {
        if (!is_delta_since(&table->timeline.instants[i], time)) continue;
        struct arena scratch = {0};
        struct commit_metadata commit = {0};
        lochan_status status = timeline_read_commit(
            table->storage, &table->timeline, &table->timeline.instants[i], &scratch, &commit, err);
        for (size_t stat = 0; status == LOCHAN_OK && stat < commit.stat_count; stat++)
            *found |= write_stat_is_log(&commit.stats[stat]);
        arena_release(&scratch);
        TRY(status);
    }
    return LOCHAN_OK;
}

lochan_status compaction_is_due(const struct table *table, bool *due, lochan_error *err) {
    const struct compaction_settings *settings = &table->settings.compaction;
    enum compaction_trigger trigger = settings->trigger;
    const char *since = last_compaction(&table->timeline, trigger == TRIGGER_COMMITS_AFTER_REQUEST);
    uint64_t deltas = count_deltas_since(&table->timeline, since);
    bool many = deltas >= settings->max_delta_commits, late = false;
    if (deltas && trigger != TRIGGER_COMMITS && trigger != TRIGGER_COMMITS_AFTER_REQUEST)
        TRY(has_time_elapsed(table, since, &late, err));
    *due = trigger == TRIGGER_TIME               ? late
           : trigger == TRIGGER_COMMITS_AND_TIME ? many && late
                                                 : many || late;
    return *due ? has_logs_since(table, since, due, err) : LOCHAN_OK;
}

lochan_status compaction_window_is_open(const struct table *table, bool *open, lochan_error *err) {
    enum { DAY_MINUTES = 24 * 60 };
    const struct compaction_settings *settings = &table->settings.compaction;
    *open = true;
    if (settings->window.begin_minute == settings->window.end_minute) return LOCHAN_OK;
    struct arena scratch = {0};
    const struct time_zone *zone = NULL;
    lochan_status status = time_zone_open(settings->window_zone, &scratch, &zone, err);
    int64_t seconds = system_clock_ms() / 1000;
    int64_t minute = (seconds + (status == LOCHAN_OK ? time_zone_offset(zone, seconds) : 0)) / 60;
    /* Counted from the window's start, which lets it span midnight. */
    *open =
        floor_remainder(minute - settings->window.begin_minute, DAY_MINUTES) <
        floor_remainder(settings->window.end_minute - settings->window.begin_minute, DAY_MINUTES);
    arena_release(&scratch);
    return status;
}

lochan_status clustering_is_due(const struct table *table, bool *due, lochan_error *err) {
    uint64_t writes = 0, enough = table->settings.clustering.max_commits;
    bool clustered = false;
    for (size_t i = table->timeline.count; i-- && writes < enough && !clustered;) {
        const struct instant *instant = &table->timeline.instants[i];
        if (instant_is_pending(instant) || !instant_is_write(instant)) continue;
        if (instant_is(instant, "replacecommit")) {
            struct arena scratch = {0};
            struct commit_metadata commit;
            lochan_status status = timeline_read_commit(table->storage, &table->timeline, instant,
                                                        &scratch, &commit, err);
            clustered = status == LOCHAN_OK && strcmp(commit.operation, "CLUSTER") == 0;
            arena_release(&scratch);
            TRY(status);
        }
        writes += !clustered;
    }
    *due = writes >= enough;
    return LOCHAN_OK;
}
