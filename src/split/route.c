/* The second round of a write: all rows of a key are brought to one shard, in their order.
 *
 * Shards that share a partition may each read the keys of all its files. So a partition is kept
 * whole unless it is too large, and with a bucket index it is cut between buckets. With a global
 * index only the key counts. A parcel is batches of the shape's input_schema. */
#include <inttypes.h>

#include "base/hash.h"
#include "column/cast.h"
#include "split/write_state.h"
#include "table/bucket_hash.h"
#include "table/keys.h"

/* ---- The coordinator ---- */

static size_t tasks_for(const struct settings *settings, uint64_t bytes) {
    return (size_t)((bytes + settings->task_bytes - 1) / settings->task_bytes);
}

static struct surveyed_partition *partition_at(const struct split_write *write, size_t number) {
    return &BUFFER_ITEMS(&write->partitions, struct surveyed_partition)[number];
}

static size_t share_out_keys(const struct split_write *write) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < name_set_count(&write->paths); i++)
        bytes += partition_at(write, i)->size_bytes;
    size_t count = tasks_for(&write->split.table->settings, bytes);
    for (size_t i = 0; i < name_set_count(&write->paths); i++)
        partition_at(write, i)->shard_count = count;
    return count;
}

/* A lookup reads about one column. */
static uint64_t lookup_bytes(const struct partition_plan *stored) {
    enum { COLUMNS = 8 };
    uint64_t bytes = 0;
    for (size_t i = 0; i < stored->file_count; i++) bytes += stored->files[i].file.size_bytes;
    return bytes / COLUMNS;
}

/* `stored` lists the partitions in the order of their paths. */
static size_t share_out_partitions(const struct split_write *write,
                                   const struct write_plan *stored) {
    const struct settings *settings = &write->split.table->settings;
    size_t count = 0;
    uint64_t room = 0; /* in the last shard */
    for (size_t i = 0; i < stored->partition_count; i++) {
        struct surveyed_partition *partition =
            partition_at(write, name_set_find(&write->paths, bytes_of(stored->partitions[i].path)));
        uint64_t cost = partition->size_bytes + lookup_bytes(&stored->partitions[i]);
        partition->shard_count =
            settings->index == INDEX_BUCKET
                ? MIN(tasks_for(settings, cost), settings->indexing.bucket_count)
                : tasks_for(settings, partition->size_bytes);
        if (partition->shard_count > 1 || cost > room) {
            count += partition->shard_count;
            room = settings->task_bytes;
        }
        partition->first_shard = count - partition->shard_count;
        room -= MIN(cost, room);
    }
    return count;
}

static lochan_status list_partitions(struct split_write *write, struct write_plan *out,
                                     lochan_error *err) {
    size_t count = name_set_count(&write->paths);
    const char **paths = (const char **)arena_alloc(&out->arena, count, sizeof *paths);
    if (!paths) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) paths[i] = partition_at(write, i)->path;
    name_list_sort((struct name_list){paths, count});
    for (size_t i = 0, number; i < count; i++)
        TRY(plan_want_partition(out, paths[i], &number, err));
    /* The sizes only guide the sharing, and a fault is met again when keys are looked up. */
    lochan_error problem;
    lochan_status status = plan_list_wanted(write->split.table, out, &problem);
    return status == LOCHAN_NO_MEMORY ? error_no_memory(err) : LOCHAN_OK;
}

static lochan_status make_shards(struct split_write *write, lochan_error *err) {
    struct write_plan stored = {.shape = &write->shape};
    lochan_status status = LOCHAN_OK;
    if (!write->shape.is_global) TRY_OR_DONE(list_partitions(write, &stored, err));
    size_t count =
        write->shape.is_global ? share_out_keys(write) : share_out_partitions(write, &stored);
    write->shards = arena_alloc(&write->arena, count, sizeof *write->shards);
    if (!write->shards) TRY_OR_DONE(error_no_memory(err));
    write->shard_count = count;
done:
    write_plan_release(&stored);
    return status;
}

