/* A lease changes hands, is renewed and is given up only by swapping the version that was last seen
 * for a new one. So its owner cannot renew it once another has taken it, however long it slept.
 *
 * Every change that a storage makes is fenced by all the leases it holds: an attempt starts only
 * with a third of each lease left, and is given up while a tenth still is. That tenth is what
 * remains for clocks that differ and for a request that the server carries out late. */
#include "storage/remote/lease.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/wait.h"
#include "storage/remote/remote.h"

/* As Hudi allows. */
enum { CLOCK_DRIFT_MS = 500 };

struct lease {
    struct storage_hold base;
    struct remote *remote;
    struct lease *next;
    char owner[UUID_TEXT_BYTES];
    /* By two clocks here: one may be set back, and the other stands still while the machine sleeps.
     */
    _Atomic int64_t until_ms, until_steady_ms;
    _Atomic bool is_lost, is_left; /* one that is left is not written again */

    pthread_mutex_t mutex; /* held while the file is written, and for the rest */
    struct remote_version version;
    int64_t written_until_ms;
    pthread_cond_t wake;
    pthread_t thread;
    bool stopping;
    bool is_free; /* at `version` */
    char path[];
};

struct terms {
    enum lease_state state;
    int64_t until_ms;
    bool is_ours;
};

static struct terms read_terms(const struct storage *storage, struct bytes file,
                               const char *our_name) {
    json_t *object = file.size ? json_loadb((const char *)file.data, file.size, 0, NULL) : NULL;
    struct terms terms = {.state = LEASE_NONE};
    int expired;
    json_int_t until;
    const char *owner;
    if (object && json_unpack(object, "{s:b,s:I,s:s}", "expired", &expired, "validUntil", &until,
                              "owner", &owner) == 0) {
        bool is_over = storage_clock_ms(storage) - CLOCK_DRIFT_MS > until;
        terms.state = expired ? LEASE_GIVEN_UP : is_over ? LEASE_RUN_OUT : LEASE_RUNNING;
        terms.until_ms = until;
        terms.is_ours = strcmp(owner, our_name) == 0;
    }
    json_decref(object);
    return terms;
}

enum lease_state lease_state_of(const struct storage *storage, struct bytes file) {
    return read_terms(storage, file, "").state;
}

static int64_t steady_ms(void) { return (int64_t)(system_seconds() * 1000); }

static int64_t left_ms(const struct lease *lease) {
    return MIN(lease->until_ms - system_clock_ms(), lease->until_steady_ms - steady_ms());
}

/* Reads the file and takes on its version. */
static lochan_status look(struct lease *lease, struct terms *out, lochan_error *err) {
    struct arena scratch = {0};
    struct bytes file;
    struct remote_version version = {""};
    lochan_status status =
        lease->remote->ops->fetch(lease->remote, lease->path, &scratch, &file, &version, err);
    *out = status == LOCHAN_OK ? read_terms(&lease->remote->base, file, lease->owner)
                               : (struct terms){.state = LEASE_NONE};
    if (status == LOCHAN_OK || status == LOCHAN_NOT_FOUND) lease->version = version;
    arena_release(&scratch);
    return status;
}

static lochan_status held_by_another(const struct lease *lease, lochan_error *err) {
    return error_set(err, LOCHAN_CONFLICT, "%s/%s is held", lease->remote->base.location,
                     lease->path);
}

/* LOCHAN_CONFLICT if the file turns out not to be ours. */
static lochan_status write_terms(struct lease *lease, bool gives_up, lochan_error *err) {
    struct remote *remote = lease->remote;
    int64_t length_ms = remote->settings.lease_ms, until_steady_ms = steady_ms() + length_ms;
    int64_t until_here_ms = system_clock_ms() + length_ms;
    int64_t until_ms = MAX(remote_clock_ms(remote) + length_ms, lease->written_until_ms + 1);
    lease->written_until_ms = until_ms;
    char body[128];
    (void)snprintf(body, sizeof body,
                   "{\"expired\":%s,\"validUntil\":%" PRId64 ",\"owner\":\"%s\"}",
                   gives_up ? "true" : "false", until_ms, lease->owner);
    /* The second round is for a file that an earlier write changed without our hearing of it. */
    for (int round = 0;; round++) {
        lochan_status status = remote->ops->swap(remote, lease->path, bytes_of(body),
                                                 &lease->version, length_ms / 3, err);
        if (status == LOCHAN_OK) break;
        if (status != LOCHAN_CONFLICT && status != LOCHAN_IO) return status;
        struct terms terms;
        lochan_status found = look(lease, &terms, status == LOCHAN_IO ? NULL : err);
        if (found != LOCHAN_OK && found != LOCHAN_NOT_FOUND) return LOCHAN_IO;
        if (terms.is_ours && terms.until_ms == until_ms) break;
        bool is_first = !lease->until_ms;
        if (!terms.is_ours)
            return is_first && status == LOCHAN_IO ? status : held_by_another(lease, err);
        if (round)
            return error_wrap(err, LOCHAN_IO, "renewing %s/%s", remote->base.location, lease->path);
    }
    lease->until_ms = until_here_ms;
    lease->until_steady_ms = until_steady_ms;
    return LOCHAN_OK;
}

