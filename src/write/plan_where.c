/* Planning a delete by condition. A log deletes by key, so on a merge-on-read table the rows' keys
 * are staged like those of a batch, and checked: no row which is to stay may have one of them. */
#include "base/memory.h"
#include "scan/scan.h"
#include "table/budget.h"
#include "write/scope.h"

/* The keys that have been found in one slice. */
struct found_keys {
    struct staged_partition staged;
    struct buffer pieces; /* struct piece */
    struct batch keys;
    struct buffer scratch;
};

/* Each slice gets a partition plan of its own, since with no rows to place nothing ties them. */
struct planning {
    const struct table *table;
    struct write_plan *plan;
    struct slice_list slices;
    struct found_keys *found; /* for each slice */
};

static lochan_status begin(void *argument, struct slice_list slices, lochan_error *err) {
    struct planning *planning = argument;
    struct write_plan *plan = planning->plan;
    plan->partitions = mem_calloc(slices.count, sizeof *plan->partitions);
    planning->found = arena_alloc(&plan->arena, slices.count, sizeof *planning->found);
    struct file_plan *files = arena_alloc(&plan->arena, slices.count, sizeof *files);
    if (!plan->partitions || !planning->found || !files) return error_no_memory(err);
    planning->slices = slices;
    plan->partition_count = slices.count;
    for (size_t i = 0; i < slices.count; i++) {
        files[i].file = slices.files[i];
        plan->partitions[i] = (struct partition_plan){
            .path = slices.files[i].partition, .files = &files[i], .file_count = 1};
    }
    return LOCHAN_OK;
}

static void found_keys_release(struct found_keys *found) {
    buffer_release(&found->pieces);
    batch_release(&found->keys);
    buffer_release(&found->scratch);
    found->keys = (struct batch){0};
}

static lochan_status stage_keys(const struct planning *planning, const struct found_rows *rows,
                                lochan_error *err) {
    const struct staged_rows *staged = planning->plan->staged;
    struct found_keys *found = &planning->found[rows->slice];
    if (!found->keys.schema) TRY(batch_init(&found->keys, staged->shape->key_schema, err));
    struct column *columns = found->keys.columns;
    batch_clear(&found->keys);
    found->keys.row_count = rows->count;
    column_append_rows(&columns[KEY_TEXT], rows->keys, rows->rows, rows->count);
    buffer_fill(&columns[KEY_IS_DELETE].values, true, rows->count);
    column_add_rows(&columns[KEY_IS_DELETE], rows->count, true);
    struct piece piece = {.row_count = rows->count, .batch = found->staged.piece_count};
    TRY(batch_store_put(staged->store, &found->keys, &found->scratch, &piece.keys, err));
    staged_partition_take(&found->staged, &piece);
    buffer_append(&found->pieces, &piece, sizeof piece);
    return buffer_status(&found->pieces, err);
}

static lochan_status take_rows(void *argument, const struct found_rows *rows, lochan_error *err) {
    enum { RUN_BYTES = 1 << 20 };
    const struct planning *planning = argument;
    struct partition_plan *partition = &planning->plan->partitions[rows->slice];
    struct file_plan *file = partition->files;
    uint32_t first = (uint32_t)partition->counts.deleted;
    partition->counts.deleted += rows->count;
    if (partition->counts.deleted > INT32_MAX)
        return error_set(err, LOCHAN_REFUSED, "one write can delete at most %d rows of a file",
                         INT32_MAX);
    if (rows->keys) TRY(stage_keys(planning, rows, err));
    for (uint32_t i = 0; !file->file.log_count && i < rows->count; i++) {
        struct edit edit = {rows->first_position + rows->rows[i], first + i, EDIT_DELETE};
        TRY(edit_list_add(&file->edits, edit, err));
    }
    return file->edits.pending.size < RUN_BYTES ? LOCHAN_OK
                                                : plan_seal_edits(planning->plan, file, err);
}

