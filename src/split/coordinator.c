/* A task is its address (split, round, number), its kind, the table's image, the checksums of its
 * inputs, the count of its outputs, and the round's brief followed by its own body. A result is the
 * same address, warnings, the message of a conflict, each output's size and checksum, and a body.
 * worker.c has the other end of both. */
#include "split/coordinator.h"

#include "base/memory.h"
#include "base/system.h"

lochan_status split_open(struct table *table, const struct properties *options,
                         const struct split_ops *ops, size_t size, struct split **out,
                         lochan_error *err) {
    struct split *split = *out = mem_calloc(1, size);
    if (!split) return error_no_memory(err);
    *split = (struct split){.ops = ops, .table = table, .options = options};
    return system_random(&split->id, sizeof split->id, err);
}

static void drop_tasks(struct split *split) {
    for (size_t i = 0; i < split_task_count(split); i++) {
        struct split_task *task = split_task_at(split, i);
        buffer_release(&task->inputs);
        buffer_release(&task->outputs);
        buffer_release(&task->body);
    }
    buffer_release(&split->tasks);
    split->result_count = 0;
}

void split_close(struct split *split) {
    if (!split) return;
    if (split->ops->release) split->ops->release(split);
    drop_tasks(split);
    struct buffer *buffers[] = {&split->parcels, &split->image, &split->brief, &split->message};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_release(buffers[i]);
    name_set_release(&split->warnings);
    mem_free(split);
}

/* ---- Making a round ---- */

void split_start_round(struct split *split, enum task_kind kind) {
    const struct table *table = split->table;
    drop_tasks(split);
    split->kind = kind;
    split->round++;
    split->conflict.status = LOCHAN_OK;
    buffer_clear(&split->brief);

    struct buffer *image = &split->image;
    buffer_clear(image);
    message_put_text(image, storage_location(table->storage));
    message_put_number(image, table->operation);
    message_put_properties(image, split->options);
    message_put_number(image, table->exists);
    message_put_properties(image, &table->properties);
    message_put_timeline(image, &table->timeline);
    message_put_schema(image, table->schema);
    message_put_text(image, table->schema_json);
}

struct split_task *split_add_task(struct split *split) {
    struct split_task *task = buffer_extend(&split->tasks, sizeof *task);
    if (task) *task = (struct split_task){.part = LOCHAN_NO_PART};
    return task;
}

static struct parcel *parcel_at(const struct split *split, const struct buffer *numbers,
                                size_t index) {
    return &BUFFER_ITEMS(&split->parcels, struct parcel)[BUFFER_ITEMS(numbers, size_t)[index]];
}

size_t split_add_output(struct split *split, struct split_task *task) {
    size_t number = split_parcel_count(split);
    buffer_fill(&split->parcels, 0, sizeof(struct parcel));
    buffer_append(&task->outputs, &number, sizeof number);
    return number;
}

void split_add_inputs(const struct split *split, struct split_task *task,
                      const struct buffer *numbers) {
    task->inputs.failed |= numbers->failed;
    for (size_t i = 0; i < BUFFER_COUNT(numbers, size_t); i++)
        if (parcel_at(split, numbers, i)->size_bytes)
            buffer_append(&task->inputs, &BUFFER_ITEMS(numbers, size_t)[i], sizeof(size_t));
}

size_t split_slices_end(const struct split *split, struct slice_list slices, size_t first) {
    size_t end = first;
    for (uint64_t bytes = 0; end < slices.count && bytes < split->table->settings.task_bytes;
         end++) {
        const struct file_slice *slice = &slices.files[end];
        bytes += slice->size_bytes;
        for (size_t i = 0; i < slice->log_count; i++) bytes += slice->logs[i].size_bytes;
    }
    return end;
}

static lochan_status check_round(const struct split *split, lochan_error *err) {
    bool failed =
        split->parcels.failed || split->image.failed || split->brief.failed || split->tasks.failed;
    for (size_t i = 0; i < split_task_count(split); i++) {
        const struct split_task *task = split_task_at(split, i);
        failed |= task->inputs.failed || task->outputs.failed || task->body.failed;
    }
    return failed ? error_no_memory(err) : LOCHAN_OK;
}

static lochan_status check_usable(const struct split *split, lochan_error *err) {
    return split->has_failed ? error_set(err, LOCHAN_USAGE, "the split has failed") : LOCHAN_OK;
}

static lochan_status find_round(struct split *split, lochan_error *err) {
    do {
        TRY(split->ops->advance(split, err));
        if (split->is_finished) {
            drop_tasks(split);
            split->kind = TASK_NONE;
            return LOCHAN_OK;
        }
        TRY(check_round(split, err));
    } while (!split_task_count(split));
    return context_progress(split->table->context, split_stage(split), 0, split_task_count(split),
                            err);
}

