/* What a write will do to one snapshot of the table: which stored rows change, and which staged
 * rows are new. Making a plan writes nothing. */
#ifndef LOCHAN_WRITE_PLAN_H
#define LOCHAN_WRITE_PLAN_H

#include "slice/delta_writer.h"
#include "slice/key_states.h"
#include "write/edits.h"
#include "write/stage.h"
#include "write/write.h"

#define NO_POSITION UINT64_MAX

/* How far down the index's funnel a file came. */
enum funnel_depth {
    FUNNEL_OUTSIDE,
    FUNNEL_CONSIDERED,
    FUNNEL_IN_RANGE,
    FUNNEL_PAST_FILTER,
    FUNNEL_READ
};

struct file_plan {
    struct file_slice file;
    struct edit_list edits;
    struct edit_list carried; /* partial rows that move out, and need their values */
    bool holds_keys;          /* some of the write's, and no rival may change it meanwhile */
    bool replaced;            /* by an overwrite */
    bool needs_base;          /* Hudi would not merge a log of these edits as they are meant */
    bool revives;             /* a key that a log has deleted */
    bool by_key;              /* some edit has no position, even if the slice has no logs */
    bool adds_keys;           /* an edit may be of a key that the slice does not have */
    bool is_blind;            /* some edits were not weighed, and are left for the merge to judge */
    bool has_edits_elsewhere; /* in the processes of a split write */
    enum funnel_depth funnel_depth;
};

/* Whether the group has yet to be made, by a non-blocking write's log. */
static inline bool plan_file_is_vacant(const struct file_plan *file) {
    return !file->file.name && !file->file.log_count;
}

/* Whether the write's rows mean the same whatever is stored. */
static inline bool shape_can_append(const struct write_shape *shape) {
    return !shape->is_partial &&
           (shape->operation == OPERATION_UPSERT || shape->operation == OPERATION_DELETE);
}

static inline bool plan_changes_file(const struct file_plan *file) {
    return file->edits.count || file->has_edits_elsewhere;
}

/* With a computed index on a merge-on-read table, a new key of an existing file group is an edit of
 * that group. So there `inserts` has only the rows of groups that have yet to be made. */

struct partition_plan {
    const char *path;
    const struct staged_partition *staged; /* NULL if no rows of the input fall in it */
    const struct staged_partition *edited; /* in which the rows of its edits are numbered */
    struct arena arena;
    bool is_wanted, is_listed; /* `files` is empty until it is listed */
    bool is_overwritten;
    bool expects_new_rows; /* before any file is read */
    struct file_plan *files;
    size_t file_count;
    uint8_t *inserts;       /* a bit for each staged row */
    uint64_t new_row_count; /* those bits that are set */
    bool assumes_absence;   /* of some key from the partition */
    struct write_result counts;
};

struct write_plan {
    const struct write_shape *shape;
    const struct staged_rows *staged;  /* NULL if this process has no rows */
    struct partition_plan *partitions; /* first the staged ones, in their order */
    size_t partition_count, partition_capacity;
    struct name_set paths; /* numbered as the partitions are */
    struct batch_store *edit_store;
    struct staged_rows found_keys; /* of a delete by condition */
    bool reads_whole_table;
    /* With a global index. */
    bool assumes_absence; /* of some key from the table */
    bool leaves_strays;   /* rows in another folder than their values call for */
    struct write_result counts;
    pthread_mutex_t verdict_mutex;
    struct arena arena;
};

/* For both, `out` is zeroed on entry; release it in any case. */
lochan_status plan_rows(const struct table *table, const struct staged_rows *staged,
                        const struct rehearsal *request, struct write_plan *out, lochan_error *err);
lochan_status plan_delete_where(const struct table *table, const struct write_shape *shape,
                                const char *condition, struct write_plan *out, lochan_error *err);
void write_plan_release(struct write_plan *plan);

/* Whether a slice with unweighed edits turned out to need a base file, which takes edits as they
 * are. Such a plan must be made again without `may_append`. */
bool plan_is_too_blind(const struct write_plan *plan);

/* Finds or adds a partition, for the next function to list. Moves the partition plans. */
lochan_status plan_want_partition(struct write_plan *plan, const char *path, size_t *number,
                                  lochan_error *err);
lochan_status plan_list_wanted(const struct table *table, struct write_plan *plan,
                               lochan_error *err);

/* NULL if the partition, as it is listed, has no such group. */
struct file_plan *plan_find_file(const struct partition_plan *partition, const char *file_id);

/* Puts aside the edits that the file has gained. They can be read only after that. */
lochan_status plan_seal_edits(const struct write_plan *plan, struct file_plan *file,
                              lochan_error *err);

/* Makes every staged row of the partition a new one. */
void plan_take_all_rows(struct partition_plan *plan);

/* Whether new rows may be added to the file. `has_changes` says that it has rows to change which a
 * log could take. */
bool plan_can_fill(const struct table *table, const struct file_plan *file, bool has_changes);

void write_result_add(struct write_result *sum, const struct write_result *part);

/* Sets the counts of rows and of the index's work. */
void write_plan_count(const struct table *table, const struct write_plan *plan,
                      struct write_result *result);

/* What the log of these edits promises, for its name. */
enum delta_kind plan_delta_kind(const struct file_plan *file);

/* Sets what is known of the keys that such a log changes. */
void plan_describe_log(const struct file_plan *file, struct write_stat *stat);

/* For reading a slice on one of the write's threads. */
struct slice_source plan_slice_source(const struct table *table, const struct write_shape *shape,
                                      const struct file_slice *slice);

/* A slice with logs is changed by key, which cannot treat the copies of one key differently. */
lochan_status plan_refuse_copies(const struct file_slice *slice, lochan_error *err);

/* `matches` holds struct base_match. */
static inline struct key_lookup key_lookup_of(const struct key_set *keys,
                                              const struct buffer *matches) {
    return (struct key_lookup){keys, BUFFER_ITEMS(matches, struct base_match),
                               BUFFER_COUNT(matches, struct base_match)};
}

#endif
