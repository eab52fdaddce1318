/* The horizon is a requested time. Every write before it has expired: it completed before the
 * retained commits and hours, and before any pending write began. The files whose place such a
 * write took may go. The state just before the horizon therefore stays readable, as in Hudi. */
#include "service/retention.h"

#include <stdlib.h>

#include "table/file_view.h"
#include "table/history.h"

/* Keys of a clean's extraMetadata. The second is Hudi's. */
#define HORIZON_KEY "lochan.horizon"
#define SAVEPOINTS_KEY "savepointed_timestamps"
/* That map for the last look that left no clean. Losing the file costs only another look. */
#define NOTE_PATH ".hoodie/.aux/lochan_clean.json"
#define LAST_CLEAN_KEY "last_clean"
#define END_OF_TIME "9999"

enum { HOUR_MS = 60 * 60 * 1000, LARGE_LOOK_WRITES = 8 };

struct assessment {
    const struct table *table;
    struct retention *out;
    const char *looked_until;   /* the horizon of the last look; NULL to look everywhere */
    const char *promised;       /* the last clean's earliest retained commit, or NULL */
    struct instant_list writes; /* completed ones, by completion */
    const char *horizon;
    bool has_retained;
    lochan_error *err;
};

static bool is_before(const char *time, const char *other) { return strcmp(time, other) < 0; }

/* ---- The last look ---- */

static lochan_status keep_text(struct assessment *self, const char *text, const char **out) {
    *out = text && *text ? arena_strdup(&self->out->arena, text) : NULL;
    return *out || !text || !*text ? LOCHAN_OK : error_no_memory(self->err);
}

/* The files that a savepoint held back may lie anywhere. */
static bool has_lost_savepoint(const struct timeline *timeline, const char *times) {
    while (times && *times) {
        char time[INSTANT_TEXT_BYTES] = "";
        size_t length = strcspn(times, ",");
        memcpy(time, times, MIN(length, sizeof time - 1));
        if (!timeline_find(timeline, &(struct instant){.time = time, .action = "savepoint"}))
            return true;
        times += length + (times[length] == ',');
    }
    return false;
}

static lochan_status take_look(struct assessment *self, const json_t *extra) {
    const char *horizon = record_text(extra, HORIZON_KEY);
    if (!horizon || !instant_is_time(horizon)) horizon = self->promised;
    bool is_void = has_lost_savepoint(&self->table->timeline, record_text(extra, SAVEPOINTS_KEY));
    return keep_text(self, is_void ? NULL : horizon, &self->looked_until);
}

static lochan_status read_last_clean(struct assessment *self) {
    const struct timeline *timeline = &self->table->timeline;
    const struct instant *last = NULL;
    for (const struct instant *each = timeline->instants;
         each < timeline->instants + timeline->count; each++)
        if (instant_is(each, "clean") && !instant_is_pending(each)) last = each;
    self->out->last_clean = "";
    if (!last) return LOCHAN_OK;
    TRY(keep_text(self, last->time, &self->out->last_clean));
    json_t *record = NULL;
    lochan_status status = history_read_record(self->table->storage, timeline, last,
                                               INSTANT_COMPLETED, &record, self->err);
    if (status == LOCHAN_CORRUPT) return LOCHAN_OK;
    const char *promised = record_text(record, "earliestCommitToRetain");
    if (promised && instant_is_time(promised)) status = keep_text(self, promised, &self->promised);
    if (status == LOCHAN_OK) status = take_look(self, json_object_get(record, "extraMetadata"));
    json_decref(record);
    return status;
}

void retention_foresee(const struct table *table) {
    storage_foresee(table->storage, STORAGE_CONTENT, NOTE_PATH);
}

static lochan_status read_note(struct assessment *self) {
    struct bytes text;
    lochan_status status =
        storage_read_all(self->table->storage, NOTE_PATH, &self->out->arena, &text, self->err);
    if (status != LOCHAN_OK) return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
    json_t *note = json_loadb((const char *)text.data, text.size, 0, NULL);
    const char *follows = record_text(note, LAST_CLEAN_KEY);
    if (follows && strcmp(follows, self->out->last_clean) == 0) status = take_look(self, note);
    json_decref(note);
    return status;
}