/* With the lease's mutex held. One that has lapsed is read first: its file may have been removed,
 * and some stores let a swap of a missing file succeed. */
static void renew(struct lease *lease) {
    if (lease->is_lost || lease->is_left) return;
    if (left_ms(lease) < lease->remote->settings.lease_ms / 10) {
        struct remote_version known = lease->version;
        struct terms terms;
        lochan_status status = look(lease, &terms, NULL);
        lease->version = known;
        lease->is_lost = !terms.is_ours && (status == LOCHAN_OK || status == LOCHAN_NOT_FOUND);
        if (!terms.is_ours) return;
    }
    if (write_terms(lease, false, NULL) == LOCHAN_CONFLICT) lease->is_lost = true;
}

static void *keep(void *argument) {
    struct lease *lease = argument;
    pthread_mutex_lock(&lease->mutex);
    while (!lease->stopping)
        if (wait_runs_out(&lease->wake, &lease->mutex, lease->remote->settings.renew_ms) &&
            !lease->stopping)
            renew(lease);
    /* If it cannot be given up, it runs out. */
    lease->is_free = !lease->is_lost && !lease->is_left && left_ms(lease) > 0 &&
                     write_terms(lease, true, NULL) == LOCHAN_OK;
    pthread_mutex_unlock(&lease->mutex);
    return NULL;
}

/* ---- Fencing. The list's mutex is held. ---- */

static lochan_status time_for_attempt(struct lease *lease, int64_t *out, lochan_error *err) {
    int64_t length_ms = lease->remote->settings.lease_ms;
    if (left_ms(lease) < length_ms / 3) {
        pthread_mutex_lock(&lease->mutex);
        if (left_ms(lease) < length_ms / 3) renew(lease);
        pthread_mutex_unlock(&lease->mutex);
    }
    int64_t left = left_ms(lease);
    *out = left - length_ms / 10;
    if (!lease->is_lost && left >= length_ms / 3) return LOCHAN_OK;
    return error_set(err, LOCHAN_CONFLICT, "the lease %s/%s %s", lease->remote->base.location,
                     lease->path,
                     lease->is_lost ? "ran out and was taken by another writer"
                                    : "could not be renewed in time");
}

lochan_status remote_fence(struct remote *self, int64_t *timeout_ms, lochan_error *err) {
    *timeout_ms = 0;
    lochan_status status = LOCHAN_OK;
    pthread_mutex_lock(&self->leases.mutex);
    for (struct lease *each = self->leases.first; each && status == LOCHAN_OK; each = each->next) {
        int64_t allowed_ms;
        status = time_for_attempt(each, &allowed_ms, err);
        *timeout_ms = *timeout_ms ? MIN(*timeout_ms, allowed_ms) : allowed_ms;
    }
    pthread_mutex_unlock(&self->leases.mutex);
    return status;
}

static void leave(struct lease *lease) {
    pthread_mutex_lock(&lease->mutex);
    lease->is_left = true;
    pthread_mutex_unlock(&lease->mutex);
}

void leases_let_run_out(struct remote *remote) {
    pthread_mutex_lock(&remote->leases.mutex);
    for (struct lease *each = remote->leases.first; each; each = each->next) leave(each);
    pthread_mutex_unlock(&remote->leases.mutex);
}

static void unlink_lease(struct lease *lease) {
    struct lease **link = &lease->remote->leases.first;
    while (*link && *link != lease) link = &(*link)->next;
    if (*link) *link = lease->next;
}

void leases_settle(struct remote *remote, const char *path) {
    pthread_mutex_lock(&remote->leases.idle_mutex);
    bool is_busy = remote->leases.idle && strcmp(remote->leases.idle->path, path) == 0;
    pthread_mutex_unlock(&remote->leases.idle_mutex);
    if (is_busy) leases_finish(remote);
}

lochan_status leases_end_at(struct remote *remote, const char *path, lochan_error *err) {
    leases_settle(remote, path);
    pthread_mutex_lock(&remote->leases.mutex);
    struct lease *lease = remote->leases.first;
    while (lease && strcmp(lease->path, path) != 0) lease = lease->next;
    lochan_status status = lease ? time_for_attempt(lease, &(int64_t){0}, err) : LOCHAN_OK;
    if (lease && status == LOCHAN_OK) {
        leave(lease);
        unlink_lease(lease);
    }
    pthread_mutex_unlock(&remote->leases.mutex);
    return status;
}

/* ---- Taking and giving up ---- */

static void free_lease(struct lease *lease) {
    pthread_cond_destroy(&lease->wake);
    pthread_mutex_destroy(&lease->mutex);
    mem_free(lease);
}

