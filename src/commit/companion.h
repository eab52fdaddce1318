/* Companions: stores that follow a table's commits, such as its metadata table or an index that is
 * kept elsewhere. They hang on the open table, and every write and service tells them what it does.
 *
 * A commit calls, in this order, with (L) under the table's lock:
 *
 *   (L) admit, prepare, (L) complete, (L) the commit itself, committed
 *
 * If it fails after `admit`, `abort` follows instead; if its process dies, the next writer calls
 * `undo`. So nothing that `prepare` or `complete` stores may count until the instant has completed.
 * A clean has no `abort`: it stays pending, and several processes may finish it side by side.
 * Companions are called one after another, from one thread, and never in a dry run. */
#ifndef LOCHAN_COMMIT_COMPANION_H
#define LOCHAN_COMMIT_COMPANION_H

#include "commit/locked_table.h"
#include "commit/obsolete.h"

enum event_kind { EVENT_WRITE, EVENT_COMPACTION, EVENT_CLUSTERING, EVENT_CLEAN };

/* An instant that is about to complete. The table's timeline is the snapshot that it was planned
 * on, so view_slices gives the slices before it. */
struct table_event {
    enum event_kind kind;
    const char *time;
    const char *completion;               /* NULL before `committed` */
    const struct commit_metadata *commit; /* its files can be read; NULL for a clean */
    const struct obsolete_list *cleaned;  /* the files that a clean has deleted; otherwise NULL */
    /* From `complete` on: a rival has changed a group to which this non-blocking write adds a log.
     */
    bool shares_groups;
};

struct companion;

/* Any member may be NULL. A failure fails the operation, unless its comment says otherwise. */
struct companion_ops {
    /* (L) A write is about to create the table, which has its schema. */
    lochan_status (*vet)(struct companion *self, lochan_error *err);
    /* (L) A write or service is about to begin, and dead writes have been rolled back. */
    lochan_status (*admit)(struct companion *self, const struct locked_table *locked,
                           lochan_error *err);
    /* The place for heavy work. One storage_sync of the table's storage follows it. */
    lochan_status (*prepare)(struct companion *self, const struct table_event *event,
                             lochan_error *err);
    /* (L) No conflict was found, the metadata table's lists have been read again, and the commit
     * comes next. `locked->timeline` has the rivals that completed since the snapshot; for a
     * compaction or clustering the table's has them too. */
    lochan_status (*complete)(struct companion *self, const struct locked_table *locked,
                              const struct table_event *event, lochan_error *err);
    /* The commit has landed, and the lock is released. A failure becomes a warning. */
    lochan_status (*committed)(struct companion *self, const struct table_event *event,
                               lochan_error *err);
    /* This process gives up its pending instant, whose timeline files are still there. The lock is
     * not held. After a failure the instant stays pending, for the next writer to undo. */
    lochan_status (*abort)(struct companion *self, const char *time, lochan_error *err);
    /* (L) Nothing has changed yet, but the writes requested at or after `first` are about to be
     * undone although they are completed. `undo` or `restore` follows. */
    lochan_status (*retract)(struct companion *self, const struct locked_table *locked,
                             const char *first, bool restoring, lochan_error *err);
    /* (L) A pending instant is being undone, and its timeline files are still there. It may once
     * have been completed. `rollback` is the time of the rollback, or NULL if none is recorded. May
     * be called again after a crash. */
    lochan_status (*undo)(struct companion *self, const struct locked_table *locked,
                          const char *time, const char *rollback, lochan_error *err);
    /* (L) The writes requested after `savepoint` are gone, with their files, and the restore of
     * `time` is about to complete. `undo` is not called for them. May be called again. */
    lochan_status (*restore)(struct companion *self, const struct locked_table *locked,
                             const char *savepoint, const char *time, lochan_error *err);
    /* A rollback or restore that the user asked for has ended, and the lock is released. */
    void (*undone)(struct companion *self);
    /* Sets `time` to the first requested time that must stay on the active timeline, or leaves
     * it empty. It only reads, for it is also asked in a dry run, without the lock. */
    lochan_status (*limit_archival)(struct companion *self, const struct locked_table *locked,
                                    char time[INSTANT_TEXT_BYTES], lochan_error *err);
    /* Frees the companion. */
    void (*close)(struct companion *self);
};

/* The first member of a companion's own struct. */
struct companion {
    const struct companion_ops *ops;
    struct companion *next;
};

/* Moves `companion`. Companions are called in the order of their attachment. */
void companions_attach(struct table *table, struct companion *companion);
/* The companion with these functions, or NULL. */
struct companion *companions_find(const struct table *table, const struct companion_ops *ops);
/* Comes before table_close. `table` may be NULL. */
void companions_close(struct table *table);

/* Each calls that function of every companion. */
lochan_status companions_vet(const struct table *table, lochan_error *err);
lochan_status companions_admit(const struct locked_table *locked, lochan_error *err);
lochan_status companions_prepare(const struct table *table, const struct table_event *event,
                                 lochan_error *err);
lochan_status companions_complete(const struct locked_table *locked,
                                  const struct table_event *event, lochan_error *err);
void companions_committed(const struct table *table, const struct table_event *event);
lochan_status companions_abort(const struct table *table, const char *time, lochan_error *err);
lochan_status companions_retract(const struct locked_table *locked, const char *first,
                                 bool restoring, lochan_error *err);
lochan_status companions_undo(const struct locked_table *locked, const char *time,
                              const char *rollback, lochan_error *err);
lochan_status companions_restore(const struct locked_table *locked, const char *savepoint,
                                 const char *time, lochan_error *err);
void companions_undone(const struct table *table);
/* The earliest of their limits, or an empty text. */
lochan_status companions_limit_archival(const struct locked_table *locked,
                                        char time[INSTANT_TEXT_BYTES], lochan_error *err);

#endif
