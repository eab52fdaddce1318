/* The lock has two parts, taken in this order.
 *
 * The guard is a file that the kernel locks. It orders lochan's writers, and is free the moment its
 * holder dies.
 *
 * A claim is the file `lock` of Hudi's FileSystemBasedLockProvider: whoever creates it has the
 * lock. Hudi leaves it empty and lochan signs it. A signed claim that the holder of the guard finds
 * can only be a dead writer's, and is removed.
 *
 * On remote storage the guard is a lease. Where Hudi locks with a lease too, as on S3, the guard is
 * the file of its StorageBasedLockProvider, and no claim is needed. */
#include "table/lock.h"

#include <time.h>

#include "base/memory.h"
#include "base/system.h"

#define SIGNATURE "lochan "
#define TABLE_GUARD ".hoodie/.locks/lochan"
#define HUDI_LEASE ".hoodie/.locks/table_lock.json"
/* In a folder that the user names, which several tables may share. */
#define FOLDER_GUARD ".lochan-guard"

enum { EXPIRY_MS = 60000, MAX_PAUSE_MS = 10, REMOTE_PAUSE_FACTOR = 10, PROGRESS_AFTER_MS = 200 };

struct claim {
    const char *path;
    bool expires;
};

/* Hudi uses the first when it is given the provider's class, and the second, with an expiry of a
 * minute, when it chooses the provider itself. */
static const struct claim table_claims[] = {{".hoodie/lock", false}, {".hoodie/.aux/lock", true}};
static const struct claim folder_claims[] = {{"lock", false}};

struct table_lock {
    const struct table *table;
    struct storage_hold *table_guard, *folder_guard;
    struct storage *place; /* of the claims: the table's, or the named folder's and owned */
    const struct claim *claims;
    size_t claim_count, claims_made;
    char signature[sizeof SIGNATURE + UUID_TEXT_BYTES];
    double started;
    int64_t wait_ms, pause_ms;
};

/* Sleeps before another attempt, or gives up. */
static lochan_status pause_for(struct table_lock *lock, const struct storage *storage,
                               const char *path, const char *holder, lochan_error *err) {
    int64_t waited_ms = (int64_t)((system_seconds() - lock->started) * 1000);
    if (waited_ms >= lock->wait_ms)
        return error_set(
            err, LOCHAN_CONFLICT,
            "the table is still locked after %lld ms (hoodie.write.lock.wait_time_ms): "
            "%s/%s is held by %s",
            (long long)lock->wait_ms, storage_location(storage), path, holder);
    if (waited_ms >= PROGRESS_AFTER_MS)
        TRY(context_progress(lock->table->context, "waiting for the lock", 0, 0, err));
    lock->pause_ms = MIN(lock->pause_ms + 1, MAX_PAUSE_MS);
    system_sleep_ms(lock->pause_ms * (storage_is_remote(storage) ? REMOTE_PAUSE_FACTOR : 1));
    return LOCHAN_OK;
}

/* The guard is never removed: a writer that had it open would lock a file that others cannot see.
 */
lochan_status lock_hold_guard(struct storage *storage, const char *path, struct storage_hold **out,
                              lochan_error *err) {
    lochan_status status = storage_hold(storage, path, out, err);
    if (status != LOCHAN_NOT_FOUND) return status;
    status = storage_put(storage, path, (struct bytes){0}, STORAGE_PUBLISH_FLEETING, err);
    if (status != LOCHAN_EXISTS) TRY(status);
    return storage_hold(storage, path, out, err);
}

static lochan_status hold_guard(struct table_lock *lock, struct storage *storage, const char *path,
                                struct storage_hold **out, lochan_error *err) {
    lochan_status status = lock_hold_guard(storage, path, out, err);
    const char *holder = storage_is_remote(storage)
                             ? "another writer, whose lease has not run out"
                             : "another lochan writer, which is still running";
    while (status == LOCHAN_CONFLICT) {
        TRY(pause_for(lock, storage, path, holder, err));
        status = storage_hold(storage, path, out, err);
    }
    return status;
}

static lochan_status claim_starts_with(const struct table_lock *lock, const struct claim *claim,
                                       const char *text, bool *does, lochan_error *err) {
    struct arena scratch = {0};
    struct bytes body;
    lochan_status status = storage_read_all(lock->place, claim->path, &scratch, &body, err);
    body.size = MIN(body.size, strlen(text));
    *does = bytes_is(body, text);
    arena_release(&scratch);
    return status;
}

static int64_t uptime_ms(void) {
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return (int64_t)uptime.tv_sec * 1000;
}

