/* A Parquet schema as lochan's fields, and its leaves: the columns that hold pages. */
#ifndef LOCHAN_FORMAT_PARQUET_LEAF_H
#define LOCHAN_FORMAT_PARQUET_LEAF_H

#include "column/field.h"
#include "format/parquet/metadata.h"

/* The order that the format defines for a leaf's statistics. */
enum parquet_order {
    PARQUET_ORDER_NONE,     /* INT96, and logical types that lochan does not know */
    PARQUET_ORDER_SIGNED,   /* INT32 or INT64 */
    PARQUET_ORDER_UNSIGNED, /* BOOLEAN, or INT32 or INT64 without a sign */
    PARQUET_ORDER_FLOAT,    /* FLOAT, DOUBLE, or a float16 in two bytes */
    PARQUET_ORDER_BYTES,    /* as bytes_compare */
    PARQUET_ORDER_DECIMAL,  /* bytes that hold a big-endian integer with a sign */
};

/* One field on the way from a top-level column down to a leaf, in definition levels. */
struct parquet_step {
    const struct field *field;
    size_t child;       /* the field's index in its parent */
    uint8_t slot;       /* from this level on, an entry has a row in the field's column */
    uint8_t defined;    /* from this level on, that row is not null */
    uint8_t repetition; /* an entry with a greater repetition level continues the row before */
    bool leads;         /* whether the leaf is the first under the field */
};

struct parquet_leaf {
    const struct parquet_element *element;
    const struct field *field; /* the natural type of its values */
    size_t column;             /* the top-level column that it is, or is under */
    uint8_t max_definition, max_repetition;
    size_t width; /* of a value in leaf form: 1 for BOOLEAN, 0 for BYTE_ARRAY */
    enum parquet_order order;
    size_t path_length; /* the elements' names, without the root's */
    const struct bytes *path;
    size_t step_count; /* 1 for a column that is not nested */
    const struct parquet_step *steps;
};

struct parquet_layout {
    struct field schema;
    size_t leaf_count;
    const struct parquet_leaf *leaves; /* in the order of a row group's chunks */
    /* Top-level column c has the leaves from first_leaves[c] up to first_leaves[c + 1]. */
    const size_t *first_leaves;
    bool has_lists, has_two_level_lists;
};

/* Refuses by name a type that Hudi cannot hold. `out` points into `elements` and `arena`. */
lochan_status parquet_layout_build(const struct parquet_element *elements, size_t element_count,
                                   struct arena *arena, struct parquet_layout *out,
                                   lochan_error *err);

/* Whether `statistics`, of a chunk or page of this leaf, has bounds that hold in the leaf's order.
 * A float bound of zero may still have the wrong sign, and a bound of bytes may be cut short. */
bool parquet_bounds_are_trusted(const struct parquet_footer *footer, size_t leaf_index,
                                const struct parquet_leaf *leaf,
                                const struct parquet_statistics *statistics);
bool parquet_null_count_is_trusted(const struct parquet_footer *footer,
                                   const struct parquet_leaf *leaf,
                                   const struct parquet_statistics *statistics);

#endif
