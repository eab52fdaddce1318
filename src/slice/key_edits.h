/* Changes that are made on top of a slice's merged rows, whatever their ordering values. A row is
 * added if its key is not live. They wait in memory up to a budget, beyond it in a scratch file. */
#ifndef LOCHAN_SLICE_KEY_EDITS_H
#define LOCHAN_SLICE_KEY_EDITS_H

#include "column/store.h"
#include "slice/base_writer.h"

struct edit_chunk {
    struct stored_batch keys, rows; /* no rows if the keys are deleted */
    uint32_t first_row;             /* the rows of all chunks are numbered together */
};

struct key_edits {
    const struct base_format *format;
    struct field key_schema, meta_schema;
    struct batch_store *store;
    struct buffer chunks; /* struct edit_chunk */
    uint32_t row_count;
    uint64_t row_bytes;
    struct batch stamps;
    struct buffer columns, scratch;
};

/* `format` is borrowed, and `edits` must stay where it is. Release it in any case. */
lochan_status key_edits_init(struct key_edits *edits, const struct base_format *format,
                             uint64_t budget_bytes, lochan_error *err);
void key_edits_release(struct key_edits *edits);

/* `rows` has the data columns, complete, or is NULL to delete the keys. The rows get the format's
 * instant, and their numbers from `counter`. */
lochan_status key_edits_add(struct key_edits *edits, const struct column *keys,
                            const struct batch *rows, struct row_counter *counter,
                            lochan_error *err);

static inline size_t key_edits_chunk_count(const struct key_edits *edits) {
    return BUFFER_COUNT(&edits->chunks, struct edit_chunk);
}

static inline const struct edit_chunk *key_edits_chunk(const struct key_edits *edits,
                                                       size_t index) {
    return &BUFFER_ITEMS(&edits->chunks, struct edit_chunk)[index];
}

/* Brings the chunk that has a row into view, with the format's schema, and says where it starts. */
lochan_status key_edits_view_rows(const struct key_edits *edits, uint32_t row,
                                  struct batch_view *view, uint32_t *first_row, lochan_error *err);

#endif
