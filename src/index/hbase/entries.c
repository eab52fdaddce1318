/* A request that timed out may still land, after its repetition and after later commits. So every
 * put and delete carries the timestamp of its step, and HBase lets the later step win whatever the
 * order of arrival. The timestamps are the server's, as those of Hudi's writes are. */
#include "index/hbase/entries.h"

#include "base/limits.h"
#include "metadata/key_changes.h"

enum { SWEEP_ROWS = 10000 };

struct writing {
    const struct gateway *gateway;
    const struct table *table;
    struct hbase_control *control;
    const char *step;
    pthread_mutex_t mutex;
    bool has_begun[KEYS_ADDED + 1];
};

struct sending {
    const struct gateway *gateway;
    const struct changed_keys *changed;
    int64_t stamp;
};

static bool fits(struct bytes key) { return key.size > 0 && key.size <= LIMIT_INDEX_KEY_BYTES; }

static lochan_status put_batch(void *argument, size_t batch, lochan_error *err) {
    const struct sending *sending = argument;
    const struct changed_keys *changed = sending->changed;
    struct hbase_row row = {
        .cells = {[HBASE_COMMIT] = {bytes_of(changed->instant), sending->stamp},
                  [HBASE_FILE_ID] = {bytes_of(changed->group.file_id), sending->stamp},
                  [HBASE_PARTITION] = {bytes_of(changed->group.partition), sending->stamp}}};
    size_t size = sending->gateway->settings.put_batch;
    struct buffer body = {0};
    for (size_t i = batch * size; i < MIN((batch + 1) * size, changed->keys->length); i++) {
        row.key = column_bytes(changed->keys, i);
        if (fits(row.key)) hbase_append_row(&body, &row);
    }
    lochan_status status =
        body.size || body.failed ? gateway_put(sending->gateway, &body, err) : LOCHAN_OK;
    buffer_release(&body);
    return status;
}

/* The gateway has no way to delete several rows with one request. */
static lochan_status delete_one(void *argument, size_t index, lochan_error *err) {
    const struct sending *sending = argument;
    struct bytes key = column_bytes(sending->changed->keys, index);
    return fits(key) ? gateway_delete(sending->gateway, key, sending->stamp, err) : LOCHAN_OK;
}

/* Removals and additions are a step each, since a delete hides a put of the same timestamp. */
static lochan_status stamp_for(struct writing *writing, enum key_change change, int64_t *out,
                               lochan_error *err) {
    lochan_status status = LOCHAN_OK;
    pthread_mutex_lock(&writing->mutex);
    if (!writing->has_begun[change])
        status = control_begin_step(writing->gateway, writing->table, writing->step,
                                    writing->control, err);
    writing->has_begun[change] = status == LOCHAN_OK;
    *out = writing->control->stamp;
    pthread_mutex_unlock(&writing->mutex);
    return status;
}

static lochan_status take_keys(void *argument, const struct changed_keys *changed,
                               lochan_error *err) {
    struct writing *writing = argument;
    struct sending sending = {writing->gateway, changed, 0};
    TRY(stamp_for(writing, changed->change, &sending.stamp, err));
    struct pool *pool = writing->table->context->pool;
    size_t count = changed->keys->length, size = writing->gateway->settings.put_batch;
    if (changed->change == KEYS_REMOVED) return pool_run(pool, count, delete_one, &sending, err);
    return pool_run(pool, (count + size - 1) / size, put_batch, &sending, err);
}

lochan_status entries_apply(const struct gateway *gateway, const struct table *table,
                            const struct instant *write, struct hbase_control *control,
                            lochan_error *err) {
    struct writing writing = {gateway, table, control, write->time,
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct key_listener listener = {.take = take_keys, .argument = &writing};
    struct arena scratch = {0};
    struct commit_metadata commit;
    lochan_status status =
        timeline_read_commit(table->storage, &table->timeline, write, &scratch, &commit, err);
    if (status == LOCHAN_OK)
        status =
            key_changes_of_commit(table, write->time, write->completion, &commit, &listener, err);
    arena_release(&scratch);
    return status;
}

struct sweep {
    const struct gateway *gateway;
    const struct timeline *timeline;
    int64_t stamp;
    struct buffer start; /* of the next page; empty after the last */
    struct buffer stale; /* struct bytes */
    struct arena arena;
};

static lochan_status note_stale(void *argument, const struct hbase_row *row, lochan_error *err) {
    struct sweep *sweep = argument;
    buffer_clear(&sweep->start);
    buffer_append_bytes(&sweep->start, row->key);
    /* The least key that follows it. HBase refuses to start at one that is too long. */
    if (row->key.size < LIMIT_INDEX_KEY_BYTES)
        buffer_append_byte(&sweep->start, 0);
    else if (!sweep->start.failed)
        sweep->start.data[row->key.size - 1]++;
    TRY(buffer_status(&sweep->start, err));

    char time[INSTANT_TEXT_BYTES];
    (void)hbase_copy_time(row->cells[HBASE_COMMIT].value, time);
    const struct instant *write = timeline_find_write(sweep->timeline, time);
    /* A Hudi job that is still writing will need what it has put. */
    if (row->cells[HBASE_COMMIT].stamp >= sweep->stamp || (write && instant_is_pending(write)))
        return LOCHAN_OK;
    struct bytes key = {arena_copy(&sweep->arena, row->key.data, row->key.size, 1), row->key.size};
    buffer_append(&sweep->stale, &key, sizeof key);
    return key.data ? buffer_status(&sweep->stale, err) : error_no_memory(err);
}

static lochan_status delete_stale(void *argument, size_t index, lochan_error *err) {
    const struct sweep *sweep = argument;
    struct bytes key = BUFFER_ITEMS(&sweep->stale, struct bytes)[index];
    return gateway_delete(sweep->gateway, key, sweep->stamp - 1, err);
}

static lochan_status sweep_page(struct sweep *sweep, struct pool *pool, lochan_error *err) {
    struct buffer start = sweep->start;
    sweep->start = (struct buffer){0};
    lochan_status status = gateway_scan(sweep->gateway, buffer_bytes(&start), HBASE_COMMIT,
                                        SWEEP_ROWS, note_stale, sweep, err);
    if (status == LOCHAN_OK)
        status =
            pool_run(pool, BUFFER_COUNT(&sweep->stale, struct bytes), delete_stale, sweep, err);
    buffer_release(&start);
    buffer_release(&sweep->stale);
    arena_release(&sweep->arena);
    return status;
}

lochan_status entries_rebuild(const struct gateway *gateway, const struct table *table,
                              const char *step, struct hbase_control *control, lochan_error *err) {
    struct writing writing = {gateway, table, control, step, .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct key_listener listener = {.take = take_keys, .argument = &writing};
    struct sweep sweep = {.gateway = gateway, .timeline = &table->timeline};
    control->position.is_known = false;
    TRY(stamp_for(&writing, KEYS_ADDED, &sweep.stamp, err));
    TRY(key_changes_of_snapshot(table, &listener, err));
    lochan_status status;
    do status = sweep_page(&sweep, table->context->pool, err);
    while (status == LOCHAN_OK && sweep.start.size);
    buffer_release(&sweep.start);
    return status;
}
