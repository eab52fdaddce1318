/* File slices made from a list of row versions, and what merging them must give. The model goes
 * record by record and column by column, and shares nothing with the library's merge. */
#ifndef LOCHAN_TESTS_SLICE_MODEL_H
#define LOCHAN_TESTS_SLICE_MODEL_H

#include "slice/slice_source.h"
#include "support/literal.h"

enum model_column {
    MODEL_ID = META_COLUMN_COUNT,
    MODEL_MAJOR, /* the first ordering field */
    MODEL_RANK,  /* a struct with the second */
    MODEL_NAME,
    MODEL_TAGS,
    MODEL_COUNT, /* narrower in the old schema */
    MODEL_EXTRA, /* not in the old schema */
    MODEL_MARKER,
    MODEL_COLUMN_COUNT
};

#define MODEL_ALL_COLUMNS ((1U << MODEL_COLUMN_COUNT) - 1)
#define MODEL_NULL (-1)

struct model_version {
    int key;
    int major, minor; /* MODEL_NULL is null */
    bool is_delete;
    /* The rest is filled in when it is stored. */
    int serial; /* decides the other values */
    bool is_old;
    unsigned columns;
    const char *instant;
};

/* For each column the version that supplies it, or NULL. */
struct model_row {
    const struct model_version *cells[MODEL_COLUMN_COUNT];
    const struct model_version *winner; /* NULL if there is no row or delete */
};

struct model_block {
    const char *instant;
    bool is_old;
    bool as_delete_block;     /* else deletes are rows with the marker set */
    unsigned partial_columns; /* 0 for whole rows */
    const char *compacted_instants, *rollback_of;
    size_t torn_bytes; /* left off its end */
    bool is_void;      /* the merge must pass it over */
};

struct slice_model {
    struct arena arena;
    struct context context;
    struct table table;
    struct file_slice slice;
    struct slice_source source;
    const struct field *old_schema;
    int key_count, next_serial;
    struct buffer base;      /* struct model_row */
    struct model_row *logs;  /* by key */
    struct buffer log_files; /* struct log_file */
    struct buffer open_log;
};

/* A table of version 8 with meta fields; change `table.layout` before storing rows. */
void model_init(struct slice_model *model, struct storage *storage, const char *partition,
                int key_count, size_t ordering_count);
void model_release(struct slice_model *model);

void model_write_base(struct slice_model *model, const struct model_version *versions, size_t count,
                      bool is_old);
/* Returns the size of the block. */
size_t model_add_block(struct slice_model *model, struct model_block block,
                       const struct model_version *versions, size_t count);
/* Writes the blocks added since the last call as one file, and returns its path. */
const char *model_end_log(struct slice_model *model, const char *instant);

/* A copy that lives as long as the model, with its other values decided. */
const struct model_version *model_stamp(struct slice_model *model, struct model_version version,
                                        const char *instant);
struct model_row model_row_of(const struct model_version *version);

bool model_newer_wins(const struct slice_model *model, const struct model_version *newer,
                      const struct model_version *older);
/* Fills `rows` with the merged slice: first what is left of the base rows, in their order. */
void model_merge(const struct slice_model *model, struct buffer *rows);

/* These columns of the rows, as a reader must give them. */
void model_batch(struct slice_model *model, const struct model_row *rows, size_t row_count,
                 const size_t *columns, size_t column_count, struct batch *out);

#endif
