/* A table's active timeline, as one listing saw it. */
#ifndef LOCHAN_TABLE_TIMELINE_H
#define LOCHAN_TABLE_TIMELINE_H

#include "base/name_set.h"
#include "storage/storage.h"
#include "table/instant.h"

/* File groups, each with the first instant that names it. */
struct group_map {
    struct name_set groups;
    struct buffer instants; /* const struct instant *, by the group's number */
};

struct timeline {
    struct arena arena;
    struct instant *instants; /* by requested time */
    size_t count;
    const char *folder;
    const char *start;       /* writes before this time are archived; NULL if there is no write */
    struct history *history; /* what has been read of the archived part: see history.h */
    struct commit_cache *commits; /* see commit_cache.h; NULL after timeline_list */
    bool has_temporaries;         /* the folder holds files that were never put in place */
    struct group_map replaced;    /* by completed replacecommits */
    struct group_map compacting, clustering; /* in pending plans */
    struct buffer listed_files;              /* struct listed_file, by partition */
    /* The first commit that was read for those, or NULL. */
    const struct instant *latest_write;
    const struct commit_metadata *latest_commit;
};

/* `folder` is the timeline's, such as ".hoodie/timeline". The writes that a pending restore undoes
 * count as pending. Releasing is safe after a failure, and
 * on a zeroed timeline. */
lochan_status timeline_load(struct storage *storage, const char *folder, struct timeline *out,
                            lochan_error *err);
/* For the holder of the table's lock: cheaper, and without the replaced and planned groups. */
lochan_status timeline_list(struct storage *storage, const char *folder, struct timeline *out,
                            lochan_error *err);
/* Adds to such a listing what timeline_load has more. */
lochan_status timeline_load_listed(struct storage *storage, struct timeline *timeline,
                                   lochan_error *err);
/* Notes in such a listing that a pending write has completed. False if it could not. */
bool timeline_complete(struct timeline *timeline, const char *time, const char *completion);
/* The timeline that another process has loaded, from a copy of its `folder`, `start` and instants.
 * Their texts are borrowed. As after timeline_list, it lacks the replaced and planned groups. */
lochan_status timeline_adopt(const struct timeline *copy, struct timeline *out, lochan_error *err);
void timeline_release(struct timeline *timeline);

/* The instant of the same time and kind, in any state, or NULL. */
const struct instant *timeline_find(const struct timeline *timeline, const struct instant *like);
/* The instant of this time that makes files, in any state, or NULL. */
const struct instant *timeline_find_write(const struct timeline *timeline, const char *time);
/* The completed write that was requested last, and the first pending restore. Each may be NULL. */
const struct instant *timeline_last_commit(const struct timeline *timeline);
const struct instant *timeline_pending_restore(const struct timeline *timeline);
/* The write that completed last, or NULL. */
const struct instant *timeline_last_completed(const struct timeline *timeline);
/* Lists the timeline again, for an instant that may have ended since it was listed. */
lochan_status timeline_is_still_pending(struct storage *storage, const struct timeline *timeline,
                                        const struct instant *instant, bool *out,
                                        lochan_error *err);
/* Whether the files of this time count: its write is completed or archived. */
bool timeline_is_committed(const struct timeline *timeline, const char *time);

/* One file that a commit wrote. */
struct write_stat {
    const char *partition, *file_id, *file_name;
    const char *previous_instant, *previous_file_name; /* NULL for a new file group */
    uint64_t rows, inserts, updates, deletes, size_bytes, milliseconds;
    /* What the writer of a log knows, which is not stored: that every row is of a key that was live
     * in the group, and that every delete takes one away. They spare reading the slice. */
    bool adds_no_keys, deletes_all_win;
};

/* Only a log's name starts with a dot. */
static inline bool write_stat_is_log(const struct write_stat *stat) {
    return stat->file_name[0] == '.';
}

/* Hudi copies a write into the buckets of a pending resize, in logs that are named after the resize
 * and count only with it. */
static inline bool write_stat_is_copy(const struct write_stat *stat, const char *time) {
    return write_stat_is_log(stat) && !strstr(stat->file_name, time);
}

struct file_group_id {
    const char *partition, *file_id;
};

#define CHECKPOINT_KAFKA "kafka:"

/* How far an ingest had read its source. */
struct checkpoint {
    const char *source;       /* "kafka:TOPIC", "file:PATH" or "table:LOCATION" */
    const char *position;     /* NULL if there is no checkpoint */
    const char *source_table; /* the database's table that was taken, a pattern, or NULL */
};

static inline bool checkpoint_is_of(const struct checkpoint *checkpoint, const char *source) {
    return checkpoint->position && checkpoint->source && strcmp(checkpoint->source, source) == 0;
}

/* What lochan reads and writes of a commit's or replacecommit's metadata. */
struct commit_metadata {
    const char *operation; /* Hudi's operationType, such as "UPSERT" */
    const char *schema;    /* Avro JSON without the meta columns, or NULL */
    const char *batch_id;  /* or NULL */
    struct checkpoint checkpoint;
    bool has_internal_schema; /* the table uses schema-on-read */
    const struct write_stat *stats;
    size_t stat_count;
    const struct file_group_id *replaced;
    size_t replaced_count;
};

/* Whether it only rearranges rows. Its schema may be that of the time when it was planned. */
bool commit_is_service(const struct commit_metadata *commit);

/* Sets of file groups. */
lochan_status group_set_add(struct name_set *set, struct file_group_id group, lochan_error *err);
bool group_set_has(const struct name_set *set, struct file_group_id group);

/* NULL if the group is not in the map. */
const struct instant *group_map_find(const struct group_map *map, struct file_group_id group);
void group_map_release(struct group_map *map);

/* Adds the groups that a pending compaction or clustering covers; for other instants, none. */
lochan_status timeline_planned_groups(struct storage *storage, const struct timeline *timeline,
                                      const struct instant *pending, struct name_set *groups,
                                      lochan_error *err);
/* The part of timeline_load that fills the timeline's maps of groups. */
lochan_status timeline_note_groups(struct storage *storage, struct timeline *timeline,
                                   lochan_error *err);

/* A file that a completed write says it wrote. */
struct listed_file {
    const char *partition, *file_id, *name;
    uint64_t size_bytes;
    const struct instant *write;
};

/* Notes the files of up to `write_count` of the latest writes, for listings to be checked by. */
lochan_status timeline_note_listed_files(struct storage *storage, struct timeline *timeline,
                                         size_t write_count, lochan_error *err);
const struct listed_file *timeline_listed_files(const struct timeline *timeline,
                                                const char *partition, size_t *count);

/* Reads a completed write, active or archived. */
lochan_status timeline_read_commit(struct storage *storage, const struct timeline *timeline,
                                   const struct instant *instant, struct arena *arena,
                                   struct commit_metadata *out, lochan_error *err);

/* The completed write with this batch id, active or lately archived, or NULL. */
lochan_status timeline_find_batch(struct storage *storage, const struct timeline *timeline,
                                  const char *batch_id, const struct instant **out,
                                  lochan_error *err);

#endif
