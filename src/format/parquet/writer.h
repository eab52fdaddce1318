/* Writing a Parquet file, from rows and from the pages of another file. After a failure a writer
 * accepts only parquet_writer_close. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITER_H
#define LOCHAN_FORMAT_PARQUET_WRITER_H

#include "base/pool.h"
#include "format/parquet/reader.h"

struct parquet_writer;

/* A size of 0 means the default. */
struct parquet_write_options {
    enum parquet_codec codec;
    int codec_level;
    size_t page_bytes; /* before compression */
    size_t page_rows;
    size_t dictionary_bytes; /* before compression */
    size_t row_group_bytes;  /* after compression */
    bool no_dictionaries;
    bool delta_encodings; /* where they pay; otherwise only PLAIN and dictionaries */
    /* The list and map shapes of Hudi's Avro writer, which cannot hold a null element. */
    bool two_level_lists;
    const char *root_name;
};

/* The values of one top-level column. */
struct parquet_input {
    const struct column *column; /* if NULL, a string column's every value is `constant` */
    struct bytes constant;
};

/* `file`, `schema` and `pool` are borrowed until the writer is closed. Columns are encoded on the
 * pool's threads. */
lochan_status parquet_writer_open(struct storage_writer *file, const struct field *schema,
                                  const struct parquet_write_options *options, struct pool *pool,
                                  struct parquet_writer **out, lochan_error *err);
void parquet_writer_close(struct parquet_writer *writer);

/* Adds rows `begin` to `begin + count` of an input for each top-level column. After a splice they
 * extend its last page and row group, if those are not full. */
lochan_status parquet_writer_append(struct parquet_writer *writer,
                                    const struct parquet_input *inputs, size_t begin, size_t count,
                                    lochan_error *err);

/* About the size that the file would have if it were finished now. */
uint64_t parquet_writer_size_bytes(const struct parquet_writer *writer);

/* Writes the indexes and the footer. The caller then finishes the storage writer. */
lochan_status parquet_writer_finish(struct parquet_writer *writer,
                                    const struct parquet_key_value *key_values,
                                    size_t key_value_count, lochan_error *err);

/* ---- Page splice ---- */

enum parquet_rule {
    /* An edited row takes the input's value. A page whose values all stay the same is copied. */
    PARQUET_RULE_REPLACE,
    /* An edited row keeps its value, so only a delete touches a page. The input is not read. */
    PARQUET_RULE_KEEP,
    /* Every row, edited or not, takes the input's constant. The old pages are not read. */
    PARQUET_RULE_CONSTANT,
};

#define PARQUET_DELETE_ROW UINT32_MAX

struct parquet_edits {
    size_t count;
    const uint64_t *positions; /* in the file, strictly ascending, all in the row group */
    const uint32_t *sources;   /* for each position a row of the inputs, or PARQUET_DELETE_ROW */
    const struct parquet_input *inputs; /* for each top-level column, as are the rules */
    const enum parquet_rule *rules;
};

/* Whether the file's pages mean the same under the writer's schema. They need not have the
 * writer's codec: a chunk is recompressed if it has another. Lists and maps need a page index. */
bool parquet_writer_can_splice(const struct parquet_writer *writer,
                               const struct parquet_reader *from);

/* Adds a row group of `from`, edited. Call it for each row group in order, before any append.
 * `edits` is borrowed for the call, `from` until the writer is closed. The rules are needed even
 * with no edits. */
lochan_status parquet_writer_splice(struct parquet_writer *writer, struct parquet_reader *from,
                                    size_t row_group, const struct parquet_edits *edits,
                                    lochan_error *err);

#endif