/* In a slice with logs. */
static lochan_status delete_by_key(const struct planning *planning, const struct winners *doomed,
                                   struct key_lookup lookup, struct file_plan *file,
                                   lochan_error *err) {
    struct slice_source source =
        plan_slice_source(planning->table, planning->plan->shape, &file->file);
    struct key_states states = {0};
    size_t key_count = key_set_count(&doomed->keys), live_count = 0;
    lochan_status status;
    TRY_OR_DONE(slice_key_states(&source, &lookup, &states, err));
    for (size_t key = 0; key < key_count; key++) {
        live_count += states.by_key[key].live_rows;
        file->needs_base |= states.by_key[key].base_rows > 1;
        struct edit edit = {NO_POSITION, winner_of(doomed, key)->row, EDIT_DELETE};
        TRY_OR_DONE(edit_list_add(&file->edits, edit, err));
    }
    status = live_count > key_count + doomed->beaten_count
                 ? plan_refuse_copies(&file->file, err)
                 : plan_seal_edits(planning->plan, file, err);
done:
    key_states_release(&states);
    return status;
}

static lochan_status plan_shard(const struct planning *planning, struct partition_plan *partition,
                                struct key_shard shard, lochan_error *err) {
    const struct table *table = planning->table;
    struct file_plan *file = partition->files;
    struct winners doomed = {0};
    struct index_finding finding = {0};
    struct index_lookup lookup = {.table = table,
                                  .keys = &doomed.keys,
                                  .files = {&file->file, 1},
                                  .is_named = true,
                                  .findings = &finding};
    const struct index_ops *ops = index_of_kind(table->settings.index);
    lochan_status status;
    TRY_OR_DONE(precombine(planning->plan->staged, partition->edited, shard, false, &doomed, err));
    if (key_set_count(&doomed.keys) == 0) goto done;
    TRY_OR_DONE((ops == &simple_index ? ops : &bloom_index)->locate(&lookup, err));
    struct key_lookup found = key_lookup_of(&doomed.keys, &finding.matches);
    if (file->file.log_count)
        status = delete_by_key(planning, &doomed, found, file, err);
    else
        file->needs_base |= found.match_count != key_set_count(&doomed.keys);
done:
    buffer_release(&finding.matches);
    winners_release(&doomed);
    return status;
}

static lochan_status end_slice(void *argument, size_t slice, lochan_error *err) {
    const struct planning *planning = argument;
    struct partition_plan *partition = &planning->plan->partitions[slice];
    struct found_keys *found = &planning->found[slice];
    TRY(plan_seal_edits(planning->plan, partition->files, err));
    if (!found->staged.piece_count) return LOCHAN_OK;
    found->staged.pieces = arena_copy(&partition->arena, found->pieces.data,
                                      found->staged.piece_count, sizeof(struct piece));
    found_keys_release(found);
    if (!found->staged.pieces) return error_no_memory(err);
    partition->edited = &found->staged;
    size_t count =
        scope_shard_count(partition->edited, budget_of_thread(planning->table, SHARE_PLANNED_KEYS));
    for (struct key_shard shard = {0, count}; shard.index < count; shard.index++)
        TRY(plan_shard(planning, partition, shard, err));
    return LOCHAN_OK;
}

static void drop_untouched(struct write_plan *plan) {
    size_t count = 0;
    for (size_t i = 0; i < plan->partition_count; i++)
        if (plan->partitions[i].counts.deleted) plan->partitions[count++] = plan->partitions[i];
    plan->partition_count = count;
}

lochan_status plan_delete_where(const struct table *table, const struct write_shape *shape,
                                const char *condition, struct write_plan *out, lochan_error *err) {
    out->shape = out->found_keys.shape = shape;
    out->staged = &out->found_keys;
    out->reads_whole_table = true;
    TRY(batch_store_open(budget_bytes(table, SHARE_EDITS), &out->edit_store, err));
    TRY(batch_store_open(budget_bytes(table, SHARE_STAGED_ROWS), &out->found_keys.store, err));
    struct planning planning = {.table = table, .plan = out};
    struct row_finder finder = {begin, take_rows, end_slice, &planning,
                                .wants_keys = table->layout.table_type == TABLE_MERGE_ON_READ};
    lochan_status status =
        scan_find_rows(table, condition, &(struct scan_counts){0}, &out->arena, &finder, err);
    for (size_t i = 0; i < planning.slices.count; i++) found_keys_release(&planning.found[i]);
    if (status == LOCHAN_OK) drop_untouched(out);
    return status;
}
