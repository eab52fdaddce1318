/* Instants that cannot be read, and pending ones that nobody is going to finish. */
#include "service/check/inspection.h"
#include "table/heartbeat.h"
#include "table/instant_file.h"
#include "table/instant_time.h"

/* How long an instant without a heartbeat may be pending. Clocks in an unknown zone may be up to 12
 * hours behind UTC. */
enum { HOUR_MS = 3600 * 1000, PATIENCE_MS = HOUR_MS, ZONE_DOUBT_MS = 12 * HOUR_MS };

static lochan_status is_overdue(struct inspection *inspection, const char *time, bool *out,
                                lochan_error *err) {
    const char *zone = inspection->table->layout.timeline_zone;
    struct instant_clock clock;
    TRY(instant_clock_open(zone ? zone : "UTC", &inspection->arena, &clock, err));
    *out = instant_clock_age_ms(&clock, time) > PATIENCE_MS + (zone ? 0 : ZONE_DOUBT_MS);
    return LOCHAN_OK;
}

/* Older releases name a clustering plan as they name an overwrite. */
static lochan_status is_plan(const struct table *table, const struct instant *instant, bool *out,
                             lochan_error *err) {
    struct name_set groups = {0};
    lochan_status status =
        timeline_planned_groups(table->storage, &table->timeline, instant, &groups, err);
    *out = name_set_count(&groups) || (instant_makes_files(instant) && !instant_is_write(instant));
    name_set_release(&groups);
    return status;
}

static const char *advice_for(const struct instant *instant, bool is_a_plan) {
    if (instant_is(instant, "compaction")) return "`lochan compact` finishes it.";
    if (instant_is(instant, "clean")) return "`lochan clean` finishes it.";
    if (instant_is(instant, "restore")) return "Run the same `lochan restore` again.";
    if (is_a_plan) return "`lochan cluster` finishes it, and `lochan rollback` removes it.";
    if (instant_is_write(instant))
        return "Make sure that its writer has ended, then remove it with `lochan rollback`.";
    return "Run the job that began it again.";
}

static lochan_status inspect_pending(struct inspection *inspection, const struct instant *instant,
                                     lochan_error *err) {
    const struct table *table = inspection->table;
    enum liveness liveness;
    bool is_a_plan, is_stuck = true;
    TRY(is_plan(table, instant, &is_a_plan, err));
    TRY(heartbeat_probe(table, instant->time, &liveness, err));
    /* A plan that has only been scheduled waits for its service. */
    if (liveness == WRITER_ALIVE ||
        (is_a_plan && instant->state == INSTANT_REQUESTED && liveness != WRITER_DEAD))
        return LOCHAN_OK;
    if (liveness == WRITER_UNKNOWN) TRY(is_overdue(inspection, instant->time, &is_stuck, err));
    /* It may have ended since the timeline was listed, and its heartbeat with it. */
    if (is_stuck)
        TRY(timeline_is_still_pending(table->storage, &table->timeline, instant, &is_stuck, err));
    if (!is_stuck) return LOCHAN_OK;

    /* Those that the next write would clear away too. */
    bool can_go = is_a_plan ? instant_is(instant, "clustering") && liveness == WRITER_DEAD
                            : instant_is_write(instant) && liveness != WRITER_UNKNOWN;
    struct fault fault = {FAULT_STUCK_INSTANT, instant->time, REPAIR_ROLL_BACK, NULL};
    if (!can_go)
        fault =
            (struct fault){fault.kind, fault.place, REPAIR_NONE, advice_for(instant, is_a_plan)};
    return findings_add(inspection->result, fault, NO_KEY, err, "the %s is pending, and %s",
                        instant->action,
                        liveness == WRITER_DEAD      ? "its process has ended"
                        : liveness == WRITER_EXPIRED ? "its heartbeat has expired"
                                                     : "has had no heartbeat for over an hour");
}

static lochan_status inspect_completed(struct inspection *inspection, const struct instant *instant,
                                       lochan_error *err) {
    const struct table *table = inspection->table;
    json_t *record = NULL;
    lochan_status status = instant_file_read(table->storage, table->timeline.folder, instant,
                                             INSTANT_COMPLETED, &record, err);
    json_decref(record);
    if (status == LOCHAN_NOT_FOUND) return LOCHAN_OK; /* archived meanwhile */
    if (!status_is_damage(status)) return status;
    struct fault fault = {FAULT_DAMAGED_FILE, instant->time, REPAIR_NONE, ADVICE_RESTORE_FILE};
    return findings_add(inspection->result, fault, NO_KEY, err, "%s", err->message);
}

/* Commits are read with the files that they list. */
lochan_status inspect_instants(struct inspection *inspection, lochan_error *err) {
    const struct timeline *timeline = &inspection->table->timeline;
    for (const struct instant *each = timeline->instants;
         each < timeline->instants + timeline->count; each++) {
        if (instant_is_pending(each))
            TRY(inspect_pending(inspection, each, err));
        else if (!instant_is_write(each))
            TRY(inspect_completed(inspection, each, err));
    }
    return LOCHAN_OK;
}
