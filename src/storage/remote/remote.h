/* What storage behind a network shares: leases in place of the kernel's locks, a cache under its
 * readers, and threads that wait for replies side by side.
 *
 * A back end's struct begins with `struct remote`. It fills in storage_ops, with the remote_*
 * functions below for those they name, and the few calls of remote_ops that they are built on.
 * Opening touches nothing, not even libcurl: connect on first use. */
#ifndef LOCHAN_STORAGE_REMOTE_REMOTE_H
#define LOCHAN_STORAGE_REMOTE_REMOTE_H

#include "storage/backend.h"
#include "storage/remote/forecast.h"

/* Tells one content of a file from its others. Empty for a file that is missing. */
struct remote_version {
    char text[128];
};

struct remote_file {
    uint64_t size;
    struct remote_version version;
};

/* Each retries what is transient. A missing file is LOCHAN_NOT_FOUND. */
struct remote_ops {
    /* The whole file as it is now, with a NUL after it. `version` may be NULL. */
    lochan_status (*fetch)(struct remote *self, const char *path, struct arena *arena,
                           struct bytes *body, struct remote_version *version, lochan_error *err);
    /* If the file is at `*version`, gives it `body` in one step and updates `*version`; else
     * LOCHAN_CONFLICT. No two calls pass the same body. After any failure the caller fetches the
     * file, so a lost reply needs no care here. It is not fenced. */
    lochan_status (*swap)(struct remote *self, const char *path, struct bytes body,
                          struct remote_version *version, int64_t deadline_ms, lochan_error *err);
    /* The last `limit` bytes, or all of a smaller file. */
    lochan_status (*read_tail)(struct remote *self, const char *path, void *into, size_t limit,
                               struct remote_file *about, lochan_error *err);
    /* The range lies within the file. LOCHAN_NOT_FOUND too if it is known to be another by now. */
    lochan_status (*read_range)(struct remote *self, const char *path,
                                const struct remote_file *about, uint64_t offset, void *into,
                                size_t size, lochan_error *err);
    /* Checks once that swaps can be relied on, given the path of the first. May be NULL. */
    lochan_status (*vet_swaps)(struct remote *self, const char *path, lochan_error *err);
    /* A put makes no temporary file. */
    bool puts_in_place;
    /* A folder is no more than the start of its files' names. */
    bool is_flat;
    /* Hudi's writers lock a table here with a lease, and not by creating a file. */
    bool has_hudi_lease;
};

struct lease_list {
    pthread_mutex_t mutex;
    struct lease *first;
    /* A lease is given up, or read ahead of need, in the background. Once that has ended, its
     * version spares a read if it is taken next and nobody has touched it. */
    pthread_mutex_t idle_mutex;
    struct lease *idle;
};

struct remote {
    struct storage base;
    const struct remote_ops *ops;
    struct storage_settings settings;
    _Atomic bool is_configured;
    struct lease_list leases;
    struct forecast_list forecasts;
    struct block_cache *cache;
    _Atomic int64_t in_flight_until_ms;
    _Atomic int64_t clock_error_ms; /* to add to this machine's clock */
    pthread_mutex_t pool_mutex;
    struct pool *pool;
};

/* For a zeroed struct. `location` is borrowed. Release it also after a failure, and before
 * the connections, which it may still be using. */
lochan_status remote_init(struct remote *self, const struct storage_ops *ops,
                          const struct remote_ops *remote_ops, const char *location,
                          lochan_error *err);
void remote_release(struct remote *self);
/* Sets `count` to the value of the setting `name`, unless that is NULL. */
lochan_status remote_read_count(const char *name, const char *text, int64_t *count,
                                lochan_error *err);

/* To be called before each attempt at a request that changes what others see, but for `swap`.
 * LOCHAN_CONFLICT if a lease of this storage is lost. Else the attempt must end within
 * `*timeout_ms`, which is 0 if no lease is held. */
lochan_status remote_fence(struct remote *self, int64_t *timeout_ms, lochan_error *err);
/* Says that such a request was given up without an answer, and so may yet take effect. The leases
 * that are held are then left to run out. */
void remote_note_in_flight(struct remote *self);

/* Leases go by the server's clock, as far as it is known, so that a machine whose own is wrong
 * does not take what is still held. `date` is the Date header of a reply that has just come, to a
 * request sent at `sent_ms` by this machine's clock. */
void remote_note_clock(struct remote *self, struct bytes date, int64_t sent_ms);
int64_t remote_clock_ms(const struct remote *self);

/* ---- For storage_ops ---- */

lochan_status remote_read_all(struct storage *self, const char *path, struct arena *arena,
                              struct bytes *out, lochan_error *err);
lochan_status remote_open_reader(struct storage *self, const char *path,
                                 struct storage_reader **out, lochan_error *err);
lochan_status remote_hold(struct storage *self, const char *path, struct storage_hold **out,
                          lochan_error *err);
/* A write is durable once it is answered, so these two do nothing. */
lochan_status remote_sync(struct storage *self, lochan_error *err);
lochan_status remote_note_durable(struct storage *self, const char *folder, lochan_error *err);

/* ---- For storage.c ---- */

/* Before `path` is written or removed: drops what is cached of it, and ends a lease on it. */
lochan_status remote_before_change(struct remote *self, const char *path, bool is_tree,
                                   lochan_error *err);
lochan_status remote_open_below(struct storage *parent, const char *folder, const char *location,
                                struct storage **out, lochan_error *err);

#endif