/* A part makes parcels only for the shards of its partitions. Those that share any are adjacent. */
static void describe_part(struct split_write *write, struct split_task *task) {
    const struct surveyed_part *part = &write->parts[task->part];
    size_t count = BUFFER_COUNT(&part->partitions, uint32_t), shard = SIZE_MAX, output = 0;
    message_put_number(&task->body, task->part);
    message_put_number(&task->body, part->row_count);
    message_put_number(&task->body, count);
    for (size_t i = 0; i < count; i++) {
        const struct surveyed_partition *partition =
            partition_at(write, BUFFER_ITEMS(&part->partitions, uint32_t)[i]);
        if (partition->first_shard != shard) {
            shard = partition->first_shard;
            output = BUFFER_COUNT(&task->outputs, size_t);
            for (size_t n = 0; n < partition->shard_count; n++) {
                size_t parcel = split_add_output(&write->split, task);
                buffer_append(&write->shards[shard + n], &parcel, sizeof parcel);
            }
        }
        message_put_text(&task->body, partition->path);
        message_put_number(&task->body, output);
        message_put_number(&task->body, partition->shard_count);
    }
}

lochan_status route_start(struct split_write *write, lochan_error *err) {
    TRY(make_shards(write, err));
    split_write_start_round(write, TASK_ROUTE);
    for (size_t part = 0; part < write->part_count; part++) {
        if (!write->parts[part].row_count) continue;
        struct split_task *task = split_add_task(&write->split);
        if (!task) return error_no_memory(err);
        task->part = part;
        describe_part(write, task);
    }
    write->routed_parcel_count = split_parcel_count(&write->split);
    return LOCHAN_OK;
}

/* ---- A task ---- */

struct output_range {
    size_t first, count;
};

/* The rows that wait to go into one output. */
struct lane {
    struct batch rows;
    struct buffer selection; /* uint32_t: of the batch at hand */
};

struct router {
    struct worker *worker;
    struct write_shape shape;
    struct keygen *keygen;
    struct bucket_scheme buckets; /* zeroed unless the index has them */
    struct name_set paths;
    struct output_range *ranges; /* numbered as the paths */
    size_t range_count;
    struct lane *lanes;
    uint64_t expected_rows, row_count;
    uint64_t turn; /* which shard takes a batch whose keys are yet to be generated */
    struct batch read, rows;
    struct column keys;
    struct buffer partitions; /* uint32_t, by row */
};

static lochan_status refuse_change(lochan_error *err) {
    return error_set(err, LOCHAN_REFUSED, "it has other rows than when it was first read");
}

static lochan_status open_router(struct router *router, lochan_error *err) {
    struct worker *worker = router->worker;
    const struct table *table = worker->table;
    router->expected_rows = message_take_number(&worker->in);
    router->range_count = message_take_count(&worker->in);
    router->ranges = arena_alloc(worker->arena, router->range_count, sizeof *router->ranges);
    router->lanes = arena_alloc(worker->arena, worker->output_count, sizeof *router->lanes);
    if (!router->ranges || !router->lanes) return error_no_memory(err);
    for (size_t i = 0; i < router->range_count; i++) {
        uint32_t number;
        TRY(name_set_add(&router->paths, bytes_of(message_take_text(&worker->in)), &number, err));
        struct output_range *range = &router->ranges[number];
        range->first = message_take_number(&worker->in);
        range->count = message_take_number(&worker->in);
        worker->in.failed |= !range->count || range->first + range->count > worker->output_count;
    }
    TRY(message_status(&worker->in, err));
    const struct field *schema = router->shape.input_schema;
    for (size_t i = 0; i < worker->output_count; i++)
        TRY(batch_init(&router->lanes[i].rows, schema, err));
    if (table->settings.index == INDEX_BUCKET)
        TRY(bucket_scheme_of(&table->layout, &table->settings, worker->arena, &router->buckets,
                             err));
    TRY(batch_init(&router->rows, schema, err));
    TRY(column_init(&router->keys, &router->shape.key_schema->children[KEY_TEXT], err));
    return keygen_open(table, schema, &router->keygen, err);
}

static size_t output_of(const struct router *router, struct output_range range, size_t row) {
    /* A shard's own tables go by the plain hash, and would be filled unevenly. */
    enum { SEED = 1 };
    if (range.count == 1) return range.first;
    if (!router->keys.length) return range.first + router->turn % range.count;
    struct bytes key = column_bytes(&router->keys, row);
    uint64_t hash = router->buckets.count
                        ? bucket_hash(&router->buckets, key) % router->buckets.count
                        : XXH3_64bits_withSeed(key.data, key.size, SEED);
    return range.first + hash % range.count;
}

