/* A stored batch is its columns one after another, each a column_header, its three buffers and its
 * children. Every piece is aligned, so a view can point straight into it. */
#include "column/store.h"

#include <pthread.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"

#define SCRATCH_NAME "a scratch file (TMPDIR chooses the folder)"

/* The kernel lets one thread at a time write to a file, so each of a few gets its own. */
enum { MOST_FILES = 4 };

struct scratch_file {
    int descriptor;
    uint64_t size;
    _Atomic unsigned writers;
};

struct batch_store {
    pthread_mutex_t mutex;
    uint64_t budget_left;
    struct buffer blocks; /* void *, to be freed */
    struct scratch_file files[MOST_FILES];
};

struct column_header {
    size_t length, null_count, sizes[3];
};

static size_t aligned(size_t size) { return (size + 15) & ~(size_t)15; }

static size_t packed_size(const struct column *column) {
    size_t size = aligned(sizeof(struct column_header)) + aligned(column->validity.size) +
                  aligned(column->offsets.size) + aligned(column->values.size);
    for (size_t i = 0; i < column->field->child_count; i++)
        size += packed_size(&column->children[i]);
    return size;
}

static uint8_t *pack_bytes(uint8_t *to, const void *data, size_t size) {
    if (size) memcpy(to, data, size);
    memset(to + size, 0, aligned(size) - size);
    return to + aligned(size);
}

static uint8_t *pack_columns(uint8_t *to, const struct column *columns, size_t count) {
    for (const struct column *column = columns; column < columns + count; column++) {
        struct column_header header = {
            column->length,
            column->null_count,
            {column->validity.size, column->offsets.size, column->values.size}};
        to = pack_bytes(to, &header, sizeof header);
        to = pack_bytes(to, column->validity.data, column->validity.size);
        to = pack_bytes(to, column->offsets.data, column->offsets.size);
        to = pack_bytes(to, column->values.data, column->values.size);
        if (column->children) to = pack_columns(to, column->children, column->field->child_count);
    }
    return to;
}

/* Views of the children of `parent`, or NULL without memory. */
static struct column *unpack_columns(const uint8_t **at, const struct field *parent,
                                     struct arena *arena) {
    struct column *columns = arena_alloc(arena, parent->child_count, sizeof *columns);
    for (size_t i = 0; columns && i < parent->child_count; i++) {
        struct column_header header;
        memcpy(&header, *at, sizeof header);
        *at += aligned(sizeof header);
        struct column *column = &columns[i];
        *column = (struct column){.field = &parent->children[i],
                                  .length = header.length,
                                  .null_count = header.null_count};
        struct buffer *buffers[] = {&column->validity, &column->offsets, &column->values};
        for (size_t b = 0; b < COUNT_OF(buffers); b++) {
            *buffers[b] = (struct buffer){.data = (uint8_t *)*at, .size = header.sizes[b]};
            *at += aligned(header.sizes[b]);
        }
        if (column->field->child_count == 0) continue;
        column->children = unpack_columns(at, column->field, arena);
        if (!column->children) return NULL;
    }
    return columns;
}

lochan_status batch_store_open(uint64_t budget_bytes, struct batch_store **out, lochan_error *err) {
    *out = mem_alloc(sizeof **out);
    if (!*out) return error_no_memory(err);
    **out = (struct batch_store){.mutex = PTHREAD_MUTEX_INITIALIZER, .budget_left = budget_bytes};
    for (size_t i = 0; i < MOST_FILES; i++) (*out)->files[i].descriptor = -1;
    return LOCHAN_OK;
}

void batch_store_free_memory(struct batch_store *store) {
    store->budget_left = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&store->blocks, void *); i++)
        mem_free(BUFFER_ITEMS(&store->blocks, void *)[i]);
    buffer_release(&store->blocks);
}

void batch_store_close(struct batch_store *store) {
    if (!store) return;
    batch_store_free_memory(store);
    for (size_t i = 0; i < MOST_FILES; i++)
        if (store->files[i].descriptor >= 0) close(store->files[i].descriptor);
    mem_free(store);
}

/* The file with the fewest writers, which is a new one if the others all have some. */
static struct scratch_file *quietest_file(struct batch_store *store) {
    struct scratch_file *best = store->files;
    for (struct scratch_file *file = best; file < store->files + MOST_FILES; file++)
        if (file->writers < best->writers) best = file;
    return best;
}

