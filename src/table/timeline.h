/* A table's active timeline, as one listing saw it. */
#ifndef LOCHAN_TABLE_TIMELINE_H
#define LOCHAN_TABLE_TIMELINE_H

#include "storage/storage.h"

/* Room for any instant time and its NUL. */
#define INSTANT_TEXT_BYTES 32

enum instant_state { INSTANT_REQUESTED, INSTANT_INFLIGHT, INSTANT_COMPLETED };

struct instant {
    const char *time;       /* the requested time */
    const char *completion; /* NULL while it is pending */
    const char *action;     /* as the name of its most advanced file has it: "commit", "rollback" */
    enum instant_state state;
};

struct timeline {
    struct arena arena;
    struct instant *instants; /* by requested time */
    size_t count;
    const char *folder;
    /* Private: what timeline_load learns from the replacecommits. */
    struct replaced_groups *replaced;
};

/* `folder` is the timeline's, such as ".hoodie/timeline". Releasing is safe after a failure, and
 * on a zeroed timeline. */
lochan_status timeline_load(struct storage *storage, const char *folder, struct timeline *out,
                            lochan_error *err);
void timeline_release(struct timeline *timeline);

/* One file that a commit wrote. */
struct write_stat {
    const char *partition, *file_id, *file_name;
    const char *previous_instant, *previous_file_name; /* NULL for a new file group */
    uint64_t rows, inserts, updates, deletes, size_bytes, milliseconds;
};

struct file_group_id {
    const char *partition, *file_id;
};

/* What lochan reads and writes of a commit's or replacecommit's metadata. */
struct commit_metadata {
    const char *operation;    /* Hudi's operationType, such as "UPSERT" */
    const char *schema;       /* Avro JSON without the meta columns, or NULL */
    const char *batch_id;     /* or NULL */
    bool has_internal_schema; /* the table uses schema-on-read */
    const struct write_stat *stats;
    size_t stat_count;
    const struct file_group_id *replaced;
    size_t replaced_count;
};

/* Whether the instant is a commit, deltacommit or replacecommit, in any state. */
bool instant_is_write(const struct instant *instant);

/* Reads a completed write. */
lochan_status timeline_read_commit(struct storage *storage, const struct timeline *timeline,
                                   const struct instant *instant, struct arena *arena,
                                   struct commit_metadata *out, lochan_error *err);

#endif