static lochan_status is_abandoned(const struct table_lock *lock, const struct claim *claim,
                                  bool *abandoned, lochan_error *err) {
    TRY(claim_starts_with(lock, claim, SIGNATURE, abandoned, err));
    if (*abandoned) return LOCHAN_OK;
    struct storage_entry entry;
    TRY(storage_stat(lock->place, claim->path, &entry, err));
    /* A power cut can leave any claim behind, and one of ours without its signature. */
    int64_t age_ms = storage_clock_ms(lock->place) - entry.modified_ms;
    bool predates_boot = !storage_is_remote(lock->place) && age_ms > uptime_ms();
    *abandoned = age_ms > EXPIRY_MS && (claim->expires || predates_boot);
    /* The table's properties can name any folder, where a file with content may be no claim. */
    if (lock->place != lock->table->storage && entry.size) *abandoned = false;
    return LOCHAN_OK;
}

static lochan_status make_claim(struct table_lock *lock, const struct claim *claim,
                                lochan_error *err) {
    for (;;) {
        lochan_status status = storage_put(lock->place, claim->path, bytes_of(lock->signature),
                                           STORAGE_PUBLISH_FLEETING, err);
        if (status != LOCHAN_EXISTS) return status;
        bool abandoned = false;
        status = is_abandoned(lock, claim, &abandoned, err);
        if (status != LOCHAN_NOT_FOUND) TRY(status);
        TRY(abandoned ? storage_discard(lock->place, claim->path, err)
                      : pause_for(lock, lock->place, claim->path,
                                  "a Hudi writer; if none is running, delete that file", err));
    }
}

static const char *guard_of(const struct storage *storage) {
    return storage_has_hudi_lease(storage) ? HUDI_LEASE : TABLE_GUARD;
}

void lock_foresee(const struct table *table) {
    if (table->exists && table->operation != OPERATION_READ && !table->settings.dry_run)
        storage_foresee_hold(table->storage, guard_of(table->storage));
}

static lochan_status take_parts(struct table_lock *lock, lochan_error *err) {
    memcpy(lock->signature, SIGNATURE, sizeof SIGNATURE);
    TRY(system_uuid(lock->signature + strlen(SIGNATURE), err));
    if (storage_has_hudi_lease(lock->place)) lock->claim_count = 0;
    TRY(hold_guard(lock, lock->place, guard_of(lock->place), &lock->table_guard, err));
    const char *folder = lock->table->settings.lock_folder;
    if (folder) {
        lock->claims = folder_claims;
        lock->claim_count = COUNT_OF(folder_claims);
        TRY(error_wrap(err, storage_open(folder, &lock->place, err), "the lock's folder"));
        if (storage_has_hudi_lease(lock->place))
            return error_set(err, LOCHAN_UNSUPPORTED,
                             "hoodie.write.lock.filesystem.path=%s: Hudi cannot lock there",
                             folder);
        storage_configure(lock->place, &lock->table->settings.storage);
        TRY(hold_guard(lock, lock->place, FOLDER_GUARD, &lock->folder_guard, err));
    }
    /* Counted before it is made, since a put that fails may have landed. */
    while (lock->claims_made < lock->claim_count)
        TRY(make_claim(lock, &lock->claims[lock->claims_made++], err));
    return LOCHAN_OK;
}

lochan_status lock_acquire(const struct table *table, int64_t wait_ms, struct table_lock **out,
                           lochan_error *err) {
    *out = NULL;
    struct table_lock *lock = mem_alloc(sizeof *lock);
    if (!lock) return error_no_memory(err);
    *lock = (struct table_lock){.table = table,
                                .place = table->storage,
                                .claims = table_claims,
                                .claim_count = COUNT_OF(table_claims),
                                .started = system_seconds(),
                                .wait_ms = wait_ms};
    lochan_status status = take_parts(lock, err);
    if (status == LOCHAN_OK)
        *out = lock;
    else
        lock_release(lock);
    return status;
}

lochan_status lock_check(const struct table_lock *lock, lochan_error *err) {
    for (size_t i = 0; i < lock->claim_count; i++) {
        bool is_ours;
        lochan_status status =
            claim_starts_with(lock, &lock->claims[i], lock->signature, &is_ours, err);
        if (status != LOCHAN_NOT_FOUND) TRY(status);
        if (!is_ours)
            return error_set(err, LOCHAN_CONFLICT, "another writer removed the lock %s/%s",
                             storage_location(lock->place), lock->claims[i].path);
    }
    return LOCHAN_OK;
}

void lock_release(struct table_lock *lock) {
    if (!lock) return;
    while (lock->claims_made) {
        const struct claim *claim = &lock->claims[--lock->claims_made];
        lochan_error problem;
        bool is_ours;
        lochan_status status = claim_starts_with(lock, claim, lock->signature, &is_ours, &problem);
        if (is_ours) status = storage_discard(lock->place, claim->path, &problem);
        if (status != LOCHAN_OK && status != LOCHAN_NOT_FOUND)
            context_warn(lock->table->context, "the lock file is left for the next write: %s",
                         problem.message);
    }
    storage_hold_release(lock->folder_guard);
    if (lock->place != lock->table->storage) storage_close(lock->place);
    storage_hold_release(lock->table_guard);
    mem_free(lock);
}
