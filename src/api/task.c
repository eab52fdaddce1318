/* The public functions of a split operation's workers. */
#include "api/task.h"

#include "api/input.h"
#include "base/memory.h"
#include "table/budget.h"

struct lochan_outcome {
    struct worker worker; /* only what worker_run has set stays valid */
};

static lochan_status add_own_options(struct call *call, const lochan_options *options,
                                     lochan_error *err) {
    if (!options) return LOCHAN_OK;
    call->context.on_progress = options->on_progress;
    call->context.progress_user = options->progress_user;
    for (size_t i = 0; i < properties_count(&options->values); i++) {
        const char *name = properties_at(&options->values, i).key;
        if (strcmp(name, "threads") != 0 && strcmp(name, "memory") != 0)
            return error_set(err, LOCHAN_USAGE,
                             "a worker can set only threads and memory; give %s to the coordinator",
                             name);
    }
    return properties_set_all(&call->options, &options->values, err);
}

lochan_status call_start_task(struct call *call, lochan_bytes task, const lochan_options *options,
                              struct worker *worker, lochan_error *err) {
    TRY(call_take_options(call, NULL, err));
    REQUIRE(task.data);
    struct table_image image = {0};
    lochan_status status;
    TRY_OR_DONE(worker_read_task(worker, (struct bytes){task.data, task.size}, &call->arena,
                                 &call->options, &image, err));
    TRY_OR_DONE(add_own_options(call, options, err));
    TRY_OR_DONE(storage_open(worker->location, &call->storage, err));
    TRY_OR_DONE(table_open_image(&call->context, call->storage, &call->options, worker->operation,
                                 &image, &call->table, err));
    worker->table = call->table;
    call->settings = &call->table->settings;
    status = pool_open(budget_threads(call->settings), &call->context.pool, err);
done:
    properties_release(&image.properties);
    return status;
}

static lochan_status run_task(struct worker *worker, lochan_bytes task, lochan_input *part,
                              const lochan_options *options, lochan_error *err) {
    struct call call;
    struct source_list input = {0};
    lochan_status status;
    TRY_OR_DONE(call_start_task(&call, task, options, worker, err));
    if (worker_reads_part(worker) != (part != NULL))
        TRY_OR_DONE(error_set(err, LOCHAN_USAGE, "the task %s",
                              part ? "reads no part" : "needs its part of the input"));
    if (part) TRY_OR_DONE(source_list_open(&call, part, &input, err));
    worker->sources = input.sources;
    worker->source_count = input.count;
    status = worker_run(worker, err);
done:
    source_list_close(&input);
    call_end(&call);
    return status;
}

lochan_status lochan_task_run(lochan_bytes task, lochan_input *part, const lochan_bytes *parcels,
                              size_t parcel_count, const lochan_options *options,
                              lochan_outcome **out, lochan_error *err) {
    REQUIRE(out);
    *out = NULL;
    if (parcel_count) REQUIRE(parcels);
    for (size_t i = 0; i < parcel_count; i++) REQUIRE(parcels[i].data);
    lochan_outcome *outcome = mem_calloc(1, sizeof *outcome);
    if (!outcome) return error_no_memory(err);
    outcome->worker = (struct worker){.parcels = parcels, .parcel_count = parcel_count};
    lochan_status status = run_task(&outcome->worker, task, part, options, err);
    if (status == LOCHAN_OK)
        *out = outcome;
    else
        lochan_outcome_free(outcome);
    return status;
}

static lochan_bytes bytes_in(const struct buffer *buffer) {
    return (lochan_bytes){buffer->data ? (const void *)buffer->data : "", buffer->size};
}

lochan_bytes lochan_outcome_result(const lochan_outcome *outcome) {
    return outcome ? bytes_in(&outcome->worker.result) : (lochan_bytes){0};
}

lochan_bytes lochan_outcome_parcel(const lochan_outcome *outcome, size_t index) {
    if (!outcome || index >= outcome->worker.output_count) return (lochan_bytes){0};
    return bytes_in(&outcome->worker.outputs[index]);
}

void lochan_outcome_free(lochan_outcome *outcome) {
    if (outcome) worker_release(&outcome->worker);
    mem_free(outcome);
}
