/* Writing one base file or log of the metadata table, from entries in key order. */
#ifndef LOCHAN_METADATA_SHARD_FILE_H
#define LOCHAN_METADATA_SHARD_FILE_H

#include "format/hfile/writer.h"
#include "format/log/writer.h"
#include "table/file_view.h"

/* The write token of a group's first, empty log. It is Hudi's too. */
#define SHARD_OPENING_TOKEN "0-0-0"

struct shard_file {
    /* Set by the caller, and borrowed. The rest starts zeroed. */
    const struct table *table;
    const char *partition, *file_id, *instant;
    const char *draft_folder; /* takes the place of the metadata table's, or is NULL */
    bool is_base;
    uint64_t expected_entries;

    struct arena arena;
    const char *name, *schema;
    struct storage_writer *file;
    struct log_writer *log;
    struct hfile_writer *hfile;
    uint64_t put_count, delete_count;
};

/* Closing is safe after a failure. */
lochan_status shard_file_create(struct shard_file *file, lochan_error *err);
void shard_file_close(struct shard_file *file);

lochan_status shard_file_put(struct shard_file *file, struct bytes key, struct bytes value,
                             lochan_error *err);
/* Does nothing in a base file. */
lochan_status shard_file_delete(struct shard_file *file, struct bytes key, lochan_error *err);

/* Fills in all of `out` but what went before the file. Its text lasts until the file is closed. */
lochan_status shard_file_finish(struct shard_file *file, struct write_stat *out, lochan_error *err);

/* Replaces the text of `stat` with copies in `arena`. */
lochan_status shard_file_keep_stat(struct write_stat *stat, struct arena *arena, lochan_error *err);

/* ---- Whole files, which are durable after storage_sync ---- */

/* Makes a file group exist, by giving it a log without entries. */
lochan_status metadata_create_shard(const struct table *table, const char *partition,
                                    const char *file_id, const char *instant, lochan_error *err);

/* Merges a slice, as metadata_reader_slices describes one, into the base file of `instant`, which
 * is written even if it is empty. All the slice's logs count. Thread-safe, given separate arenas.
 */
lochan_status metadata_compact_shard(const struct table *table, const struct file_slice *slice,
                                     const char *instant, struct arena *arena,
                                     struct write_stat *out, lochan_error *err);

#endif
