#include "write/plan.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/system.h"
#include "slice/base_reader.h"
#include "slice/slice_reader.h"
#include "table/bucket_map.h"
#include "table/budget.h"
#include "table/partition_guard.h"
#include "write/carry.h"
#include "write/scope.h"

struct planning {
    const struct table *table;
    const struct rehearsal *request;
    struct write_plan *plan;
    atomic_size_t done;
};

struct slice_source plan_slice_source(const struct table *table, const struct write_shape *shape,
                                      const struct file_slice *slice) {
    return (struct slice_source){.table = table,
                                 .slice = slice,
                                 .schema = shape->stored_schema,
                                 .memory_bytes = budget_of_thread(table, SHARE_CONSULTED_LOGS)};
}

enum delta_kind plan_delta_kind(const struct file_plan *file) {
    if (!file->adds_keys) return DELTA_OF_STORED_KEYS;
    return edit_list_has(&file->edits, EDIT_DELETE) ? DELTA_OF_ANY_KEYS : DELTA_ALL_ORDERED;
}

void plan_describe_log(const struct file_plan *file, struct write_stat *stat) {
    stat->adds_no_keys = !file->adds_keys && !file->revives;
    stat->deletes_all_win =
        !file->adds_keys && !(file->is_blind && edit_list_has(&file->edits, EDIT_ORDERED_DELETE));
}

lochan_status plan_refuse_copies(const struct file_slice *slice, lochan_error *err) {
    return error_set(err, LOCHAN_REFUSED,
                     "%s stores a key more than once, and this write would treat the copies "
                     "differently, which needs the file's logs merged first; run compact",
                     slice->path);
}

static lochan_status count_base_rows(const struct slice_source *source, uint64_t *count,
                                     lochan_error *err) {
    struct parquet_reader *reader = NULL;
    TRY(base_open(source->table, source->slice, &reader, err));
    *count = parquet_footer(reader)->row_count;
    parquet_close(reader);
    return LOCHAN_OK;
}

static lochan_status count_merged_rows(const struct slice_source *source, uint64_t *count,
                                       lochan_error *err) {
    static const struct field no_columns = {.name = "", .type = TYPE_STRUCT};
    struct slice_reader *reader = NULL;
    struct batch rows = {0};
    lochan_status status;
    TRY_OR_DONE(batch_init(&rows, &no_columns, err));
    TRY_OR_DONE(slice_reader_open(source, &(struct slice_projection){0}, &reader, err));
    do {
        TRY_OR_DONE(slice_reader_next(reader, &rows, err));
        *count += rows.row_count;
    } while (rows.row_count);
done:
    slice_reader_close(reader);
    batch_release(&rows);
    return status;
}

/* An overwrite is one way to be rid of a damaged file, so such a file only spoils the count. */
static lochan_status replace_files(const struct table *table, const struct write_shape *shape,
                                   struct partition_plan *plan, lochan_error *err) {
    for (struct file_plan *file = plan->files; file < plan->files + plan->file_count; file++) {
        file->replaced = true;
        struct slice_source source = plan_slice_source(table, shape, &file->file);
        uint64_t count = 0;
        lochan_status status = file->file.log_count ? count_merged_rows(&source, &count, err)
                                                    : count_base_rows(&source, &count, err);
        if (status == LOCHAN_OK)
            plan->counts.deleted += count;
        else if (status == LOCHAN_CORRUPT)
            context_warn(table->context, "%s; its rows are not counted as deleted", err->message);
        else
            return status;
    }
    return LOCHAN_OK;
}

bool plan_can_fill(const struct table *table, const struct file_plan *file, bool has_changes) {
    /* Beyond this size, merging changes into a base file costs far more than logging them. */
    enum { MOST_MERGED_BYTES = 16 << 20 };
    const struct settings *settings = &table->settings;
    const struct file_slice *slice = &file->file;
    if (has_changes && table->layout.table_type == TABLE_MERGE_ON_READ &&
        slice->size_bytes > MOST_MERGED_BYTES)
        return false;
    return !settings->bulk && !file->replaced && !file->by_key && !slice->log_count &&
           !slice->pending_compaction && !slice->pending_clustering &&
           slice->size_bytes <
               MIN(settings->small_file_bytes, full_file_bytes(settings->target_file_bytes));
}

/* ---- Partitions ---- */

