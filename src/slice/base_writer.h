/* Writing one base file: the rows of its file group's last one, edited, and then new rows. It
 * fills in the meta columns and the footer. */
#ifndef LOCHAN_SLICE_BASE_WRITER_H
#define LOCHAN_SLICE_BASE_WRITER_H

#include "base/errand.h"
#include "table/file_view.h"

struct base_writer;

/* What all the files of a commit share. */
struct base_format {
    const struct table *table;
    const char *instant;
    const struct field *schema; /* with the meta columns */
    const char *schema_json;    /* likewise */
    /* For each data column, whether an update leaves its value alone; NULL if none does. */
    const bool *kept;
    /* The folder that takes the files in place of their partitions, or NULL. */
    const char *draft_folder;
    /* What must have succeeded before a file is finished, or NULL. */
    struct errand *announcing;
};

/* For files with the columns of `schema`, which has no meta columns. Sets the first four members.
 */
lochan_status base_format_init(struct base_format *format, const struct table *table,
                               const struct field *schema, const char *instant, struct arena *arena,
                               lochan_error *err);

/* Where a file of the commit is written. NULL if there is no memory. */
static inline const char *base_format_path(const struct base_format *format, const char *partition,
                                           const char *file_name, struct arena *arena) {
    return storage_join(arena, format->draft_folder ? format->draft_folder : partition, file_name);
}

/* Numbers the rows that one task writes, across its files. */
struct row_counter {
    unsigned task;
    uint64_t next;
};

/* Replaces the rows of a string column with the next sequence numbers: <instant>_<task>_<counter>.
 */
lochan_status row_counter_take(struct row_counter *counter, const char *instant, size_t count,
                               struct column *numbers, lochan_error *err);

/* Changes to the rows of one row group, or of one step. */
struct row_edits {
    size_t count;
    const uint64_t *positions; /* in the file, ascending */
    const uint32_t *sources;   /* for each position a row of `rows`, or PARQUET_DELETE_ROW */
    const struct batch *rows;  /* the data columns */
    /* `rows` also has the meta columns, and they keep their commit time and sequence number. */
    bool are_stored;
};

/* `previous` is NULL for a new file group, and must otherwise have a base file. All arguments are
 * borrowed until the writer is closed.
 */
lochan_status base_writer_open(const struct base_format *format, const char *partition,
                               const char *file_name, const struct file_slice *previous,
                               struct row_counter *counter, struct base_writer **out,
                               lochan_error *err);
void base_writer_close(struct base_writer *writer);

/* The footer of the previous file, which must exist. */
const struct parquet_footer *base_writer_previous(const struct base_writer *writer);

/* Call it for each row group of the previous file in order, before any append. */
lochan_status base_writer_merge(struct base_writer *writer, size_t row_group,
                                const struct row_edits *edits, lochan_error *err);

/* In its place for a whole file, to take the rows in steps of any size: merges those up to position
 * `end`. It decodes every row. */
lochan_status base_writer_merge_until(struct base_writer *writer, uint64_t end,
                                      const struct row_edits *edits, lochan_error *err);

/* Adds new rows. With NULL for `keys`, each row's key is generated. */
lochan_status base_writer_append(struct base_writer *writer, const struct batch *rows,
                                 const struct column *keys, lochan_error *err);

/* Adds rows that the table already holds, with the meta columns. They keep their commit time,
 * sequence number and key. */
lochan_status base_writer_append_stored(struct base_writer *writer, const struct batch *rows,
                                        lochan_error *err);

/* About the size that the file would have if it were finished now. */
uint64_t base_writer_size_bytes(const struct base_writer *writer);

/* Sets the counts and the size of `stat`. */
lochan_status base_writer_finish(struct base_writer *writer, struct write_stat *stat,
                                 lochan_error *err);

#endif
