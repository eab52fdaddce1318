/* Deleting the files that the table's retention no longer covers. */
#ifndef LOCHAN_SERVICE_CLEAN_H
#define LOCHAN_SERVICE_CLEAN_H

#include "commit/rollback.h"

/* Starts out zeroed. The caller releases `removal`. */
struct clean_result {
    /* Of the last clean that was carried out; empty if there was none. */
    char instant[INSTANT_TEXT_BYTES], completion[INSTANT_TEXT_BYTES];
    uint64_t resumed; /* cleans that were already pending */
    struct removal removal;
};

/* Finishes the pending cleans, then looks at every partition. Follows the setting `dry_run`. */
lochan_status clean_table(struct table *table, struct clean_result *result, lochan_error *err);

/* The same after a write, if cleaning is automatic, and only where files can have become obsolete.
 */
lochan_status clean_if_due(struct table *table, struct clean_result *result, lochan_error *err);

#endif
