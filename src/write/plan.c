#include "write/plan.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "scan/scan.h"
#include "slice/base_reader.h"
#include "write/locate.h"

struct planning {
    const struct table *table;
    struct write_plan *plan;
    atomic_size_t done;
};

static lochan_status list_files(const struct table *table, struct partition_plan *plan,
                                struct slice_list *files, lochan_error *err) {
    *files = (struct slice_list){0};
    if (table->layout.table_type == TABLE_MERGE_ON_READ)
        return error_set(err, LOCHAN_UNSUPPORTED, "lochan cannot write to a merge-on-read table");
    if (table->exists) TRY(view_slices(table, plan->path, &plan->arena, files, err));
    plan->files = arena_alloc(&plan->arena, files->count, sizeof *plan->files);
    if (!plan->files) return error_no_memory(err);
    plan->file_count = files->count;
    for (size_t i = 0; i < files->count; i++) plan->files[i].file = files->files[i];
    return LOCHAN_OK;
}

/* An overwrite is one way to be rid of a damaged file, so such a file only spoils the count. */
static lochan_status replace_files(const struct table *table, struct partition_plan *plan,
                                   lochan_error *err) {
    for (struct file_plan *file = plan->files; file < plan->files + plan->file_count; file++) {
        file->replaced = true;
        struct parquet_reader *reader = NULL;
        lochan_status status = base_open(table, &file->file, &reader, err);
        if (status == LOCHAN_OK)
            plan->counts.deleted += parquet_footer(reader)->row_count;
        else if (status == LOCHAN_CORRUPT)
            context_warn(table->context, "%s; its rows are not counted as deleted", err->message);
        else
            return status;
        parquet_close(reader);
    }
    return LOCHAN_OK;
}

static lochan_status plan_staged_rows(const struct table *table, const struct staged_rows *staged,
                                      struct slice_list files, struct partition_plan *plan,
                                      lochan_error *err) {
    enum operation operation = staged->shape->operation;
    size_t bitmap_bytes = plan->staged->row_count / 8 + 1;
    plan->inserts = arena_alloc(&plan->arena, bitmap_bytes, 1);
    if (!plan->inserts) return error_no_memory(err);
    bool keys_matter =
        table->layout.key_fields.count &&
        !(operation == OPERATION_INSERT && table->settings.duplicates == DUPLICATES_ALLOW);
    if (keys_matter) {
        TRY(locate_rows(table, staged,
                        operation == OPERATION_OVERWRITE ? (struct slice_list){0} : files, plan,
                        err));
    } else {
        memset(plan->inserts, 0xff, bitmap_bytes);
        plan->counts.inserted = plan->staged->row_count;
    }
    if (plan->counts.inserted && staged->shape->blocks_inserts)
        return error_set(err, LOCHAN_REFUSED,
                         "%s has new keys but no column %s, which cannot be null",
                         plan->staged->pieces->source, staged->shape->blocks_inserts);
    return LOCHAN_OK;
}

static lochan_status plan_partition(void *argument, size_t index, lochan_error *err) {
    struct planning *planning = argument;
    const struct table *table = planning->table;
    struct partition_plan *plan = &planning->plan->partitions[index];
    struct slice_list files;
    TRY(list_files(table, plan, &files, err));
    if (planning->plan->shape->operation == OPERATION_OVERWRITE)
        TRY(replace_files(table, plan, err));
    if (plan->staged) TRY(plan_staged_rows(table, planning->plan->staged, files, plan, err));
    return context_progress(table->context, "locating", ++planning->done,
                            planning->plan->partition_count, err);
}

static lochan_status add_partition(struct write_plan *plan, const char *path,
                                   struct partition_plan **out, lochan_error *err) {
    *out = &plan->partitions[plan->partition_count++];
    (*out)->path = arena_strdup(&(*out)->arena, path);
    return (*out)->path ? LOCHAN_OK : error_no_memory(err);
}

