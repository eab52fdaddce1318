/* The first step of a write: all of its input is read, checked, given keys and set aside by
 * partition. So bad input is refused before anything is written, and a write that loses a conflict
 * can be planned again without its input. */
#ifndef LOCHAN_WRITE_STAGE_H
#define LOCHAN_WRITE_STAGE_H

#include "base/name_set.h"
#include "column/store.h"
#include "write/shape.h"

/* The rows of one input batch that fall in one partition. */
struct piece {
    uint32_t partition; /* its index among the staged partitions */
    uint32_t first_row; /* a partition's rows are numbered in the order of the input */
    size_t row_count;
    uint64_t part, batch;     /* its place in the input */
    struct stored_batch rows; /* of the shape's staged_schema; absent for a delete */
    struct stored_batch keys; /* of its key_schema; absent if keys are generated */
    const char *source;
    uint64_t first_source_row;
};

struct staged_partition {
    const char *path;
    const struct piece *pieces;
    size_t piece_count;
    size_t row_count;
    uint64_t row_bytes, key_bytes;
    uint32_t first_row; /* in `whole` */
};

struct staged_rows {
    const struct write_shape *shape;
    struct batch_store *store;
    struct name_set paths;
    struct buffer pieces; /* struct piece */
    struct staged_partition *partitions;
    size_t partition_count;
    uint64_t row_count;
    /* For a global index: the partitions one after another, as if they were one. */
    struct staged_partition whole;
    struct buffer whole_pieces; /* struct piece */
};

/* `out` is zeroed on entry; release it in any case. It borrows the shape and the sources' names. */
lochan_status stage_rows(const struct table *table, const struct write_shape *shape,
                         struct row_source *const *sources, size_t source_count,
                         struct staged_rows *out, lochan_error *err);
void staged_rows_release(struct staged_rows *staged);

/* By partition, and then in the order of the input. */
int staged_compare_pieces(const void *left, const void *right);

/* Counts in the piece that follows the partition's last, and numbers its rows. */
void staged_partition_take(struct staged_partition *partition, struct piece *piece);

/* About the size of that many of the partition's rows, with their keys. It may be NULL. */
uint64_t staged_bytes(const struct staged_partition *partition, uint64_t row_count);
/* How many of its rows make a batch. It has some. */
size_t staged_batch_rows(const struct staged_partition *partition);

const struct piece *staged_piece_of(const struct staged_partition *partition, uint32_t row);

/* Puts the file and row that a row of the partition came from before the message. */
lochan_status staged_row_wrap(const struct staged_rows *staged,
                              const struct staged_partition *partition, uint32_t row,
                              const char *column, lochan_status status, lochan_error *err);

#endif