lochan_status split_advance(struct split *split, lochan_error *err) {
    TRY(check_usable(split, err));
    if (split->is_finished) return error_set(err, LOCHAN_USAGE, "the split has ended");
    if (split->ops->accept && split->result_count < split_task_count(split))
        return error_set(err, LOCHAN_USAGE, "%zu of the round's %zu tasks have no result yet",
                         split_task_count(split) - split->result_count, split_task_count(split));
    lochan_status status = find_round(split, err);
    split->has_failed = status != LOCHAN_OK;
    if (split->has_failed) drop_tasks(split);
    return status;
}

/* ---- Tasks and results ---- */

const char *split_stage(const struct split *split) {
    static const char *const stages[] = {
        [TASK_NONE] = "",
        [TASK_SURVEY] = "reading",
        [TASK_ROUTE] = "shuffling",
        [TASK_LOCATE] = "locating",
        [TASK_DEAL] = "placing",
        [TASK_WRITE] = "writing",
        [TASK_COLLECT] = "collecting",
        [TASK_INDEX] = "indexing",
        [TASK_COMPACT] = "compaction",
        [TASK_SCAN] = "scanning",
    };
    return stages[split->kind];
}

lochan_status split_describe(struct split *split, size_t task, struct bytes *out,
                             lochan_error *err) {
    TRY(check_usable(split, err));
    if (task >= split_task_count(split))
        return error_set(err, LOCHAN_USAGE, "the round has no task %zu", task);
    const struct split_task *described = split_task_at(split, task);
    struct buffer *message = &split->message;
    message_start(message, MESSAGE_TASK);
    const uint64_t numbers[] = {split->id, split->round, task, split->kind};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) message_put_number(message, numbers[i]);
    buffer_append_bytes(message, buffer_bytes(&split->image));
    message_put_number(message, BUFFER_COUNT(&described->inputs, size_t));
    for (size_t i = 0; i < BUFFER_COUNT(&described->inputs, size_t); i++)
        message_put_number(message, parcel_at(split, &described->inputs, i)->checksum);
    message_put_number(message, BUFFER_COUNT(&described->outputs, size_t));
    buffer_append_bytes(message, buffer_bytes(&split->brief));
    buffer_append_bytes(message, buffer_bytes(&described->body));
    TRY(message_finish(message, err));
    *out = buffer_bytes(message);
    return LOCHAN_OK;
}

static lochan_status pass_on_warnings(struct split *split, struct cursor in, lochan_error *err) {
    while (in.left && !in.failed) {
        const char *warning = message_take_text(&in);
        size_t known = name_set_count(&split->warnings);
        uint32_t number;
        TRY(name_set_add(&split->warnings, bytes_of(warning), &number, err));
        if (number == known) context_warn(split->table->context, "%s", warning);
    }
    return LOCHAN_OK;
}

static lochan_status take_result(struct split *split, size_t index, struct cursor *in,
                                 lochan_error *err) {
    struct split_task *task = split_task_at(split, index);
    task->has_result = true;
    split->result_count++;
    TRY(pass_on_warnings(split, cursor_over(message_take_bytes(in)), err));
    const char *conflict = message_take_optional_text(in);
    if (conflict) error_store(&split->conflict, LOCHAN_CONFLICT, "%s", conflict);
    for (size_t i = 0; i < BUFFER_COUNT(&task->outputs, size_t); i++) {
        struct parcel *parcel = parcel_at(split, &task->outputs, i);
        parcel->size_bytes = message_take_number(in);
        parcel->checksum = message_take_number(in);
    }
    if (split->conflict.status == LOCHAN_OK) TRY(split->ops->accept(split, index, in, err));
    TRY(message_status(in, err));
    return context_progress(split->table->context, split_stage(split), split->result_count,
                            split_task_count(split), err);
}

lochan_status split_accept(struct split *split, struct bytes result, lochan_error *err) {
    TRY(check_usable(split, err));
    struct cursor in;
    TRY(message_open(result, MESSAGE_RESULT, &in, err));
    if (message_take_number(&in) != split->id)
        return error_set(err, LOCHAN_USAGE, "the result belongs to another split");
    bool is_current = message_take_number(&in) == split->round;
    uint64_t task = message_take_number(&in);
    if (!is_current || task >= split_task_count(split) || split_task_at(split, task)->has_result)
        return LOCHAN_OK;
    lochan_status status = take_result(split, task, &in, err);
    split->has_failed = status != LOCHAN_OK;
    return status;
}
