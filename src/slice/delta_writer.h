/* Writing the one log that a commit adds to a file group. It fills in the meta columns. */
#ifndef LOCHAN_SLICE_DELTA_WRITER_H
#define LOCHAN_SLICE_DELTA_WRITER_H

#include "format/log/writer.h"
#include "slice/base_writer.h"

struct delta_writer;

/* What a log's name tells of it, so that a later write need not open it. */
enum delta_kind {
    DELTA_OF_STORED_KEYS, /* it brings no key into its slice */
    DELTA_OF_ANY_KEYS,
    DELTA_ALL_ORDERED, /* of any keys, and without an unconditional delete */
    DELTA_FOREIGN,     /* another writer's */
};

/* NULL if there is no memory. */
const char *delta_file_name(struct arena *arena, const char *file_id, const char *instant,
                            unsigned task, enum delta_kind kind);

enum delta_kind delta_kind_of(const struct log_file *log);

/* Whether a log's name says that lochan wrote it, and that it brings no key into its slice. */
static inline bool delta_adds_no_keys(const struct log_file *log) {
    return delta_kind_of(log) == DELTA_OF_STORED_KEYS;
}

/* `stat` names the file. All arguments are borrowed until the writer is closed, which it must be
 * also after a failure. */
lochan_status delta_writer_open(const struct base_format *format, struct write_stat *stat,
                                struct row_counter *counter, struct delta_writer **out,
                                lochan_error *err);
void delta_writer_close(struct delta_writer *writer);

/* `rows` has all the data columns. */
lochan_status delta_writer_update(struct delta_writer *writer, const struct batch *rows,
                                  const struct column *keys, lochan_error *err);

/* With NULL for `ordering` the deletes are unconditional. */
lochan_status delta_writer_delete(struct delta_writer *writer, const struct column *keys,
                                  const struct column *ordering, lochan_error *err);

/* Sets the counts and the size of the stat. */
lochan_status delta_writer_finish(struct delta_writer *writer, lochan_error *err);

#endif
