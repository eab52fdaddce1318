#include "storage/remote/remote.h"

#include "base/system.h"
#include "column/value_text.h"
#include "storage/http/http.h"
#include "storage/remote/cache.h"
#include "storage/remote/lease.h"

enum { OVERLAPPED_REQUESTS = 32 };

lochan_status remote_init(struct remote *self, const struct storage_ops *ops,
                          const struct remote_ops *remote_ops, const char *location,
                          lochan_error *err) {
    self->base = (struct storage){ops, location, self};
    self->ops = remote_ops;
    self->settings = (struct storage_settings){
        .lease_ms = 45000, .renew_ms = 4500, .memory_bytes = (size_t)256 << 20};
    pthread_mutex_init(&self->leases.mutex, NULL);
    pthread_mutex_init(&self->leases.idle_mutex, NULL);
    pthread_mutex_init(&self->forecasts.mutex, NULL);
    pthread_mutex_init(&self->pool_mutex, NULL);
    return cache_open(self, &self->cache, err);
}

void remote_release(struct remote *self) {
    leases_finish(self);
    forecasts_release(&self->forecasts);
    pool_close(self->pool);
    cache_close(self->cache);
    pthread_mutex_destroy(&self->leases.idle_mutex);
    pthread_mutex_destroy(&self->pool_mutex);
    pthread_mutex_destroy(&self->leases.mutex);
}

lochan_status remote_read_count(const char *name, const char *text, int64_t *count,
                                lochan_error *err) {
    if (!text || (parse_int64(bytes_of(text), count) && *count > 0 && *count <= INT32_MAX))
        return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE, "%s=%s is not a positive number", name, text);
}

bool storage_is_remote(const struct storage *storage) { return storage->remote != NULL; }

bool storage_has_hudi_lease(const struct storage *storage) {
    return storage->remote && storage->remote->ops->has_hudi_lease;
}

bool storage_has_temporaries(const struct storage *storage) {
    return !storage->remote || !storage->remote->ops->puts_in_place;
}

bool storage_keeps_folders(const struct storage *storage) {
    return !storage->remote || !storage->remote->ops->is_flat;
}

void storage_configure(struct storage *storage, const struct storage_settings *settings) {
    if (!storage->remote || storage->remote->is_configured) return;
    storage->remote->is_configured = true;
    storage->remote->settings = *settings;
}

bool storage_has_write_in_flight(const struct storage *storage) {
    return storage->remote && system_clock_ms() < storage->remote->in_flight_until_ms;
}

void remote_note_in_flight(struct remote *self) {
    self->in_flight_until_ms = system_clock_ms() + self->settings.lease_ms;
    leases_let_run_out(self);
}

/* The header has whole seconds, so the clock is moved only as far as the reply proves it wrong. */
void remote_note_clock(struct remote *self, struct bytes date, int64_t sent_ms) {
    int64_t date_ms;
    if (!http_parse_date(date, &date_ms)) return;
    int64_t least_ms = date_ms - system_clock_ms(), most_ms = date_ms + 1000 - sent_ms;
    int64_t error_ms = self->clock_error_ms;
    if (error_ms < least_ms) self->clock_error_ms = least_ms;
    if (error_ms > most_ms) self->clock_error_ms = most_ms;
}

int64_t remote_clock_ms(const struct remote *self) {
    return system_clock_ms() + self->clock_error_ms;
}

int64_t storage_clock_ms(const struct storage *storage) {
    return storage->remote ? remote_clock_ms(storage->remote) : system_clock_ms();
}

lochan_status storage_overlap(struct storage *storage, size_t count, pool_task task, void *argument,
                              lochan_error *err) {
    struct remote *remote = storage->remote;
    struct pool *pool = NULL;
    if (remote && count > 1) {
        pthread_mutex_lock(&remote->pool_mutex);
        /* Without one it is only slower. */
        if (!remote->pool) (void)pool_open(OVERLAPPED_REQUESTS, &remote->pool, NULL);
        pool = remote->pool;
        pthread_mutex_unlock(&remote->pool_mutex);
    }
    return pool_run(pool, count, task, argument, err);
}

lochan_status remote_before_change(struct remote *self, const char *path, bool is_tree,
                                   lochan_error *err) {
    forecasts_void(&self->forecasts);
    if (is_tree) cache_forget_all(self->cache);
    cache_forget(self->cache, path);
    return leases_end_at(self, path, err);
}

lochan_status remote_read_all(struct storage *self, const char *path, struct arena *arena,
                              struct bytes *out, lochan_error *err) {
    leases_settle(self->remote, path);
    return self->remote->ops->fetch(self->remote, path, arena, out, NULL, err);
}

lochan_status remote_hold(struct storage *self, const char *path, struct storage_hold **out,
                          lochan_error *err) {
    return lease_take(self, path, LEASE_ANY, out, err);
}

lochan_status remote_sync(struct storage *self, lochan_error *err) {
    (void)self, (void)err;
    return LOCHAN_OK;
}

lochan_status remote_note_durable(struct storage *self, const char *folder, lochan_error *err) {
    (void)folder;
    return remote_sync(self, err);
}