static lochan_status write_to_file(struct batch_store *store, struct bytes bytes,
                                   struct stored_batch *out, lochan_error *err) {
    pthread_mutex_lock(&store->mutex);
    struct scratch_file *file = quietest_file(store);
    lochan_status status =
        file->descriptor < 0 ? system_scratch_file(&file->descriptor, err) : LOCHAN_OK;
    out->file = (unsigned)(file - store->files);
    out->offset = file->size;
    file->size += bytes.size;
    file->writers++;
    pthread_mutex_unlock(&store->mutex);
    if (status == LOCHAN_OK)
        status = system_write_at(file->descriptor, SCRATCH_NAME, out->offset, bytes, err);
    file->writers--;
    return status;
}

/* Leaves `block` NULL if the bytes do not fit the budget. */
static lochan_status take_block(struct batch_store *store, size_t size, uint8_t **block,
                                lochan_error *err) {
    *block = NULL;
    pthread_mutex_lock(&store->mutex);
    bool fits = size <= store->budget_left;
    if (fits && buffer_reserve(&store->blocks, sizeof *block))
        *block = mem_alloc(size + BUFFER_SLACK);
    if (*block) {
        buffer_append(&store->blocks, block, sizeof *block);
        store->budget_left -= size;
    }
    pthread_mutex_unlock(&store->mutex);
    return fits && !*block ? error_no_memory(err) : LOCHAN_OK;
}

lochan_status batch_store_put(struct batch_store *store, const struct batch *batch,
                              struct buffer *scratch, struct stored_batch *out, lochan_error *err) {
    TRY(batch_status(batch, err));
    size_t size = 0, column_count = batch->schema->child_count;
    for (size_t i = 0; i < column_count; i++) size += packed_size(&batch->columns[i]);
    *out = (struct stored_batch){.size_bytes = size, .row_count = batch->row_count};

    uint8_t *block;
    TRY(take_block(store, size, &block, err));
    out->memory = block;

    buffer_clear(scratch);
    uint8_t *to = block ? block : buffer_extend(scratch, size);
    if (!to) return error_no_memory(err);
    pack_columns(to, batch->columns, column_count);
    return block ? LOCHAN_OK : write_to_file(store, buffer_bytes(scratch), out, err);
}

lochan_status batch_store_get(const struct batch_store *store, const struct stored_batch *stored,
                              const struct field *schema, struct batch_view *view,
                              lochan_error *err) {
    const uint8_t *at = stored->memory;
    if (!at) {
        buffer_clear(&view->read_back);
        uint8_t *into = buffer_extend(&view->read_back, stored->size_bytes);
        if (!into) return error_no_memory(err);
        TRY(system_read_at(store->files[stored->file].descriptor, SCRATCH_NAME, stored->offset,
                           into, stored->size_bytes, err));
        at = into;
    }
    arena_release(&view->columns);
    view->batch = (struct batch){.schema = schema,
                                 .row_count = stored->row_count,
                                 .columns = unpack_columns(&at, schema, &view->columns)};
    return view->batch.columns ? LOCHAN_OK : error_no_memory(err);
}

lochan_status batch_store_evict(struct batch_store *store, struct stored_batch *stored,
                                lochan_error *err) {
    if (!stored->memory) return LOCHAN_OK;
    TRY(write_to_file(store, (struct bytes){stored->memory, stored->size_bytes}, stored, err));
    stored->memory = NULL;
    return LOCHAN_OK;
}

lochan_status batch_store_put_bytes(struct batch_store *store, struct bytes bytes,
                                    struct stored_batch *out, lochan_error *err) {
    *out = (struct stored_batch){.size_bytes = bytes.size};
    uint8_t *block;
    TRY(take_block(store, bytes.size, &block, err));
    if (!block) return write_to_file(store, bytes, out, err);
    out->memory = memcpy(block, bytes.data, bytes.size);
    return LOCHAN_OK;
}

lochan_status batch_store_get_bytes(const struct batch_store *store,
                                    const struct stored_batch *stored, uint64_t offset, void *into,
                                    size_t size, lochan_error *err) {
    if (!stored->memory)
        return system_read_at(store->files[stored->file].descriptor, SCRATCH_NAME,
                              stored->offset + offset, into, size, err);
    memcpy(into, stored->memory + offset, size);
    return LOCHAN_OK;
}

void batch_view_release(struct batch_view *view) {
    arena_release(&view->columns);
    buffer_release(&view->read_back);
}