static lochan_status flush_lane(struct router *router, size_t output, lochan_error *err) {
    struct batch *rows = &router->lanes[output].rows;
    TRY(batch_status(rows, err));
    if (rows->row_count) message_put_batch(&router->worker->outputs[output], rows);
    batch_clear(rows);
    return LOCHAN_OK;
}

static lochan_status fill_lane(struct router *router, size_t output, lochan_error *err) {
    struct lane *lane = &router->lanes[output];
    TRY(buffer_status(&lane->selection, err));
    if (!lane->selection.size) return LOCHAN_OK;
    batch_append_rows(&lane->rows, &router->rows, BUFFER_ITEMS(&lane->selection, uint32_t),
                      BUFFER_COUNT(&lane->selection, uint32_t));
    buffer_clear(&lane->selection);
    bool is_full = lane->rows.row_count >= BATCH_TARGET_ROWS ||
                   batch_size_bytes(&lane->rows) >= BATCH_TARGET_BYTES;
    return is_full ? flush_lane(router, output, err) : LOCHAN_OK;
}

static lochan_status route_batch(struct router *router, lochan_error *err) {
    const struct table *table = router->worker->table;
    const struct batch *rows = &router->rows;
    TRY(batch_conform(&router->read, &router->rows, CONFORM_INPUT, err));
    buffer_clear(&router->partitions);
    uint32_t *partitions = buffer_extend(&router->partitions, rows->row_count * sizeof *partitions);
    if (!partitions) return error_no_memory(err);
    TRY(keygen_partitions(router->keygen, rows, &router->paths, partitions, err));
    if (name_set_count(&router->paths) > router->range_count) return refuse_change(err);
    column_clear(&router->keys);
    if (table->layout.key_fields.count) TRY(keygen_keys(router->keygen, rows, &router->keys, err));
    TRY(column_status(&router->keys, err));
    for (uint32_t row = 0; row < rows->row_count; row++) {
        size_t output = output_of(router, router->ranges[partitions[row]], row);
        buffer_append(&router->lanes[output].selection, &row, sizeof row);
    }
    for (size_t i = 0; i < router->worker->output_count; i++) TRY(fill_lane(router, i, err));
    router->turn++;
    router->row_count += rows->row_count;
    return context_progress(table->context, "shuffling", router->row_count, router->expected_rows,
                            err);
}

static lochan_status route_source(struct router *router, struct row_source *source,
                                  lochan_error *err) {
    struct row_cursor cursor = {.source = source};
    lochan_status status;
    TRY_OR_DONE(batch_init(&router->read, source->schema, err));
    for (;;) {
        TRY_OR_DONE(row_cursor_next(&cursor, &router->read, err));
        if (!router->read.row_count) break;
        TRY_OR_DONE(route_batch(router, err));
    }
done:
    row_part_close(cursor.part);
    batch_release(&router->read);
    return status;
}

static lochan_status route_part(struct router *router, lochan_error *err) {
    struct worker *worker = router->worker;
    TRY(open_router(router, err));
    for (size_t i = 0; i < worker->source_count; i++)
        TRY(route_source(router, worker->sources[i], err));
    if (router->row_count != router->expected_rows) return refuse_change(err);
    for (size_t i = 0; i < worker->output_count; i++) TRY(flush_lane(router, i, err));
    return LOCHAN_OK;
}

lochan_status route_run(struct worker *worker, lochan_error *err) {
    struct router router = {.worker = worker};
    TRY(columns_take_shape(worker, &router.shape, err));
    uint64_t part = router.turn = message_take_number(&worker->in);
    lochan_status status = route_part(&router, err);
    for (size_t i = 0; router.lanes && i < worker->output_count; i++) {
        batch_release(&router.lanes[i].rows);
        buffer_release(&router.lanes[i].selection);
    }
    keygen_close(router.keygen);
    name_set_release(&router.paths);
    batch_release(&router.rows);
    column_release(&router.keys);
    buffer_release(&router.partitions);
    return error_wrap(err, status, "part %" PRIu64, part);
}