static lochan_status add_partition(struct write_plan *plan, const char *path, size_t *out,
                                   lochan_error *err) {
    if (plan->partition_count == plan->partition_capacity) {
        size_t capacity = MAX(2 * plan->partition_capacity, 8);
        struct partition_plan *grown = mem_resize(plan->partitions, capacity, sizeof *grown);
        if (!grown) return error_no_memory(err);
        plan->partitions = grown;
        plan->partition_capacity = capacity;
    }
    uint32_t number;
    TRY(name_set_add(&plan->paths, bytes_of(path), &number, err));
    *out = number;
    if (number < plan->partition_count) return LOCHAN_OK;
    plan->partitions[plan->partition_count++] = (struct partition_plan){
        .path = (const char *)name_set_get(&plan->paths, number).data,
        .edited = plan->staged && plan->shape->is_global ? &plan->staged->whole : NULL,
        .is_overwritten = plan->reads_whole_table,
    };
    return LOCHAN_OK;
}

lochan_status plan_want_partition(struct write_plan *plan, const char *path, size_t *number,
                                  lochan_error *err) {
    TRY(add_partition(plan, path, number, err));
    plan->partitions[*number].is_wanted = true;
    return LOCHAN_OK;
}

static lochan_status add_staged_partitions(struct write_plan *plan, lochan_error *err) {
    for (size_t i = 0, number; i < plan->staged->partition_count; i++) {
        const struct staged_partition *staged = &plan->staged->partitions[i];
        TRY(add_partition(plan, staged->path, &number, err));
        struct partition_plan *added = &plan->partitions[number];
        added->staged = staged;
        if (!added->edited) added->edited = staged;
        added->is_wanted = added->is_overwritten = plan->shape->operation == OPERATION_OVERWRITE;
        added->inserts = arena_alloc(&added->arena, staged->row_count / 8 + 1, 1);
        if (!added->inserts) return error_no_memory(err);
    }
    return LOCHAN_OK;
}

static lochan_status want_stored_partitions(const struct table *table, struct write_plan *plan,
                                            lochan_error *err) {
    struct name_list stored = {0};
    if (table->exists) TRY(view_partitions(table, &plan->arena, &stored, err));
    for (size_t i = 0, number; i < stored.count; i++)
        TRY(plan_want_partition(plan, stored.names[i], &number, err));
    return LOCHAN_OK;
}

/* Gives each empty bucket a slice without files, so that its first rows go to a log as well. */
static lochan_status add_vacant_buckets(const struct table *table, struct partition_plan *plan,
                                        struct slice_list *files, lochan_error *err) {
    struct bucket_scheme scheme;
    struct bucket_map map;
    TRY(bucket_scheme_of(&table->layout, &table->settings, &plan->arena, &scheme, err));
    TRY(bucket_map_open(table, &scheme, plan->path, *files, &plan->arena, &map, err));
    if (files->count == map.count) return LOCHAN_OK;
    struct slice_list all = {arena_alloc(&plan->arena, map.count, sizeof *all.files), 0};
    if (!all.files) return error_no_memory(err);
    for (uint32_t bucket = 0; bucket < map.count; bucket++) {
        struct file_slice slice = {.partition = plan->path, .instant = ""};
        if (map.file_of[bucket] != BUCKET_EMPTY)
            slice = files->files[map.file_of[bucket]];
        else
            TRY(bucket_fixed_file_id(&map, bucket, &plan->arena, &slice.file_id, err));
        if (slice.file_id) all.files[all.count++] = slice;
    }
    *files = all;
    return LOCHAN_OK;
}

/* Deletes that lack a partition value are likely a mistake, which a log would hide. */
static bool fills_vacant_buckets(const struct table *table, const struct write_shape *shape,
                                 const char *partition, struct slice_list files) {
    return table->settings.is_non_blocking && !table->settings.dry_run && shape_can_append(shape) &&
           (files.count || shape->operation != OPERATION_DELETE ||
            !strstr(partition, DEFAULT_PARTITION));
}