/* The staged partitions, and of `stored` those that are not among them. */
static lochan_status add_partitions(const struct staged_rows *staged, struct name_list stored,
                                    struct write_plan *plan, lochan_error *err) {
    plan->partitions = mem_calloc(staged->partition_count + stored.count, sizeof *plan->partitions);
    if (!plan->partitions) return error_no_memory(err);
    struct partition_plan *added;
    for (size_t i = 0; i < staged->partition_count; i++) {
        TRY(add_partition(plan, staged->partitions[i].path, &added, err));
        added->staged = &staged->partitions[i];
    }
    for (size_t i = 0; i < stored.count; i++)
        if (name_set_find(&staged->paths, bytes_of(stored.names[i])) == NAME_ABSENT)
            TRY(add_partition(plan, stored.names[i], &added, err));
    return LOCHAN_OK;
}

lochan_status plan_rows(const struct table *table, const struct staged_rows *staged,
                        struct write_plan *out, lochan_error *err) {
    out->shape = staged->shape;
    out->staged = staged;
    out->reads_whole_table =
        staged->shape->operation == OPERATION_OVERWRITE && table->settings.overwrite_all;
    struct arena scratch = {0};
    struct name_list stored = {0};
    struct planning planning = {.table = table, .plan = out};
    lochan_status status;
    if (out->reads_whole_table && table->exists)
        TRY_OR_DONE(view_partitions(table, &scratch, &stored, err));
    TRY_OR_DONE(add_partitions(staged, stored, out, err));
    status = pool_run(table->context->pool, out->partition_count, plan_partition, &planning, err);
done:
    arena_release(&scratch);
    return status;
}

/* Each file gets a partition plan of its own, since with no rows to place nothing ties them. */
static lochan_status plan_matches(const struct file_matches *matches, struct write_plan *plan,
                                  lochan_error *err) {
    struct partition_plan *partition;
    TRY(add_partition(plan, matches->file.partition, &partition, err));
    struct file_plan *file = partition->files = arena_alloc(&partition->arena, 1, sizeof *file);
    if (!file) return error_no_memory(err);
    partition->file_count = 1;
    partition->counts.deleted = matches->count;
    file->file = matches->file;
    for (size_t i = 0; i < matches->count; i++)
        buffer_append(&file->edits, &(struct edit){matches->positions[i], PARQUET_DELETE_ROW},
                      sizeof(struct edit));
    return buffer_status(&file->edits, err);
}

lochan_status plan_delete_where(const struct table *table, const struct write_shape *shape,
                                const char *condition, struct write_plan *out, lochan_error *err) {
    out->shape = shape;
    out->reads_whole_table = true;
    struct scan_counts counts = {0};
    struct file_matches *matches = NULL;
    size_t file_count = 0;
    TRY(scan_find_rows(table, condition, &counts, &out->arena, &matches, &file_count, err));
    out->partitions = mem_calloc(file_count, sizeof *out->partitions);
    if (!out->partitions) return error_no_memory(err);
    for (size_t i = 0; i < file_count; i++) TRY(plan_matches(&matches[i], out, err));
    return LOCHAN_OK;
}

void write_plan_release(struct write_plan *plan) {
    for (size_t i = 0; i < plan->partition_count; i++) {
        struct partition_plan *partition = &plan->partitions[i];
        for (size_t file = 0; file < partition->file_count; file++)
            buffer_release(&partition->files[file].edits);
        arena_release(&partition->arena);
    }
    mem_free(plan->partitions);
    arena_release(&plan->arena);
}

void write_plan_count(const struct write_plan *plan, struct write_result *result) {
    for (size_t i = 0; i < plan->partition_count; i++) {
        const struct write_result *counts = &plan->partitions[i].counts;
        result->inserted += counts->inserted;
        result->updated += counts->updated;
        result->deleted += counts->deleted;
        result->ignored += counts->ignored;
        result->not_found += counts->not_found;
        result->index_seconds += counts->index_seconds;
        result->index.files_considered += counts->index.files_considered;
        result->index.files_read += counts->index.files_read;
        result->index.false_positives += counts->index.false_positives;
    }
}
