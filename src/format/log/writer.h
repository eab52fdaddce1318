/* Writing a log file: Avro data blocks and delete blocks, in the order of the calls. After a
 * failure a writer accepts only log_writer_close. */
#ifndef LOCHAN_FORMAT_LOG_WRITER_H
#define LOCHAN_FORMAT_LOG_WRITER_H

#include "format/log/reader.h"
#include "format/parquet/writer.h"

struct log_writer;

struct log_write_options {
    const char *instant; /* the requested time of the deltacommit */
    const char *schema;  /* Avro JSON of a row, with the meta columns if the table has them */
    const char *partition_path; /* for deletes */
    size_t block_bytes;         /* a block ends once it is this large; 0 for 16 MiB */
};

/* `file` and `schemas` are borrowed until the writer is closed; the options are copied. A writer
 * that is given no rows needs no `schemas`. */
lochan_status log_writer_open(struct storage_writer *file, const struct log_write_options *options,
                              struct log_schemas *schemas, struct log_writer **out,
                              lochan_error *err);
void log_writer_close(struct log_writer *writer);

/* Adds `count` rows of an input for each field of the schema, typed as avro_schema_parse types
 * them. They are those that `rows` lists, or if it is NULL the first `count`. */
lochan_status log_writer_append(struct log_writer *writer, const struct parquet_input *inputs,
                                const uint32_t *rows, size_t count, lochan_error *err);

struct log_deletes {
    const struct column *keys;
    /* The table's ordering columns, or none. A delete with no ordering column, or null in all of
     * them, holds whatever the row's ordering value. */
    const struct column *const *ordering;
    size_t ordering_count;
};

/* Whether a delete block can carry this row's ordering values so that Hudi weighs them as it would
 * weigh a row's. If not, the delete must reach the table in another form. It can carry booleans,
 * integers, floats, text, dates and timestamps in microseconds, but not a lone int or date of 0,
 * and not a null beside a value. It can always carry an unconditional delete. */
bool log_can_carry_delete(const struct log_deletes *deletes, size_t row);

/* Adds `count` deletes, chosen by `rows` as above. One that cannot be carried is LOCHAN_REFUSED. */
lochan_status log_writer_delete(struct log_writer *writer, const struct log_deletes *deletes,
                                const uint32_t *rows, size_t count, lochan_error *err);

/* An unconditional delete. */
lochan_status log_writer_delete_key(struct log_writer *writer, struct bytes key, lochan_error *err);

/* Writes a finished HFile as a block. It goes before the block at hand, which stays open. */
lochan_status log_writer_hfile(struct log_writer *writer, struct bytes hfile, lochan_error *err);
/* Writes a delete block without keys, by which Hudi makes an empty file group exist. */
lochan_status log_writer_empty_block(struct log_writer *writer, lochan_error *err);

/* Writes the block at hand; more may follow. After the last, the caller finishes the storage
 * writer. */
lochan_status log_writer_finish(struct log_writer *writer, lochan_error *err);

#endif
