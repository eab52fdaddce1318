/* The transaction of a compaction or clustering. Its requested file is a plan, which any writer may
 * carry out, so it is either made here or taken over. */
#ifndef LOCHAN_COMMIT_PLAN_TRANSACTION_H
#define LOCHAN_COMMIT_PLAN_TRANSACTION_H

#include "commit/transaction.h"
#include "table/instant_file.h"

/* Both hooks run under the table's lock, with the table just reloaded. */
struct plan_hooks {
    /* Sets `record` to a new plan, or leaves it NULL if there is nothing to do. */
    lochan_status (*propose)(void *argument, json_t **record, lochan_error *err);
    /* Fails if the files that were written may no longer be committed. */
    lochan_status (*verify)(void *argument, lochan_error *err);
    void *argument;
};

/* `action` is "compaction" or "clustering". Both functions set `out` to NULL if there is no plan,
 * and otherwise `record` to the plan, which the caller owns. */

/* Makes a plan. If the transaction is closed without a commit, the plan is withdrawn. */
lochan_status plan_begin(struct table *table, const char *action, struct plan_hooks hooks,
                         json_t **record, struct transaction **out, lochan_error *err);

/* Takes over the oldest pending plan that nobody is running, and removes what an earlier attempt
 * wrote. Hudi runs a plan without a heartbeat, so one that it has started counts as running for an
 * hour, unless `insist` is set. If the transaction is closed without a commit, the plan stays. */
lochan_status plan_resume(struct table *table, const char *action, bool insist, json_t **record,
                          struct transaction **out, lochan_error *err);

/* Has a new plan stay pending when its transaction is closed. */
void plan_keep(struct transaction *transaction);

/* As transaction_commit. The commit carries the table's schema as it is under the lock. */
lochan_status plan_commit(struct transaction *transaction, struct commit_metadata metadata,
                          struct plan_hooks hooks, char completion[INSTANT_TEXT_BYTES],
                          lochan_error *err);

#endif
