/* A Parquet file that is written and spliced over and over, beside the rows that it should hold. */
#ifndef LOCHAN_TESTS_WRITER_MODEL_H
#define LOCHAN_TESTS_WRITER_MODEL_H

#include "format/parquet/writer.h"

struct writer_model {
    uint64_t seed, state;
    char folder[256];
    struct storage *storage;
    struct pool *pool;
    struct arena arena;
    const struct field *schema;
    struct parquet_write_options options;
    struct batch rows;           /* what the file should hold */
    struct parquet_reader *file; /* NULL before the first commit */
    unsigned version;
    uint64_t foretold_bytes; /* the size that the last writer expected, just before it finished */
};

/* One commit: edits by position in the whole file, then the input's rows from `first_appended`. */
struct writer_commit {
    struct batch input;
    struct buffer positions, sources;
    struct parquet_input *inputs;
    enum parquet_rule *rules;
    size_t first_appended;
};

void writer_model_open(struct writer_model *model, uint64_t seed);
/* `schema` lives as long as the model. */
void writer_model_set_schema(struct writer_model *model, const struct field *schema);
void writer_model_close(struct writer_model *model);
/* Below `limit`. */
uint64_t writer_model_random(struct writer_model *model, uint64_t limit);

/* It starts with no edits, every rule PARQUET_RULE_REPLACE, and every input row to be appended. */
void writer_commit_begin(struct writer_model *model, struct writer_commit *commit);
void writer_commit_edit(struct writer_commit *commit, uint64_t position, uint32_t source);
/* Writes the next version of the file, and leaves the model as it is. */
lochan_status writer_commit_try(struct writer_model *model, const struct writer_commit *commit,
                                lochan_error *err);
/* Also applies it to the model's rows, checks the file against them, and releases it. */
void writer_commit_apply(struct writer_model *model, struct writer_commit *commit);
void writer_commit_release(struct writer_commit *commit);

/* Checks each statistic, index entry, size and count of a file against its decoded pages. */
void writer_audit(struct parquet_reader *file, uint64_t seed);

/* Fails the test with the seed and the message of `err`, a lochan_error in scope. */
#define MUST(seed, call)                                                                           \
    do {                                                                                           \
        if ((call) != LOCHAN_OK) fail_msg("seed %d: %s", (int)(seed), err.message);                \
    } while (0)
#define HOLDS(seed, condition)                                                                     \
    do {                                                                                           \
        if (!(condition)) fail_msg("seed %d: %s", (int)(seed), #condition);                        \
    } while (0)

#endif
