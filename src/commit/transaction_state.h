/* What the transactions of writes and of plans share. */
#ifndef LOCHAN_COMMIT_TRANSACTION_STATE_H
#define LOCHAN_COMMIT_TRANSACTION_STATE_H

#include "commit/companion.h"
#include "commit/markers.h"
#include "commit/transaction.h"
#include "table/heartbeat.h"
#include "table/lock.h"

enum outcome { OUTCOME_NONE, OUTCOME_COMMITTED, OUTCOME_UNCERTAIN };

struct transaction {
    struct table *table;
    struct arena arena;
    struct instant_clock clock;
    char time[INSTANT_TEXT_BYTES];
    struct instant instant;
    struct table_lock *reservation; /* held from the choice of the time until the instant exists */
    struct heartbeat *heartbeat;
    struct timeline listing; /* see transaction_listing */
    enum outcome outcome;
    bool keeps_plan;    /* without a commit, the instant goes back to being requested */
    bool is_superseded; /* the instant's files are another writer's by now */

    pthread_mutex_t mutex;        /* for the rest */
    struct name_set files;        /* the paths that were announced */
    struct marker_list markers;   /* of those */
    struct buffer new_partitions; /* const char *, in `arena` */
};

/* One that has no instant yet. Close it also after a failure. */
lochan_status transaction_new(struct table *table, const char *action, struct transaction **out,
                              lochan_error *err);

/* A stretch of work under the table's lock. */
struct section {
    struct table_lock *lock;
    struct locked_table locked;
};

/* The section must be left, also after a failure. */
lochan_status transaction_enter(struct transaction *transaction, int64_t wait_ms,
                                struct section *section, lochan_error *err);
void transaction_leave(struct section *section);

/* Removes the announced files that the event's commit does not list, has the companions prepare,
 * and makes it all durable. */
lochan_status transaction_settle_files(const struct transaction *transaction,
                                       const struct table_event *event, lochan_error *err);

/* The commit itself: has the companions complete, chooses the completion time and publishes the
 * completed file of `action`. */
lochan_status transaction_complete(struct transaction *transaction, const struct section *section,
                                   const struct table_event *event, const char *action,
                                   struct bytes body, char completion[INSTANT_TEXT_BYTES],
                                   lochan_error *err);

#endif
