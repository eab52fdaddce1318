/* Clustering: file groups of a partition are replaced by fewer and fuller ones, perhaps sorted. */
#include "index/bucket_check.h"
#include "service/cluster_buckets.h"
#include "service/cluster_plan.h"
#include "service/trigger.h"
#include "table/layout.h"

/* The strategies whose plans lochan can carry out on a table. It writes the first. */
static const char *const *strategies_of(const struct table *table) {
    static const char *const plain[] = {STRATEGY("SparkSortAndSizeExecutionStrategy"),
                                        STRATEGY("JavaSortAndSizeExecutionStrategy"),
                                        STRATEGY("SparkSingleFileSortExecutionStrategy"), NULL};
    static const char *const resizing[] = {
        STRATEGY("SparkConsistentBucketClusteringExecutionStrategy"),
        STRATEGY("SingleSparkJobConsistentHashingExecutionStrategy"), NULL};
    /* Hudi does not cluster under the plain bucket engine. */
    static const char *const sorting[] = {"lochan.SortBuckets", NULL};
    enum index_kind kind = table->settings.index;
    return kind == INDEX_BUCKET ? sorting : kind == INDEX_CONSISTENT_BUCKET ? resizing : plain;
}

/* `names` has commas between them, and may be NULL. */
static lochan_status find_sort_columns(const struct field *schema, const char *names,
                                       struct arena *arena, struct cluster_group *out,
                                       lochan_error *err) {
    if (!names || !*names) return LOCHAN_OK;
    char *rest = arena_strdup(arena, names);
    size_t *columns = arena_alloc(arena, strlen(names) + 1, sizeof *columns);
    if (!rest || !columns) return error_no_memory(err);
    out->sort_columns = columns;
    while (rest) {
        const char *name = strsep(&rest, ", ");
        if (!*name) continue;
        size_t column = field_match(schema, name);
        if (column == FIELD_ABSENT || type_is_nested(schema->children[column].type))
            return error_set(err, LOCHAN_REFUSED,
                             "the table has no plain top-level column %s to sort by", name);
        columns[out->sort_column_count++] = column;
    }
    return LOCHAN_OK;
}

/* ---- Planning ---- */

/* Makes the inputs from `first` on a group of the plan, unless rewriting them would gain nothing.
 */
static void close_group(struct plan_run *run, size_t first, uint64_t size_bytes, bool sorts,
                        json_t **groups) {
    size_t count = BUFFER_COUNT(&run->inputs, struct file_slice) - first;
    uint64_t file_count =
        1 + size_bytes / full_file_bytes(clustered_file_bytes(&run->table->settings));
    if (count == 0 || (!sorts && file_count >= count)) {
        run->inputs.size = first * sizeof(struct file_slice);
        return;
    }
    record_append(groups, cluster_plan_group(run, first, file_count, json_object()));
}

static json_t *choose_groups(struct plan_run *run, struct slice_list all, bool sorts_all) {
    const struct settings *settings = &run->table->settings;
    uint64_t limit = settings->clustering.small_file_bytes;
    if (!limit) limit = sorts_all ? UINT64_MAX : clustered_file_bytes(settings) / 4 * 3;

    json_t *groups = json_array();
    size_t first = 0;
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct file_slice *slice = &all.files[i];
        if (slice->size_bytes < limit && !slice->pending_compaction && !slice->pending_clustering) {
            buffer_append(&run->inputs, slice, sizeof *slice);
            size_bytes += slice->name ? slice->size_bytes : slice_size_bytes(slice);
        }
        if (i + 1 < all.count && strcmp(slice[1].partition, slice->partition) == 0 &&
            size_bytes < settings->clustering.group_bytes)
            continue;
        close_group(run, first, size_bytes, sorts_all, &groups);
        first = BUFFER_COUNT(&run->inputs, struct file_slice);
        size_bytes = 0;
    }
    return groups;
}

