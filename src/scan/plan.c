#include "scan/plan.h"

#include "scan/names.h"
#include "scan/prune.h"

static bool contains(const size_t *indexes, size_t count, size_t index) {
    for (size_t i = 0; i < count; i++)
        if (indexes[i] == index) return true;
    return false;
}

/* Fills `out`, an array of size_t: the meta columns that are asked for but not named, then the
 * rest. */
static lochan_status choose_output(const struct field *whole, struct scan_request request,
                                   struct buffer *out, lochan_error *err) {
    if (request.positions_only) return LOCHAN_OK;
    struct buffer named = {0};
    lochan_status status =
        request.columns ? names_find_list(whole, request.columns, &named, err) : LOCHAN_OK;
    for (size_t i = 0; i < whole->child_count; i++) {
        bool wanted = i < META_COLUMN_COUNT ? request.meta : !request.columns;
        if (wanted && !contains(BUFFER_ITEMS(&named, size_t), BUFFER_COUNT(&named, size_t), i))
            buffer_append(out, &i, sizeof i);
    }
    buffer_append_bytes(out, buffer_bytes(&named));
    buffer_release(&named);
    return status == LOCHAN_OK ? buffer_status(out, err) : error_wrap(err, status, "--columns");
}

static lochan_status project(const struct field *schema, const size_t *columns, size_t count,
                             struct arena *arena, struct field *out, lochan_error *err) {
    struct field *children = arena_alloc(arena, count, sizeof *children);
    if (!children) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) children[i] = schema->children[columns[i]];
    *out =
        (struct field){.name = "", .type = TYPE_STRUCT, .child_count = count, .children = children};
    return LOCHAN_OK;
}

static lochan_status lay_out_columns(struct scan_plan *plan, const size_t *output,
                                     size_t output_count, struct arena *arena, lochan_error *err) {
    size_t tested = plan->condition ? plan->condition->column_count : 0, read_count = tested;
    size_t *read = arena_alloc(arena, tested + output_count, sizeof *read);
    size_t *places = arena_alloc(arena, output_count, sizeof *places);
    if (!read || !places) return error_no_memory(err);
    for (size_t i = 0; i < tested; i++) read[i] = plan->condition->columns[i];
    for (size_t i = 0; i < output_count; i++) {
        size_t slot = 0;
        while (slot < tested && read[slot] != output[i]) slot++;
        places[i] = slot < tested ? slot : read_count++;
        read[places[i]] = output[i];
    }
    plan->read_columns = read;
    plan->output_columns = places;
    TRY(project(plan->whole, read, read_count, arena, &plan->read, err));
    return project(plan->whole, output, output_count, arena, &plan->output, err);
}

static lochan_status choose_columns(struct scan_plan *plan, struct scan_request request,
                                    struct arena *arena, lochan_error *err) {
    struct buffer output = {0};
    lochan_status status = choose_output(plan->whole, request, &output, err);
    if (status == LOCHAN_OK)
        status = lay_out_columns(plan, BUFFER_ITEMS(&output, size_t), BUFFER_COUNT(&output, size_t),
                                 arena, err);
    buffer_release(&output);
    return status;
}

/* Partitions that are ruled out are not even listed. */
static lochan_status choose_files(struct scan_plan *plan, struct arena *arena, lochan_error *err) {
    if (!plan->condition) return view_all_slices(plan->table, arena, &plan->files, err);
    struct name_list partitions;
    TRY(view_partitions(plan->table, arena, &partitions, err));
    TRY(prune_partitions(plan->table, plan->whole, plan->condition, &partitions, err));
    struct buffer files = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < partitions.count; i++) {
        struct slice_list list;
        TRY_OR_DONE(view_slices(plan->table, partitions.names[i], arena, &list, err));
        buffer_append(&files, list.files, list.count * sizeof *list.files);
    }
    plan->files.count = BUFFER_COUNT(&files, struct file_slice);
    plan->files.files = arena_copy(arena, files.data, plan->files.count, sizeof(struct file_slice));
    if (files.failed || !plan->files.files) status = error_no_memory(err);
done:
    buffer_release(&files);
    return status;
}

lochan_status scan_plan_make(const struct table *table, struct scan_request request,
                             struct scan_counts *counts, struct arena *arena, struct scan_plan *out,
                             lochan_error *err) {
    static const struct field no_columns = {.name = "", .type = TYPE_STRUCT};
    *out = (struct scan_plan){.table = table, .counts = counts};
    TRY(schema_with_meta_columns(table->schema ? table->schema : &no_columns, arena, &out->whole,
                                 err));
    if (request.condition) {
        struct condition *condition = arena_alloc(arena, 1, sizeof *condition);
        if (!condition) return error_no_memory(err);
        TRY(condition_parse(request.condition, out->whole, arena, condition, err));
        out->condition = condition;
    }
    TRY(choose_columns(out, request, arena, err));
    TRY(choose_files(out, arena, err));
    for (size_t i = 0; i < out->files.count; i++)
        if (out->files.files[i].log_count)
            return error_set(err, LOCHAN_UNSUPPORTED, "lochan cannot scan merge-on-read logs");
    if (!table->schema && out->files.count)
        return error_set(err, LOCHAN_CORRUPT, "the table has data files but records no schema");
    counts->files_considered += out->files.count;
    return LOCHAN_OK;
}
