/* The third round of a write: each shard is staged and planned as if it were the whole batch. */
#include <stdlib.h>

#include "split/plan_message.h"
#include "split/sections.h"
#include "split/write_state.h"
#include "write/steps.h"

lochan_status locate_start(struct split_write *write, lochan_error *err) {
    split_write_start_round(write, TASK_LOCATE);
    message_put_number(&write->split.brief, write->may_append);
    for (size_t shard = 0; shard < write->shard_count; shard++) {
        struct split_task *task = split_add_task(&write->split);
        if (!task) return error_no_memory(err);
        split_add_inputs(&write->split, task, &write->shards[shard]);
        size_t parcel = split_add_output(&write->split, task);
        buffer_append(&write->attempt.located, &parcel, sizeof parcel);
    }
    return buffer_status(&write->attempt.located, err);
}

/* ---- A task ---- */

/* The routed parcels, as a source of one part. */
struct shard_source {
    struct row_source source;
    struct row_part part;
    const struct worker *worker;
    size_t next_parcel;
    struct cursor parcel;
    uint64_t row_count;
    bool is_claimed;
};

static lochan_status next_rows(struct row_part *part, struct batch *out, lochan_error *err) {
    struct shard_source *shard =
        (struct shard_source *)(void *)((char *)part - offsetof(struct shard_source, part));
    batch_clear(out);
    while (!shard->parcel.left && shard->next_parcel < shard->worker->parcel_count)
        shard->parcel = worker_parcel(shard->worker, shard->next_parcel++);
    if (!shard->parcel.left) return LOCHAN_OK;
    TRY(message_take_batch(&shard->parcel, out, err));
    out->origin.source = shard->source.name;
    out->origin.first_row = shard->row_count;
    shard->row_count += out->row_count;
    return LOCHAN_OK;
}

static void close_part(struct row_part *part) { (void)part; }

static lochan_status claim_part(struct row_source *source, struct row_part **out,
                                lochan_error *err) {
    (void)err;
    struct shard_source *shard = (struct shard_source *)source;
    *out = shard->is_claimed ? NULL : &shard->part;
    shard->is_claimed = true;
    return LOCHAN_OK;
}

static lochan_status stage_shard(const struct worker *worker, const struct write_shape *shape,
                                 struct staged_rows *out, lochan_error *err) {
    struct shard_source shard = {.source = {.schema = shape->input_schema,
                                            .name = "the shuffled input",
                                            .claim = claim_part},
                                 .part = {next_rows, close_part},
                                 .worker = worker};
    return stage_rows(worker->table, shape, &(struct row_source *){&shard.source}, 1, out, err);
}

static bool is_marked(const struct file_plan *file) {
    return file->holds_keys || file->edits.count || file->funnel_depth != FUNNEL_OUTSIDE;
}

static void put_partition(struct buffer *out, const struct partition_plan *partition) {
    message_put_number(out, partition->assumes_absence);
    for (size_t i = 0; i < partition->file_count; i++) {
        if (!is_marked(&partition->files[i])) continue;
        message_put_text(out, partition->files[i].file.file_id);
        file_marks_put(out, &partition->files[i]);
    }
    message_put_text(out, NULL);
}

static int compare_partitions(const void *a, const void *b) {
    return strcmp((*(const struct partition_plan *const *)a)->path,
                  (*(const struct partition_plan *const *)b)->path);
}

static lochan_status put_plan(struct worker *worker, const struct write_plan *plan,
                              lochan_error *err) {
    struct buffer *out = &worker->body;
    struct write_result counts = {0};
    write_plan_count(worker->table, plan, &counts);
    write_counts_put(out, &counts);
    message_put_number(out, plan->assumes_absence);
    message_put_number(out, plan->leaves_strays);

    size_t count = plan->partition_count, item_size = sizeof(const struct partition_plan *);
    const struct partition_plan **sorted =
        (const struct partition_plan **)arena_alloc(worker->arena, count, item_size);
    if (!sorted) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) sorted[i] = &plan->partitions[i];
    qsort((void *)sorted, count, item_size, compare_partitions);
    message_put_number(out, count);
    for (size_t i = 0; i < count; i++) message_put_text(out, sorted[i]->path);
    for (size_t i = 0; i < count; i++) {
        put_partition(out, sorted[i]);
        TRY(sections_pack(worker->table, plan, sorted[i], worker->outputs, out, err));
    }
    return LOCHAN_OK;
}

