/* Writing one commit's entries to one partition of the metadata table: they are sharded, sorted
 * within a memory limit, and written as one file for each shard that has any. Adding shards,
 * putting and deleting are thread-safe.
 *
 * Order does not count between a put and a deletion of the same key: the put wins, which is what a
 * key that moves needs. Several puts of a key are merged in the order of their arrival, but a
 * second location is refused. */
#ifndef LOCHAN_METADATA_SINK_H
#define LOCHAN_METADATA_SINK_H

#include "base/cursor.h"
#include "metadata/keys.h"
#include "metadata/record.h"
#include "table/file_view.h"

struct metadata_sink;

struct metadata_sink_options {
    const char *partition; /* such as "record_index" */
    enum metadata_sharding sharding;
    bool writes_base_files;   /* and not logs; deletions then come to nothing */
    uint64_t memory_bytes;    /* beyond which it spills; 0 for a quarter of the table's setting */
    const char *draft_folder; /* takes the place of the metadata table's, or is NULL; borrowed */
};

/* `table` is the data table, whose storage and pool are used; it is borrowed until the sink is
 * closed. Nothing is written to it before metadata_sink_finish. */
lochan_status metadata_sink_open(const struct table *table,
                                 const struct metadata_sink_options *options,
                                 struct metadata_sink **out, lochan_error *err);
/* Files that it wrote remain. */
void metadata_sink_close(struct metadata_sink *sink);

/* Adds file groups over which keys are spread, in file id order. Of each slice only `file_id` and
 * `instant` are read, and copied; `instant` is NULL for a new group. Most partitions have one
 * range, and a zeroed range stands for the first that was added. */
lochan_status metadata_sink_add_shards(struct metadata_sink *sink, struct slice_list groups,
                                       struct shard_range *out, lochan_error *err);

/* An empty key, or one of more than 32767 bytes, is LOCHAN_REFUSED. */
lochan_status metadata_sink_put(struct metadata_sink *sink, struct shard_range shards,
                                struct bytes key, const struct metadata_record *record,
                                lochan_error *err);
/* The quick way: gives all these keys the same record, or deletes them if it is NULL. */
lochan_status metadata_sink_put_keys(struct metadata_sink *sink, struct shard_range shards,
                                     const struct bytes *keys, size_t count,
                                     const struct metadata_record *record, lochan_error *err);

static inline lochan_status metadata_sink_delete(struct metadata_sink *sink,
                                                 struct shard_range shards, struct bytes key,
                                                 lochan_error *err) {
    return metadata_sink_put_keys(sink, shards, &key, 1, NULL, err);
}

/* Writes the files of `instant`, in parallel, and appends a struct write_stat for each to `stats`,
 * with text in `arena`. They are durable after storage_sync. It can be called once. */
lochan_status metadata_sink_finish(struct metadata_sink *sink, const char *instant,
                                   struct arena *arena, struct buffer *stats, lochan_error *err);

/* ---- Passing entries to the sinks of other processes ---- */

struct sink_parcels {
    struct buffer *items;
    size_t count;
};

/* In place of metadata_sink_finish: appends a section for each shard that has entries. Which parcel
 * takes it depends only on the shard's range. The caller checks the parcels. */
lochan_status metadata_sink_pack(struct metadata_sink *sink, struct sink_parcels parcels,
                                 lochan_error *err);

struct sink_section {
    struct bytes partition, file_id, previous_instant, entries;
};

lochan_status sink_section_take(struct cursor *parcel, struct sink_section *out, lochan_error *err);
/* For a sink that gets all its shards and entries this way, from one thread. */
lochan_status metadata_sink_unpack(struct metadata_sink *sink, const struct sink_section *section,
                                   lochan_error *err);

#endif