static void warn_of_unsorted(const struct plan_run *run, struct slice_list all) {
    for (const struct file_slice *slice = all.files; slice < all.files + all.count; slice++) {
        if (!slice->pending_compaction) continue;
        context_warn(run->table->context,
                     "the file groups of the pending compaction %s are left unsorted; run `lochan "
                     "compact` first",
                     slice->pending_compaction);
        return;
    }
}

static lochan_status propose(struct plan_run *run, json_t **record, lochan_error *err) {
    const struct field *schema;
    struct cluster_group sort = {0};
    struct slice_list all;
    TRY(schema_with_meta_columns(run->table->schema, &run->arena, &schema, err));
    TRY(find_sort_columns(schema, run->table->settings.clustering.sort_columns, &run->arena, &sort,
                          err));
    TRY(view_all_slices(run->table, &run->arena, &all, err));
    const char *names = NULL;
    for (size_t i = 0; i < sort.sort_column_count; i++) {
        names = arena_printf(&run->arena, "%s%s%s", i ? names : "", i ? "," : "",
                             schema->children[sort.sort_columns[i]].name);
        if (!names) return error_no_memory(err);
    }

    /* A sort that is asked for by name takes in every file. One after each few writes does not, or
     * it would rewrite the table again and again. */
    bool sorts_all = names && !run->is_automatic;
    if (sorts_all) warn_of_unsorted(run, all);
    json_t *groups;
    lochan_status status = LOCHAN_OK;
    if (index_kind_has_buckets(run->table->settings.index))
        status = buckets_choose_groups(run, all, sorts_all, &groups, err);
    else
        groups = choose_groups(run, all, sorts_all);
    if (status != LOCHAN_OK || run->inputs.failed || run->inputs.size == 0) {
        json_decref(groups);
        return status == LOCHAN_OK ? buffer_status(&run->inputs, err) : status;
    }
    *record = cluster_plan_record(groups, *strategies_of(run->table), names);
    return *record ? LOCHAN_OK : error_no_memory(err);
}

/* ---- Carrying out ---- */

static const char *planned_order(const json_t *record) {
    const json_t *strategy = json_object_get(json_object_get(record, "clusteringPlan"), "strategy");
    return record_text(json_object_get(strategy, "strategyParams"), SORT_COLUMNS);
}

static lochan_status check_strategy(const struct table *table, const json_t *strategy,
                                    lochan_error *err) {
    const char *name = record_text(strategy, "strategyClassName");
    for (const char *const *known = strategies_of(table); name && *known; known++)
        if (strcmp(name, *known) == 0) return LOCHAN_OK;
    return error_set(err, LOCHAN_UNSUPPORTED,
                     "its strategy %s is not supported with this index; run the plan with Hudi",
                     name ? name : "(none)");
}

/* The slices are taken as they are now, which is right whatever has been written since the plan. */
static lochan_status find_group(struct plan_run *run, const json_t *slices,
                                struct slice_finder *finder, struct cluster_group *group,
                                lochan_error *err) {
    group->first_input = BUFFER_COUNT(&run->inputs, struct file_slice);
    const char *partition = NULL;
    for (size_t i = 0; i < json_array_size(slices); i++) {
        struct file_group_id id;
        const struct file_slice *slice;
        TRY(plan_entry_group(json_array_get(slices, i), &id, err));
        if (partition && strcmp(partition, id.partition) != 0)
            return error_set(err, LOCHAN_UNSUPPORTED, "a group of its plan spans partitions");
        partition = id.partition;
        TRY(slice_finder_find(finder, run, id, &slice, err));
        if (!slice) continue;
        buffer_append(&run->inputs, slice, sizeof *slice);
        group->input_count++;
    }
    return buffer_status(&run->inputs, err);
}

