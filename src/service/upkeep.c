#include "commit/rollback.h"
#include "service/archive.h"
#include "service/clean.h"
#include "service/retention.h"
#include "service/service.h"

/* Returns whether the services should go on. */
static bool settle(const struct table *table, const char *service, lochan_status status,
                   const lochan_error *problem) {
    if (status != LOCHAN_OK)
        context_warn(
            table->context,
            "the write is committed, but %s failed and will be tried again after the next: %s",
            service, problem->message);
    return status != LOCHAN_CANCELLED;
}

static lochan_status run(struct table *table, service_function *service,
                         struct service_result *result, lochan_error *err) {
    TRY(service(table, result, err));
    return *result->instant ? table_reload(table, err) : LOCHAN_OK;
}

static lochan_status clean(struct table *table, struct upkeep_result *upkeep, lochan_error *err) {
    struct clean_result result = {0};
    lochan_status status = clean_if_due(table, &result, err);
    memcpy(upkeep->clean, result.instant, sizeof upkeep->clean);
    removal_release(&result.removal);
    return status;
}

void upkeep_after_write(struct table *table, bool in_background, struct upkeep_result *result) {
    lochan_error problem;
    retention_foresee(table);
    lochan_status status = table_reload_after_commit(table, &problem);
    settle(table, "the table's upkeep", status, &problem);
    if (status != LOCHAN_OK) return;
    if (!settle(table, "compaction", run(table, compact_if_due, &result->compaction, &problem),
                &problem))
        return;
    if (!settle(table, "clustering", run(table, cluster_if_due, &result->clustering, &problem),
                &problem))
        return;
    if (!settle(table, "cleaning", clean(table, result, &problem), &problem)) return;
    settle(table, "archival", archive_if_due(table, in_background, &problem), &problem);
}