lochan_status retention_remember(const struct table *table, const struct retention *retention,
                                 lochan_error *err) {
    char *text = NULL;
    json_t *note = json_copy(retention->terms.extra);
    struct arena scratch = {0};
    size_t size = 0;
    if (json_object_set_new(note, LAST_CLEAN_KEY, json_string(retention->last_clean)) == 0)
        size = json_dumpb(note, NULL, 0, 0);
    if (size) text = arena_alloc(&scratch, size, 1);
    lochan_status status =
        text && json_dumpb(note, text, size, 0) == size
            ? storage_put(table->storage, NOTE_PATH, (struct bytes){(const uint8_t *)text, size},
                          STORAGE_REPLACE, err)
            : error_no_memory(err);
    json_decref(note);
    arena_release(&scratch);
    return status;
}

/* ---- The horizon ---- */

static int by_completion(const void *a, const void *b) {
    return strcmp(((const struct instant *)a)->completion, ((const struct instant *)b)->completion);
}

static void add_writes(const struct instant *instants, size_t count, struct instant_list *out) {
    for (size_t i = 0; i < count; i++)
        if (instant_is_commit(&instants[i])) out->instants[out->count++] = instants[i];
}

/* Of the history, only what lies between the last look and `until` is read. */
static lochan_status list_writes(struct assessment *self, const char *until) {
    const struct timeline *timeline = &self->table->timeline;
    struct arena *arena = &self->out->arena;
    struct instant_list archived = {0};
    const char *from = self->looked_until;
    if (!from || !timeline->start || is_before(from, timeline->start)) {
        /* A time's prefix sorts just before it. */
        struct time_range requested = {
            from ? arena_printf(arena, "%.*s", (int)strlen(from) - 1, from) : NULL, until};
        if (from && !requested.after) return error_no_memory(self->err);
        TRY(history_list(self->table->storage, timeline, requested, (struct time_range){0}, arena,
                         &archived, self->err));
    }
    self->writes.instants =
        arena_alloc(arena, archived.count + timeline->count, sizeof(struct instant));
    if (!self->writes.instants) return error_no_memory(self->err);
    add_writes(archived.instants, archived.count, &self->writes);
    add_writes(timeline->instants, timeline->count, &self->writes);
    qsort(self->writes.instants, self->writes.count, sizeof(struct instant), by_completion);
    return LOCHAN_OK;
}

/* "" retains everything. */
static void retain_from(struct assessment *self, const char *time) {
    if (!self->has_retained || is_before(time, self->horizon)) self->horizon = time;
    self->has_retained = true;
}

static void retain_completed_after(struct assessment *self, const char *time) {
    for (size_t i = self->writes.count;
         i-- && is_before(time, self->writes.instants[i].completion);)
        retain_from(self, self->writes.instants[i].time);
}

/* The time of the last write that was requested before `time`, or "". */
static const char *write_before(const struct assessment *self, const char *time) {
    const char *last = "";
    for (size_t i = 0; i < self->writes.count; i++) {
        const char *each = self->writes.instants[i].time;
        if (is_before(each, time) && is_before(last, each)) last = each;
    }
    return last;
}

/* A pending write reads the table as it was a little before its instant. */
static void retain_for_pending(struct assessment *self) {
    const struct timeline *timeline = &self->table->timeline;
    for (const struct instant *each = timeline->instants;
         each < timeline->instants + timeline->count; each++) {
        if (!instant_is_pending(each) || !instant_makes_files(each)) continue;
        retain_completed_after(self, each->time);
        retain_from(self, write_before(self, each->time));
        return;
    }
}

static lochan_status find_horizon(struct assessment *self) {
    const struct table *table = self->table;
    const struct clean_settings *settings = &table->settings.clean;
    char cutoff[INSTANT_TEXT_BYTES];
    if (settings->by_hours) {
        struct instant_clock clock;
        TRY(instant_clock_open(table->layout.timeline_zone, &self->out->arena, &clock, self->err));
        instant_clock_ago(&clock, settings->hours * HOUR_MS, cutoff);
    }
    TRY(list_writes(self, settings->by_hours ? cutoff : NULL));
    size_t count = self->writes.count;
    /* Under the policy of hours the last commit stands in, if none is recent. */
    size_t commits = settings->commits ? settings->commits : settings->by_hours;
    for (size_t i = 0; i < MIN(commits, count); i++)
        retain_from(self, self->writes.instants[count - 1 - i].time);
    if (settings->by_hours) retain_completed_after(self, cutoff);
    /* The first write after the cutoff may be archived, and unlisted. */
    if (settings->by_hours && table->timeline.start && is_before(cutoff, table->timeline.start))
        retain_from(self, write_before(self, cutoff));
    retain_for_pending(self);
    /* If nothing is retained, the horizon lies just after the last write. */
    self->horizon = self->has_retained
                        ? arena_strdup(&self->out->arena, self->horizon)
                        : arena_printf(&self->out->arena, "%s0", write_before(self, END_OF_TIME));
    return self->horizon ? LOCHAN_OK : error_no_memory(self->err);
}