static lochan_status list_partition(void *argument, size_t index, lochan_error *err) {
    const struct planning *planning = argument;
    const struct table *table = planning->table;
    struct partition_plan *plan = &planning->plan->partitions[index];
    if (!plan->is_wanted || plan->is_listed) return LOCHAN_OK;
    plan->is_listed = true;
    struct slice_list files = {0};
    if (table->exists) TRY(view_slices(table, plan->path, &plan->arena, &files, err));
    if (fills_vacant_buckets(table, planning->plan->shape, plan->path, files))
        TRY(add_vacant_buckets(table, plan, &files, err));
    plan->files = arena_alloc(&plan->arena, files.count, sizeof *plan->files);
    if (!plan->files) return error_no_memory(err);
    plan->file_count = files.count;
    for (size_t i = 0; i < files.count; i++) plan->files[i].file = files.files[i];
    return plan->is_overwritten ? replace_files(table, planning->plan->shape, plan, err)
                                : LOCHAN_OK;
}

lochan_status plan_list_wanted(const struct table *table, struct write_plan *plan,
                               lochan_error *err) {
    return pool_run(table->context->pool, plan->partition_count, list_partition,
                    &(struct planning){.table = table, .plan = plan}, err);
}

static int compare_to_file_id(const void *file_id, const void *file) {
    return strcmp(file_id, ((const struct file_plan *)file)->file.file_id);
}

struct file_plan *plan_find_file(const struct partition_plan *partition, const char *file_id) {
    if (!partition->file_count) return NULL;
    return bsearch(file_id, partition->files, partition->file_count, sizeof *partition->files,
                   compare_to_file_id);
}

/* ---- Scopes ---- */

lochan_status plan_seal_edits(const struct write_plan *plan, struct file_plan *file,
                              lochan_error *err) {
    TRY(edit_list_seal(&file->edits, plan->edit_store, err));
    return edit_list_seal(&file->carried, plan->edit_store, err);
}

static lochan_status plan_scope(const struct planning *planning, size_t partition,
                                const struct staged_partition *rows, struct write_result *counts,
                                lochan_error *err) {
    const struct write_shape *shape = planning->plan->shape;
    TRY(scope_plan((struct scope){.table = planning->table,
                                  .request = planning->request,
                                  .plan = planning->plan,
                                  .partition = partition,
                                  .rows = rows,
                                  .counts = counts},
                   err));
    if (counts->inserted && shape->blocks_inserts)
        return error_set(err, LOCHAN_REFUSED,
                         "%s has new keys but no column %s, which cannot be null",
                         rows->pieces->source, shape->blocks_inserts);
    return LOCHAN_OK;
}

void plan_take_all_rows(struct partition_plan *plan) {
    memset(plan->inserts, 0xff, plan->staged->row_count / 8 + 1);
    plan->new_row_count = plan->staged->row_count;
}

static lochan_status insert_all(const struct write_shape *shape, struct partition_plan *plan,
                                lochan_error *err) {
    if (shape->blocks_inserts)
        return error_set(err, LOCHAN_REFUSED, "%s has no column %s, which cannot be null",
                         plan->staged->pieces->source, shape->blocks_inserts);
    plan_take_all_rows(plan);
    plan->counts.inserted = plan->new_row_count;
    return LOCHAN_OK;
}

static bool keys_matter(const struct table *table, const struct write_shape *shape) {
    return table->layout.key_fields.count && !(shape->operation == OPERATION_INSERT &&
                                               table->settings.duplicates == DUPLICATES_ALLOW);
}

static lochan_status plan_partition(void *argument, size_t index, lochan_error *err) {
    struct planning *planning = argument;
    const struct table *table = planning->table;
    struct partition_plan *plan = &planning->plan->partitions[index];
    plan->is_wanted = true;
    TRY(list_partition(planning, index, err));
    if (plan->staged && keys_matter(table, planning->plan->shape))
        TRY(plan_scope(planning, index, plan->staged, &plan->counts, err));
    else if (plan->staged)
        TRY(insert_all(planning->plan->shape, plan, err));
    if (plan->counts.not_found && strstr(plan->path, DEFAULT_PARTITION))
        context_warn(table->context,
                     "%" PRIu64 " of the deletes have no partition value and found no row; only a "
                     "global index finds a row by its key alone",
                     plan->counts.not_found);
    return context_progress(table->context, "locating", ++planning->done,
                            planning->plan->partition_count, err);
}

static uint64_t weigh_partition(void *argument, size_t index) {
    const struct planning *planning = argument;
    const struct staged_partition *staged = planning->plan->partitions[index].staged;
    return budget_weigh_rows(0) + (staged ? 2 * scope_key_bytes(staged) : 0);
}