/* Waits for the idle lease, and puts `next` in its place. Returns whether it is free and at the
 * path of `heir`, which then takes on its version. Both may be NULL. */
static bool replace_idle(struct remote *remote, struct lease *next, struct lease *heir) {
    pthread_mutex_lock(&remote->leases.idle_mutex);
    struct lease *idle = remote->leases.idle;
    remote->leases.idle = next;
    if (idle) pthread_join(idle->thread, NULL);
    pthread_mutex_unlock(&remote->leases.idle_mutex);
    bool is_known = idle && idle->is_free && heir && strcmp(idle->path, heir->path) == 0;
    if (is_known) heir->version = idle->version;
    if (idle) free_lease(idle);
    return is_known;
}

void leases_finish(struct remote *remote) { replace_idle(remote, NULL, NULL); }

static void release(struct storage_hold *self) {
    struct lease *lease = (struct lease *)self;
    struct remote *remote = lease->remote;
    forecasts_void(&remote->forecasts);
    pthread_mutex_lock(&remote->leases.mutex);
    unlink_lease(lease);
    pthread_mutex_unlock(&remote->leases.mutex);
    pthread_mutex_lock(&lease->mutex);
    bool is_left = lease->is_left;
    lease->stopping = true;
    pthread_cond_signal(&lease->wake);
    pthread_mutex_unlock(&lease->mutex);
    if (is_left) {
        pthread_join(lease->thread, NULL);
        free_lease(lease);
    } else {
        replace_idle(remote, lease, NULL);
    }
}

static struct lease *new_lease(struct remote *remote, const char *path) {
    size_t path_size = strlen(path) + 1;
    struct lease *lease = mem_calloc(1, sizeof *lease + path_size);
    if (!lease) return NULL;
    lease->base.release = release;
    lease->remote = remote;
    memcpy(lease->path, path, path_size);
    pthread_mutex_init(&lease->mutex, NULL);
    pthread_cond_init(&lease->wake, NULL);
    return lease;
}

static lochan_status vet_swaps(const struct lease *lease, lochan_error *err) {
    const struct remote_ops *ops = lease->remote->ops;
    return ops->vet_swaps ? ops->vet_swaps(lease->remote, lease->path, err) : LOCHAN_OK;
}

static void *look_ahead(void *argument) {
    struct lease *lease = argument;
    struct terms terms;
    lease->is_free = look(lease, &terms, NULL) == LOCHAN_OK && terms.state == LEASE_GIVEN_UP &&
                     vet_swaps(lease, NULL) == LOCHAN_OK;
    return NULL;
}

void storage_foresee_hold(struct storage *storage, const char *path) {
    struct lease *lease = storage->remote ? new_lease(storage->remote, path) : NULL;
    if (lease && pool_start_thread(&lease->thread, look_ahead, lease))
        replace_idle(storage->remote, lease, NULL);
    else if (lease)
        free_lease(lease);
}

static lochan_status acquire(struct lease *lease, enum lease_wish wish, lochan_error *err) {
    const char *location = lease->remote->base.location;
    bool is_known = wish != LEASE_NEW && replace_idle(lease->remote, NULL, lease);
    TRY(vet_swaps(lease, err));
    if (wish == LEASE_NEW || is_known) {
        lochan_status status = write_terms(lease, false, err);
        if (status != LOCHAN_CONFLICT) return status;
        if (wish == LEASE_NEW)
            return error_set(err, LOCHAN_EXISTS, "%s/%s exists", location, lease->path);
    }
    struct terms terms;
    lochan_status status = look(lease, &terms, err);
    if (status != LOCHAN_NOT_FOUND || wish == LEASE_EXISTING) TRY(status);
    if (status == LOCHAN_OK && terms.state == LEASE_NONE)
        return error_set(err, LOCHAN_CORRUPT, "%s/%s is no lease; if no writer runs, delete it",
                         location, lease->path);
    return terms.state == LEASE_RUNNING ? held_by_another(lease, err)
                                        : write_terms(lease, false, err);
}

lochan_status lease_take(struct storage *storage, const char *path, enum lease_wish wish,
                         struct storage_hold **out, lochan_error *err) {
    *out = NULL;
    struct lease *lease = new_lease(storage->remote, path);
    if (!lease) return error_no_memory(err);
    lochan_status status = system_uuid(lease->owner, err);
    if (status == LOCHAN_OK) status = acquire(lease, wish, err);
    if (status == LOCHAN_OK && !pool_start_thread(&lease->thread, keep, lease))
        status = error_set(err, LOCHAN_IO, "no thread could be started to renew %s", path);
    if (status != LOCHAN_OK) {
        free_lease(lease);
        return status;
    }
    forecasts_void(&lease->remote->forecasts);
    struct lease_list *list = &lease->remote->leases;
    pthread_mutex_lock(&list->mutex);
    lease->next = list->first;
    list->first = lease;
    pthread_mutex_unlock(&list->mutex);
    *out = &lease->base;
    return LOCHAN_OK;
}
