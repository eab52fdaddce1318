/* Batches put aside for later: in memory up to a budget, beyond it in a scratch file. Thread-safe.
 */
#ifndef LOCHAN_COLUMN_STORE_H
#define LOCHAN_COLUMN_STORE_H

#include "column/batch.h"

struct batch_store;

struct stored_batch {
    const uint8_t *memory; /* NULL if it is in a scratch file */
    unsigned file;
    uint64_t offset, size_bytes;
    size_t row_count;
};

/* A stored batch, to be read and never changed. Start with a zeroed view, and reuse it. */
struct batch_view {
    struct batch batch;
    struct arena columns;
    struct buffer read_back;
};

lochan_status batch_store_open(uint64_t budget_bytes, struct batch_store **out, lochan_error *err);
void batch_store_close(struct batch_store *store);

/* Copies the columns, not the origin. `scratch` is the caller's, to spare an allocation a call. */
lochan_status batch_store_put(struct batch_store *store, const struct batch *batch,
                              struct buffer *scratch, struct stored_batch *out, lochan_error *err);

/* `schema` has the column types of the batch that was put. */
lochan_status batch_store_get(const struct batch_store *store, const struct stored_batch *stored,
                              const struct field *schema, struct batch_view *view,
                              lochan_error *err);
void batch_view_release(struct batch_view *view);

/* Moves a batch to the scratch file, if it is not there. Once every batch is, the second function
 * frees the memory, and sends later batches to the file too. */
lochan_status batch_store_evict(struct batch_store *store, struct stored_batch *stored,
                                lochan_error *err);
void batch_store_free_memory(struct batch_store *store);

/* As the first two, for plain bytes, of which any part can be read back. */
lochan_status batch_store_put_bytes(struct batch_store *store, struct bytes bytes,
                                    struct stored_batch *out, lochan_error *err);
lochan_status batch_store_get_bytes(const struct batch_store *store,
                                    const struct stored_batch *stored, uint64_t offset, void *into,
                                    size_t size, lochan_error *err);

#endif