static lochan_status plan_table(const struct planning *planning, lochan_error *err) {
    const struct table *table = planning->table;
    struct write_plan *plan = planning->plan;
    bool has_rows = plan->staged->row_count > 0;
    if (has_rows && planning->request->index->ops->shape == SHAPE_SEARCH)
        TRY(want_stored_partitions(table, plan, err));
    TRY(plan_list_wanted(table, plan, err));
    if (has_rows)
        TRY(plan_scope(planning, SCOPE_OF_TABLE, &plan->staged->whole, &plan->counts, err));
    if (plan->shape->is_partial && plan->counts.moved) TRY(carry_moved_rows(table, plan, err));
    for (size_t i = 0; i < plan->partition_count; i++)
        plan->partitions[i].is_wanted |= plan->partitions[i].new_row_count > 0;
    return plan_list_wanted(table, plan, err);
}

lochan_status plan_rows(const struct table *table, const struct staged_rows *staged,
                        const struct rehearsal *request, struct write_plan *out,
                        lochan_error *err) {
    const struct write_shape *shape = staged->shape;
    *out = (struct write_plan){
        .shape = shape,
        .staged = staged,
        .reads_whole_table =
            shape->operation == OPERATION_OVERWRITE && table->settings.overwrite_all,
        .verdict_mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    struct planning planning = {.table = table, .request = request, .plan = out};
    TRY(batch_store_open(budget_bytes(table, SHARE_EDITS), &out->edit_store, err));
    TRY(add_staged_partitions(out, err));
    if (out->reads_whole_table) TRY(want_stored_partitions(table, out, err));
    double start = system_seconds();
    if (keys_matter(table, shape)) TRY(index_sync(request->index, table, err));
    out->counts.index_seconds = system_seconds() - start;
    if (shape->is_global) return plan_table(&planning, err);
    return budget_run(table, out->partition_count, plan_partition, weigh_partition, &planning, err);
}

bool plan_is_too_blind(const struct write_plan *plan) {
    for (size_t i = 0; i < plan->partition_count; i++) {
        const struct partition_plan *partition = &plan->partitions[i];
        for (size_t file = 0; file < partition->file_count; file++)
            if (partition->files[file].is_blind && partition->files[file].needs_base) return true;
    }
    return false;
}

void write_plan_release(struct write_plan *plan) {
    for (size_t i = 0; i < plan->partition_count; i++) {
        struct partition_plan *partition = &plan->partitions[i];
        for (size_t file = 0; file < partition->file_count; file++) {
            edit_list_release(&partition->files[file].edits);
            edit_list_release(&partition->files[file].carried);
        }
        arena_release(&partition->arena);
    }
    mem_free(plan->partitions);
    batch_store_close(plan->edit_store);
    staged_rows_release(&plan->found_keys);
    name_set_release(&plan->paths);
    arena_release(&plan->arena);
    *plan = (struct write_plan){0};
}

void write_result_add(struct write_result *sum, const struct write_result *part) {
    sum->inserted += part->inserted;
    sum->updated += part->updated;
    sum->deleted += part->deleted;
    sum->ignored += part->ignored;
    sum->not_found += part->not_found;
    sum->moved += part->moved;
    sum->appended += part->appended;
    sum->unknown |= part->unknown;
    sum->index_seconds += part->index_seconds;
    index_counts_add(&sum->index, &part->index);
}

void write_plan_count(const struct table *table, const struct write_plan *plan,
                      struct write_result *result) {
    for (size_t i = 0; i < plan->partition_count; i++) {
        const struct partition_plan *partition = &plan->partitions[i];
        write_result_add(result, &partition->counts);
        for (size_t file = 0; file < partition->file_count; file++) {
            enum funnel_depth depth = partition->files[file].funnel_depth;
            result->index.files_considered += depth >= FUNNEL_CONSIDERED;
            result->index.files_after_ranges += depth >= FUNNEL_IN_RANGE;
            result->index.files_after_filters += depth >= FUNNEL_PAST_FILTER;
            result->index.files_read += depth >= FUNNEL_READ;
        }
    }
    /* The partitions' lookups ran side by side. */
    size_t at_once = MIN(pool_thread_count(table->context->pool), plan->partition_count);
    result->index_seconds /= (double)MAX(at_once, 1);
    write_result_add(result, &plan->counts);
}
