#include "index/hbase/doubt.h"

#include "table/heartbeat.h"

/* The times of the harmless rollbacks, a line each, the newest first. */
#define HARMLESS_PATH ".hoodie/.aux/lochan_hbase_rollbacks"
enum { HARMLESS_BYTES = 8 << 10 };

static lochan_status read_harmless(const struct table *table, struct arena *arena, const char **out,
                                   lochan_error *err) {
    struct bytes body = {0};
    lochan_status status = storage_read_all(table->storage, HARMLESS_PATH, arena, &body, err);
    if (status != LOCHAN_NOT_FOUND) TRY(status);
    *out = arena_text(arena, body);
    return *out ? LOCHAN_OK : error_no_memory(err);
}

lochan_status doubt_note_rollback(const struct table *table, const char *time, const char *rollback,
                                  lochan_error *err) {
    bool is_own;
    TRY(heartbeat_is_lochans(table->storage, time, &is_own, err));
    if (!is_own) return LOCHAN_OK;
    struct arena scratch = {0};
    const char *earlier;
    lochan_status status;
    TRY_OR_DONE(read_harmless(table, &scratch, &earlier, err));
    const char *all = arena_printf(&scratch, "%s\n%.*s", rollback, HARMLESS_BYTES, earlier);
    status = all ? storage_put(table->storage, HARMLESS_PATH, bytes_of(all), STORAGE_REPLACE, err)
                 : error_no_memory(err);
done:
    arena_release(&scratch);
    return status;
}

static lochan_status is_foreign(const struct table *table, const struct instant *pending, bool *out,
                                lochan_error *err) {
    bool is_own;
    *out = false;
    TRY(heartbeat_is_lochans(table->storage, pending->time, &is_own, err));
    if (is_own) return LOCHAN_OK;
    /* A lochan write that has ended since the listing has no heartbeat either. */
    return timeline_is_still_pending(table->storage, &table->timeline, pending, out, err);
}

lochan_status doubt_find(const struct table *table, const char **out, lochan_error *err) {
    struct arena scratch = {0};
    const char *harmless;
    lochan_status status;
    *out = "";
    TRY_OR_DONE(read_harmless(table, &scratch, &harmless, err));
    for (size_t i = table->timeline.count; i-- && !**out;) {
        const struct instant *each = &table->timeline.instants[i];
        bool casts_doubt = instant_undoes(each) && !strstr(harmless, each->time);
        if (instant_is_write(each) && instant_is_pending(each))
            TRY_OR_DONE(is_foreign(table, each, &casts_doubt, err));
        if (casts_doubt) *out = each->time;
    }
done:
    arena_release(&scratch);
    return status;
}
