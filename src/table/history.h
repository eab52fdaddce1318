/* The archived part of a timeline: Hudi's LSM timeline of table versions 8 and 9. In version 6 it
 * is empty. Thread-safe. Nothing is read before it is asked for, and then only the files and
 * columns that can hold the answer, once.
 *
 * Answers complete the `timeline` that they are asked of, however much has been archived since it
 * was listed: they hold only what came before its start. Instants and times belong to it. */
#ifndef LOCHAN_TABLE_HISTORY_H
#define LOCHAN_TABLE_HISTORY_H

#include <jansson.h>

#include "table/timeline.h"

/* NULL is no bound. */
struct time_range {
    const char *after; /* exclusive */
    const char *until; /* inclusive */
};

struct instant_list {
    struct instant *instants; /* by requested time */
    size_t count;
};

/* The archived instants, of every action, that lie in both ranges. The array is in `arena`. */
lochan_status history_list(struct storage *storage, const struct timeline *timeline,
                           struct time_range requested, struct time_range completed,
                           struct arena *arena, struct instant_list *out, lochan_error *err);

/* When the write of this time completed, be it active or archived; else NULL. */
lochan_status history_completion(struct storage *storage, const struct timeline *timeline,
                                 const char *time, const char **out, lochan_error *err);

/* A time such that every write requested before it completed before `bound`: the latest that the
 * manifest alone can vouch for. It may be `bound` itself. */
lochan_status history_settled_before(struct storage *storage, const struct timeline *timeline,
                                     const char *bound, const char **out, lochan_error *err);

/* When an archived write completed, but NULL if it completed before `bound`, which is mostly known
 * without opening a file. */
lochan_status history_completed_since(struct storage *storage, const struct timeline *timeline,
                                      const char *time, const char *bound, const char **out,
                                      lochan_error *err);

/* As instant_file_read, for any instant of the timeline or its history; one that has been archived
 * since it was listed, too. For an archived instant any state but INSTANT_COMPLETED gives the plan,
 * if it had one. timeline_read_commit looks in the history in the same way. */
lochan_status history_read_record(struct storage *storage, const struct timeline *timeline,
                                  const struct instant *instant, enum instant_state state,
                                  json_t **record, lochan_error *err);

/* The time of the last archived instant with this action, or else of the first of any; or NULL. */
lochan_status history_last_time(struct storage *storage, const struct timeline *timeline,
                                const char *action, const char **out, lochan_error *err);

/* The number of archived instants, from the files' footers. One that an archiver has yet to remove
 * from the active timeline counts too. */
lochan_status history_count(struct storage *storage, const struct timeline *timeline, uint64_t *out,
                            lochan_error *err);

/* Whether the history has a row for this instant, even if it is still active as well. */
lochan_status history_holds(struct storage *storage, const struct timeline *timeline,
                            const struct instant *instant, bool *out, lochan_error *err);

/* The write with this batch id among the last HISTORY_BATCH_WINDOW archived instants, or NULL. */
lochan_status history_find_batch(struct storage *storage, const struct timeline *timeline,
                                 const char *batch_id, const struct instant **out,
                                 lochan_error *err);

/* What a timeline remembers of its history. NULL if there is no memory. */
struct history *history_open(void);
void history_close(struct history *history);

#endif