static lochan_status execute(struct plan_run *run, lochan_error *err) {
    const json_t *plan = json_object_get(run->record, "clusteringPlan");
    const json_t *strategy = json_object_get(plan, "strategy"),
                 *inputs = json_object_get(plan, "inputGroups");
    struct cluster_group sort = {0};
    TRY(check_strategy(run->table, strategy, err));
    TRY(find_sort_columns(run->format.schema, planned_order(run->record), &run->arena, &sort, err));

    buffer_clear(&run->inputs);
    size_t count = json_array_size(inputs);
    struct cluster_group *groups = arena_alloc(&run->arena, count, sizeof *groups);
    if (!groups) return error_no_memory(err);
    struct slice_finder finder = {0};
    lochan_status status;
    for (size_t i = 0; i < count; i++) {
        groups[i] = sort;
        TRY_OR_DONE(find_group(run, json_object_get(json_array_get(inputs, i), "slices"), &finder,
                               &groups[i], err));
    }
    if (index_kind_has_buckets(run->table->settings.index))
        TRY_OR_DONE(buckets_assign_groups(run, inputs, groups, err));
    status = cluster_groups_write(run, groups, count, err);
done:
    slice_finder_release(&finder);
    return status;
}

static const struct reorganizer clustering = {.name = "clustering",
                                              .action = "clustering",
                                              .operation = "CLUSTER",
                                              .replaces_inputs = true,
                                              .propose = propose,
                                              .execute = execute};

static bool sorts_alike(const struct cluster_group *a, const struct cluster_group *b) {
    for (size_t i = 0; i < MIN(a->sort_column_count, b->sort_column_count); i++)
        if (a->sort_columns[i] != b->sort_columns[i]) return false;
    return a->sort_column_count == b->sort_column_count;
}

/* Whether an order is asked for that a pending plan does not have. */
static lochan_status wants_other_order(const struct table *table, struct arena *scratch, bool *out,
                                       lochan_error *err) {
    const struct field *schema;
    struct cluster_group wanted = {0};
    TRY(schema_with_meta_columns(table->schema, scratch, &schema, err));
    TRY(find_sort_columns(schema, table->settings.clustering.sort_columns, scratch, &wanted, err));
    for (size_t i = 0; i < table->timeline.count && wanted.sort_column_count; i++) {
        const struct instant *pending = &table->timeline.instants[i];
        if (!instant_is_pending(pending) || !instant_is(pending, "clustering")) continue;
        json_t *record;
        struct cluster_group planned = {0};
        lochan_status status = instant_file_read(table->storage, table->timeline.folder, pending,
                                                 INSTANT_REQUESTED, &record, err);
        if (status == LOCHAN_NOT_FOUND) continue;
        if (status == LOCHAN_OK)
            status = find_sort_columns(schema, planned_order(record), scratch, &planned, err);
        json_decref(record);
        TRY(status);
        *out |= !sorts_alike(&wanted, &planned);
    }
    return LOCHAN_OK;
}

lochan_status cluster_table(struct table *table, struct service_result *result, lochan_error *err) {
    TRY(bucket_layout_allow_replacing(table, "cluster", err));
    TRY(buckets_settle(table, err));
    bool executes = !table->settings.schedule_only;
    struct reorganize_steps steps = {
        .is_automatic = table->settings.only_if_due, .resume = executes, .execute = executes};
    bool reorders = false;
    struct arena scratch = {0};
    lochan_status status = table->schema && !steps.is_automatic
                               ? wants_other_order(table, &scratch, &reorders, err)
                               : LOCHAN_OK;
    arena_release(&scratch);
    TRY(status);
    TRY(reorganize(table, &clustering, steps, result, err));
    /* After a waiting plan with the same order, a second would only sort its output again. */
    steps.plan = result->resumed == 0 || reorders;
    steps.resume = false;
    if (steps.plan && steps.is_automatic) TRY(clustering_is_due(table, &steps.plan, err));
    return reorganize(table, &clustering, steps, result, err);
}

lochan_status cluster_if_due(struct table *table, struct service_result *result,
                             lochan_error *err) {
    if (!table->settings.clustering.runs_inline) return LOCHAN_OK;
    TRY(bucket_layout_allow_replacing(table, "hoodie.clustering.inline", err));
    struct reorganize_steps steps = {.is_automatic = true, .resume = true, .execute = true};
    TRY(clustering_is_due(table, &steps.plan, err));
    return reorganize(table, &clustering, steps, result, err);
}
