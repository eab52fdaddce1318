/* One write, from its requested instant to its commit or rollback. Its snapshot is the table's
 * timeline, on which it was planned. */
#ifndef LOCHAN_COMMIT_TRANSACTION_H
#define LOCHAN_COMMIT_TRANSACTION_H

#include "table/table.h"

struct transaction;

/* Under the table's lock: saves the table if it is new or has unsaved properties, rolls back dead
 * writes, and creates the instant. `replaces` makes it a replacecommit. Borrows `table`. */
lochan_status transaction_begin(struct table *table, bool replaces, struct transaction **out,
                                lochan_error *err);

/* transaction_begin in two halves, for a caller that has work to do meanwhile. The first chooses
 * the instant's time and keeps the lock. The second, on any thread, creates the instant and lets
 * go. */
lochan_status transaction_reserve(struct table *table, bool replaces, struct transaction **out,
                                  lochan_error *err);
lochan_status transaction_establish(struct transaction *transaction, lochan_error *err);

const char *transaction_instant(const struct transaction *transaction);
/* The timeline as the write last listed it under the lock, to begin or to commit. The caller may
 * move it. */
struct timeline *transaction_listing(struct transaction *transaction);

/* Announces the files that the write is about to create, so that a rollback finds them whatever
 * happens: writes their markers, and the marker of each new partition. Reads `partition`,
 * `file_name` and the two `previous_` members. A file that is announced need not be created. The
 * cost is one sync for the call. Thread-safe. */
lochan_status transaction_announce(struct transaction *transaction, const struct write_stat *files,
                                   size_t count, lochan_error *err);

/* What the write relied on, beyond the file groups that it wrote or replaced. */
struct read_set {
    /* Groups in which it found keys: a rival's change to one is a conflict. */
    const struct file_group_id *groups;
    size_t group_count;
    /* Groups whose log revives a deleted key. A compaction would take the key out of the base file,
     * where indexes look for it, so one that is planned meanwhile is a conflict. */
    const struct file_group_id *uncompacted;
    size_t uncompacted_count;
    /* Partitions in which it took keys to be absent: a rival's insert there is a conflict. */
    struct name_list absent_from;
    bool absent_from_table; /* the same for every partition, as a global index has it */
    /* Partitions of which it took in every row: any change there is a conflict. */
    struct name_list whole_partitions;
    bool whole_table;
    /* Only for a non-blocking write: the schema of its logs. It relied on nothing in a group that
     * it added a log to, unless that is among `groups` (appends.h). */
    const struct field *append_schema;
};

/* Makes the finished files durable, then under the lock checks for conflicts and commits. A rival
 * that changed the schema or has the same batch id is a conflict too. After LOCHAN_CONFLICT the
 * caller may close, refresh the table and plan again. */
lochan_status transaction_commit(struct transaction *transaction,
                                 const struct commit_metadata *metadata,
                                 const struct read_set *reads, char completion[INSTANT_TEXT_BYTES],
                                 lochan_error *err);

/* Unless the commit landed, or may have, removes every trace of the write. What cannot be removed
 * is left for the next writer, with a warning. */
void transaction_close(struct transaction *transaction);

/* The completed write with this batch id, or NULL. */
lochan_status commit_find_batch(const struct table *table, const char *batch_id,
                                const struct instant **out, lochan_error *err);

/* table_save under the table's lock. */
lochan_status commit_save_table(struct table *table, lochan_error *err);

#endif