/* ---- Where to look ---- */

static bool is_newly_expired(const struct assessment *self, const struct instant *write) {
    return is_before(write->time, self->horizon) &&
           !(self->looked_until && is_before(write->time, self->looked_until));
}

/* A log or a new group takes the place of nothing. */
static lochan_status add_partitions(const struct assessment *self, const struct instant *write,
                                    struct arena *scratch, struct name_set *partitions) {
    struct commit_metadata commit;
    uint32_t number;
    TRY(timeline_read_commit(self->table->storage, &self->table->timeline, write, scratch, &commit,
                             self->err));
    for (const struct write_stat *stat = commit.stats; stat < commit.stats + commit.stat_count;
         stat++)
        if (!write_stat_is_log(stat) &&
            (stat->previous_instant || strcmp(commit.operation, "COMPACT") == 0))
            TRY(name_set_add(partitions, bytes_of(stat->partition), &number, self->err));
    for (size_t i = 0; i < commit.replaced_count; i++)
        TRY(name_set_add(partitions, bytes_of(commit.replaced[i].partition), &number, self->err));
    return LOCHAN_OK;
}

static lochan_status find_partitions(struct assessment *self) {
    struct name_set found = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < self->writes.count && status == LOCHAN_OK; i++) {
        if (!is_newly_expired(self, &self->writes.instants[i])) continue;
        struct arena scratch = {0};
        status = add_partitions(self, &self->writes.instants[i], &scratch, &found);
        arena_release(&scratch);
    }
    if (status == LOCHAN_OK)
        status = name_list_of_set(&found, &self->out->arena, &self->out->partitions, self->err);
    name_set_release(&found);
    return status;
}

/* ---- The terms ---- */

/* NULL if there is no memory. */
static json_t *extra_metadata(const struct assessment *self) {
    const struct timeline *timeline = &self->table->timeline;
    struct buffer times = {0};
    for (size_t i = 0; i < timeline->count; i++)
        if (instant_is(&timeline->instants[i], "savepoint"))
            buffer_printf(&times, "%s%s", times.size ? "," : "", timeline->instants[i].time);
    const char *savepoints = buffer_text(&times);
    json_t *extra = savepoints ? json_pack("{s:s,s:s*}", HORIZON_KEY, self->horizon, SAVEPOINTS_KEY,
                                           *savepoints ? savepoints : NULL)
                               : NULL;
    buffer_release(&times);
    return extra;
}

static lochan_status set_terms(const struct assessment *self) {
    const struct clean_settings *settings = &self->table->settings.clean;
    struct clean_terms *terms = &self->out->terms;
    terms->policy = settings->commits    ? "KEEP_LATEST_COMMITS"
                    : settings->by_hours ? "KEEP_LATEST_BY_HOURS"
                                         : "KEEP_LATEST_FILE_VERSIONS";
    /* A longer retention brings no file back. */
    if (self->has_retained)
        terms->earliest_retained = self->promised && is_before(self->horizon, self->promised)
                                       ? self->promised
                                       : self->horizon;
    terms->extra = extra_metadata(self);
    return terms->extra ? LOCHAN_OK : error_no_memory(self->err);
}

lochan_status retention_assess(const struct table *table, bool is_thorough, struct retention *out,
                               lochan_error *err) {
    *out = (struct retention){0};
    struct assessment self = {.table = table, .out = out, .err = err};
    TRY(read_last_clean(&self));
    if (is_thorough)
        self.looked_until = NULL;
    else
        TRY(read_note(&self));
    TRY(find_horizon(&self));
    size_t expired = 0;
    for (size_t i = 0; i < self.writes.count; i++)
        expired += is_newly_expired(&self, &self.writes.instants[i]);
    if (!expired) return LOCHAN_OK;

    out->is_large = !self.looked_until || expired >= LARGE_LOOK_WRITES;
    out->rule = (struct obsolete_rule){self.horizon, table->settings.clean.versions};
    TRY(self.looked_until ? find_partitions(&self)
                          : view_partitions(table, &out->arena, &out->partitions, err));
    return set_terms(&self);
}

void retention_release(struct retention *retention) {
    json_decref(retention->terms.extra);
    arena_release(&retention->arena);
}
