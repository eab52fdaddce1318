/* A thread of its own runs the ordered read, and hands each delivery to the caller through one
 * slot. The caller empties the slot whenever it has used up the last delivery. */
#include "column/read_ahead.h"

#include "base/memory.h"
#include "column/ordered.h"

struct read_ahead {
    struct ordered_sink sink;
    struct row_source source;
    struct row_part part;
    struct row_source *inner;
    struct pool *pool;
    bool is_claimed, has_thread;
    pthread_t thread;
    struct buffer taken; /* struct batch: the caller's */
    size_t next_batch;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    struct buffer slot; /* struct batch */
    size_t slot_bytes;
    bool has_ended, is_closing;
    lochan_error failure;
};

#define OWNER_OF(pointer, member)                                                                  \
    ((struct read_ahead *)(void *)((char *)(pointer)-offsetof(struct read_ahead, member)))

static void discard_batches(struct buffer *batches) {
    for (size_t i = 0; i < BUFFER_COUNT(batches, struct batch); i++)
        batch_release(&BUFFER_ITEMS(batches, struct batch)[i]);
    buffer_clear(batches);
}

/* Buffers that leave with each batch would otherwise be grown, and copied, again and again. */
static void reserve_like(struct depot *depot, struct column *column, const struct column *like) {
    if (like->values.size) depot_reserve(depot, &column->values, like->values.size / 8 * 9);
    if (like->offsets.size) depot_reserve(depot, &column->offsets, like->offsets.size / 8 * 9);
    for (size_t i = 0; i < column->field->child_count; i++)
        reserve_like(depot, &column->children[i], &like->children[i]);
}

static lochan_status hold(struct ordered_sink *sink, struct batch *rows, struct held_rows *held,
                          lochan_error *err) {
    struct batch *kept = buffer_extend(&held->data, sizeof *kept);
    if (!kept) return error_no_memory(err);
    *kept = *rows;
    held->size_bytes += batch_size_bytes(kept);
    TRY(batch_init(rows, kept->schema, err));
    for (size_t i = 0; i < rows->schema->child_count; i++)
        reserve_like(OWNER_OF(sink, sink)->source.depot, &rows->columns[i], &kept->columns[i]);
    return batch_status(rows, err);
}

static lochan_status deliver(struct ordered_sink *sink, struct held_rows *held, lochan_error *err) {
    struct read_ahead *ahead = OWNER_OF(sink, sink);
    pthread_mutex_lock(&ahead->mutex);
    while (ahead->slot_bytes > sink->ahead_bytes / 8 && !ahead->is_closing)
        pthread_cond_wait(&ahead->changed, &ahead->mutex);
    lochan_status status = ahead->is_closing ? error_set(err, LOCHAN_CANCELLED, "cancelled")
                           : buffer_reserve(&ahead->slot, held->data.size) ? LOCHAN_OK
                                                                           : error_no_memory(err);
    if (status == LOCHAN_OK) {
        buffer_append_bytes(&ahead->slot, buffer_bytes(&held->data));
        /* Rows without columns take memory too. */
        ahead->slot_bytes += held->size_bytes + held->row_count;
    }
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->mutex);
    return status;
}

static void *read_all(void *argument) {
    struct read_ahead *ahead = argument;
    lochan_error failure = {0};
    failure.status = ordered_read(ahead->pool, ahead->inner, &ahead->sink, &failure);
    pthread_mutex_lock(&ahead->mutex);
    ahead->failure = failure;
    ahead->has_ended = true;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->mutex);
    return NULL;
}

/* Takes nothing at the end. A failure comes after the rows that were delivered before it. */
static lochan_status take_slot(struct read_ahead *ahead, lochan_error *err) {
    discard_batches(&ahead->taken);
    ahead->next_batch = 0;
    pthread_mutex_lock(&ahead->mutex);
    while (!ahead->slot.size && !ahead->has_ended)
        pthread_cond_wait(&ahead->changed, &ahead->mutex);
    struct buffer emptied = ahead->taken;
    ahead->taken = ahead->slot;
    ahead->slot = emptied;
    ahead->slot_bytes = 0;
    lochan_status status = ahead->taken.size ? LOCHAN_OK : ahead->failure.status;
    if (status != LOCHAN_OK && err) *err = ahead->failure;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->mutex);
    return status;
}

static lochan_status next(struct row_part *part, struct batch *out, lochan_error *err) {
    struct read_ahead *ahead = OWNER_OF(part, part);
    batch_clear(out);
    if (ahead->next_batch == BUFFER_COUNT(&ahead->taken, struct batch)) TRY(take_slot(ahead, err));
    if (!ahead->taken.size) return LOCHAN_OK;
    struct batch *batch = &BUFFER_ITEMS(&ahead->taken, struct batch)[ahead->next_batch++];
    batch_release(out);
    *out = *batch;
    *batch = (struct batch){0};
    return LOCHAN_OK;
}

static void close_part(struct row_part *part) {
    struct read_ahead *ahead = OWNER_OF(part, part);
    pthread_mutex_lock(&ahead->mutex);
    ahead->is_closing = true;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->mutex);
    pthread_join(ahead->thread, NULL);
}

/* Where there is no thread to be had, the caller reads the inner parts itself. */
static lochan_status claim(struct row_source *source, struct row_part **out, lochan_error *err) {
    struct read_ahead *ahead = OWNER_OF(source, source);
    bool is_first = !ahead->is_claimed;
    ahead->is_claimed = true;
    if (is_first && pool_thread_count(ahead->pool) > 1)
        ahead->has_thread = pool_start_thread(&ahead->thread, read_all, ahead);
    if (!ahead->has_thread) return ahead->inner->claim(ahead->inner, out, err);
    *out = is_first ? &ahead->part : NULL;
    return LOCHAN_OK;
}

static void close_source(struct row_source *source) {
    struct read_ahead *ahead = OWNER_OF(source, source);
    discard_batches(&ahead->taken);
    discard_batches(&ahead->slot);
    buffer_release(&ahead->taken);
    buffer_release(&ahead->slot);
    depot_close(source->depot);
    row_source_close(ahead->inner);
    mem_free(ahead);
}

lochan_status source_read_ahead(struct row_source *source, struct pool *pool, size_t ahead_bytes,
                                struct row_source **out, lochan_error *err) {
    struct read_ahead *ahead = mem_alloc(sizeof *ahead);
    if (!ahead) {
        row_source_close(source);
        return error_no_memory(err);
    }
    *ahead = (struct read_ahead){
        /* As much again can be on its way to the caller. */
        .sink = {ahead_bytes / 2, hold, deliver, discard_batches},
        .source = *source,
        .part = {.next = next, .close = close_part},
        .inner = source,
        .pool = pool,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    ahead->source.depot = depot_open(ahead_bytes / 2);
    ahead->source.claim = claim;
    ahead->source.close = close_source;
    *out = &ahead->source;
    return LOCHAN_OK;
}