lochan_status locate_run(struct worker *worker, lochan_error *err) {
    struct table *table = worker->table;
    struct write_shape shape;
    struct index index = {0};
    struct staged_rows staged = {0};
    struct write_plan plan = {0};
    lochan_status status;
    TRY_OR_DONE(columns_take_shape(worker, &shape, err));
    struct rehearsal planning = {.index = &index, .may_append = message_take_number(&worker->in)};
    TRY_OR_DONE(worker_complete_timeline(worker, err));
    TRY_OR_DONE(index_open(table, table->settings.index, &index, err));
    TRY_OR_DONE(stage_shard(worker, &shape, &staged, err));
    TRY_OR_DONE(plan_rows(table, &staged, &planning, &plan, err));
    status = put_plan(worker, &plan, err);
done:
    write_plan_release(&plan);
    staged_rows_release(&staged);
    index_close(&index);
    return status;
}

/* ---- The coordinator ---- */

static lochan_status find_file(const struct partition_plan *partition, const char *file_id,
                               uint32_t *out, lochan_error *err) {
    const struct file_plan *file = plan_find_file(partition, file_id);
    if (!file)
        return error_set(err, LOCHAN_CONFLICT,
                         "the file group %s in partition '%s' has gone since a task read it",
                         file_id, partition->path);
    *out = (uint32_t)(file - partition->files);
    return LOCHAN_OK;
}

static lochan_status take_partition(struct attempt *attempt, struct section section,
                                    struct cursor *in, lochan_error *err) {
    struct partition_plan *partition = &attempt->plan.partitions[section.partition];
    partition->assumes_absence |= message_take_number(in) != 0;
    for (const char *file_id; (file_id = message_take_optional_text(in)) != NULL;) {
        TRY(find_file(partition, file_id, &section.file, err));
        file_marks_take(in, &partition->files[section.file]);
    }
    for (size_t left = message_take_count(in); left; left--) {
        const char *file_id = message_take_optional_text(in);
        section.file = SECTION_NONE;
        if (file_id) TRY(find_file(partition, file_id, &section.file, err));
        section.bucket = (uint32_t)message_take_number(in) - 1;
        section.size_bytes = message_take_number(in);
        buffer_append(&attempt->sections, &section, sizeof section);
    }
    return buffer_status(&attempt->sections, err);
}

static lochan_status take_plan(struct split_write *write, size_t shard, struct cursor *in,
                               lochan_error *err) {
    struct write_plan *plan = &write->attempt.plan;
    struct write_result counts = write_counts_take(in);
    write_result_add(&plan->counts, &counts);
    plan->assumes_absence |= message_take_number(in) != 0;
    plan->leaves_strays |= message_take_number(in) != 0;

    size_t count = message_take_count(in);
    struct cursor paths = *in;
    for (size_t i = 0, number; i < count; i++)
        TRY(plan_want_partition(plan, message_take_text(in), &number, err));
    TRY(message_status(in, err));
    TRY(plan_list_wanted(write->split.table, plan, err));
    for (size_t i = 0; i < count; i++) {
        struct section section = {
            .partition = name_set_find(&plan->paths, bytes_of(message_take_text(&paths))),
            .shard = (uint32_t)shard};
        TRY(take_partition(&write->attempt, section, in, err));
    }
    return LOCHAN_OK;
}

lochan_status locate_accept(struct split_write *write, size_t shard, struct cursor *body,
                            lochan_error *err) {
    lochan_error problem;
    lochan_status status =
        write_blame_snapshot(write->split.table, take_plan(write, shard, body, &problem), &problem);
    if (status == LOCHAN_CONFLICT) write->split.conflict = problem;
    if (status == LOCHAN_OK || status == LOCHAN_CONFLICT) return LOCHAN_OK;
    return error_set(err, status, "%s", problem.message);
}
