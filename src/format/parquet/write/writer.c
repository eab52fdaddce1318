/* Where row groups begin and end, and the work on their chunks spread over the pool. */
#include "format/parquet/writer.h"

#include "base/memory.h"
#include "format/parquet/write/assembly.h"
#include "format/parquet/write/elements.h"
#include "format/parquet/write/shred.h"
#include "format/parquet/write/splice.h"

/* A point update decompresses one page of each column. zstd gains little from more than its own
 * block of 128 KiB. */
#define DEFAULT_PAGE_BYTES (128U << 10)
#define DEFAULT_PAGE_ROWS 16384
#define DEFAULT_DICTIONARY_BYTES (1U << 20)
#define DEFAULT_ROW_GROUP_BYTES (32U << 20)
/* Ends a row group of values that compress to nearly nothing. */
#define ROW_GROUP_ROWS (4U << 20)
/* Keeps a page, and its offsets, well within 32 bits. */
#define GREATEST_SIZE_OPTION (256U << 20)

struct parquet_writer {
    struct parquet_write_options options;
    struct pool *pool;
    struct workspace_shelf shelf;
    struct parquet_layout layout;
    struct assembly assembly;
    struct chunk *chunks;                /* one for each leaf */
    uint64_t open_rows;                  /* in the chunks */
    const struct parquet_reader *source; /* the last that was found fit to splice */
    bool is_over;                        /* finished or failed */
};

/* Work on every chunk of the open row group. */
struct job {
    struct parquet_writer *writer;
    lochan_status (*run)(const struct job *job, struct chunk *chunk, struct workspace *work,
                         lochan_error *err);
    const struct parquet_input *inputs;
    size_t begin, count;
    struct parquet_reader *from;
    size_t row_group;
    const struct parquet_edits *edits;
};

static lochan_status run_on_chunk(void *argument, size_t leaf, lochan_error *err) {
    const struct job *job = argument;
    struct workspace *work = workspace_borrow(&job->writer->shelf);
    if (!work) return error_no_memory(err);
    lochan_status status = job->run(job, &job->writer->chunks[leaf], work, err);
    workspace_return(&job->writer->shelf, work);
    return status;
}

static lochan_status run_job(struct job job, lochan_error *err) {
    return pool_run(job.writer->pool, job.writer->layout.leaf_count, run_on_chunk, &job, err);
}

static lochan_status in_column(const struct parquet_leaf *leaf, lochan_status status,
                               lochan_error *err) {
    return error_wrap(err, status, "column %s", leaf->steps[0].field->name);
}

static lochan_status check_usable(const struct parquet_writer *writer, lochan_error *err) {
    if (!writer->is_over) return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE, "the Parquet writer has finished or failed");
}

static lochan_status note_outcome(struct parquet_writer *writer, lochan_status status) {
    writer->is_over = status != LOCHAN_OK;
    return status;
}

/* ---- Opening ---- */

static size_t size_option(size_t given, size_t fallback) {
    return given ? MIN(given, GREATEST_SIZE_OPTION) : fallback;
}

static lochan_status set_up(struct parquet_writer *writer, const struct field *schema,
                            lochan_error *err) {
    struct parquet_write_options *options = &writer->options;
    if (!parquet_codec_is_writable(options->codec))
        return error_set(err, LOCHAN_UNSUPPORTED, "cannot write Parquet compressed with %s",
                         parquet_codec_name(options->codec));
    options->page_bytes = size_option(options->page_bytes, DEFAULT_PAGE_BYTES);
    options->page_rows = size_option(options->page_rows, DEFAULT_PAGE_ROWS);
    options->dictionary_bytes = size_option(options->dictionary_bytes, DEFAULT_DICTIONARY_BYTES);
    if (!options->row_group_bytes) options->row_group_bytes = DEFAULT_ROW_GROUP_BYTES;

    struct assembly *assembly = &writer->assembly;
    TRY(elements_from_schema(schema, options, &assembly->arena, &assembly->footer, err));
    TRY(parquet_layout_build(assembly->footer.elements, assembly->footer.element_count,
                             &assembly->arena, &writer->layout, err));
    assembly->footer.leaf_count = writer->layout.leaf_count;
    writer->chunks =
        arena_alloc(&assembly->arena, writer->layout.leaf_count, sizeof *writer->chunks);
    if (!writer->chunks) return error_no_memory(err);
    for (size_t i = 0; i < writer->layout.leaf_count; i++) {
        writer->chunks[i] =
            (struct chunk){.leaf = &writer->layout.leaves[i], .leaf_index = i, .options = options};
        chunk_reset(&writer->chunks[i]);
    }
    return assembly_begin(assembly, err);
}

lochan_status parquet_writer_open(struct storage_writer *file, const struct field *schema,
                                  const struct parquet_write_options *options, struct pool *pool,
                                  struct parquet_writer **out, lochan_error *err) {
    *out = NULL;
    struct parquet_writer *writer = mem_alloc(sizeof *writer);
    if (!writer) return error_no_memory(err);
    *writer = (struct parquet_writer){.options = *options,
                                      .pool = pool,
                                      .shelf.mutex = PTHREAD_MUTEX_INITIALIZER,
                                      .assembly.file = file};
    lochan_status status = set_up(writer, schema, err);
    if (status == LOCHAN_OK)
        *out = writer;
    else
        parquet_writer_close(writer);
    return status;
}

void parquet_writer_close(struct parquet_writer *writer) {
    if (!writer) return;
    for (size_t i = 0; writer->chunks && i < writer->layout.leaf_count; i++)
        chunk_release(&writer->chunks[i]);
    workspace_shelf_release(&writer->shelf);
    assembly_release(&writer->assembly);
    mem_free(writer);
}

/* ---- Row groups ---- */

static uint64_t open_bytes(const struct parquet_writer *writer) {
    uint64_t size = 0;
    for (size_t i = 0; i < writer->layout.leaf_count; i++)
        size += chunk_size_bytes(&writer->chunks[i]);
    return size;
}

uint64_t parquet_writer_size_bytes(const struct parquet_writer *writer) {
    const struct assembly *assembly = &writer->assembly;
    return assembly->size + open_bytes(writer) + assembly->column_indexes.size +
           assembly->offset_indexes.size;
}

static lochan_status finish_chunk(const struct job *job, struct chunk *chunk,
                                  struct workspace *work, lochan_error *err) {
    (void)job;
    if (chunk->carried_from) return LOCHAN_OK;
    return in_column(chunk->leaf, chunk_finish(chunk, work, err), err);
}

static lochan_status end_row_group(struct parquet_writer *writer, lochan_error *err) {
    if (!writer->open_rows) return LOCHAN_OK;
    TRY(run_job((struct job){.writer = writer, .run = finish_chunk}, err));
    TRY(assembly_row_group(&writer->assembly, writer->chunks, writer->open_rows, err));
    for (size_t i = 0; i < writer->layout.leaf_count; i++) chunk_reset(&writer->chunks[i]);
    writer->open_rows = 0;
    return LOCHAN_OK;
}

lochan_status parquet_writer_finish(struct parquet_writer *writer,
                                    const struct parquet_key_value *key_values,
                                    size_t key_value_count, lochan_error *err) {
    TRY(check_usable(writer, err));
    writer->is_over = true;
    TRY(end_row_group(writer, err));
    return assembly_end(&writer->assembly, key_values, key_value_count, err);
}

/* ---- Appending ---- */

static lochan_status append_to_chunk(const struct job *job, struct chunk *chunk,
                                     struct workspace *work, lochan_error *err) {
    const struct parquet_input *input = &job->inputs[chunk->leaf->column];
    TRY(splice_resume(chunk, work, err));
    return in_column(chunk->leaf, chunk_append(chunk, work, input, job->begin, job->count, err),
                     err);
}

/* How many of the rows to add before the size of the row group is looked at again. */
static size_t rows_in_step(const struct parquet_writer *writer, const struct parquet_input *inputs,
                           size_t begin, size_t count) {
    size_t weight = 0;
    for (size_t i = 0; i < writer->layout.leaf_count; i++) {
        const struct parquet_leaf *leaf = &writer->layout.leaves[i];
        weight += shred_weight(leaf, &inputs[leaf->column], begin, count);
    }
    size_t steps = weight / (writer->options.row_group_bytes / 4 + 1) + 1;
    return MIN((count + steps - 1) / steps, ROW_GROUP_ROWS - writer->open_rows);
}

static lochan_status append(struct parquet_writer *writer, const struct parquet_input *inputs,
                            size_t begin, size_t count, lochan_error *err) {
    for (size_t i = 0; count && i < writer->layout.leaf_count; i++) {
        const struct parquet_leaf *leaf = &writer->layout.leaves[i];
        TRY(in_column(leaf, shred_check_input(leaf, &inputs[leaf->column], begin + count, err),
                      err));
    }
    struct job job = {.writer = writer, .run = append_to_chunk, .inputs = inputs, .begin = begin};
    for (; count; job.begin += job.count, count -= job.count) {
        if (writer->open_rows >= ROW_GROUP_ROWS ||
            open_bytes(writer) >= writer->options.row_group_bytes)
            TRY(end_row_group(writer, err));
        job.count = rows_in_step(writer, inputs, job.begin, count);
        TRY(run_job(job, err));
        writer->open_rows += job.count;
    }
    return LOCHAN_OK;
}

lochan_status parquet_writer_append(struct parquet_writer *writer,
                                    const struct parquet_input *inputs, size_t begin, size_t count,
                                    lochan_error *err) {
    TRY(check_usable(writer, err));
    return note_outcome(writer, append(writer, inputs, begin, count, err));
}

/* ---- Splicing ---- */

/* Only an offset index promises that no row runs on from one page into the next. And pages that
 * are read right only by knowing their writer's name cannot move to a file that has another. */
static bool pages_stand_alone(const struct parquet_leaf *leaf, const struct parquet_chunk *chunk) {
    return (!leaf->max_repetition || chunk->offset_index.size) && !chunk->always_compressed;
}

bool parquet_writer_can_splice(const struct parquet_writer *writer,
                               const struct parquet_reader *from) {
    const struct parquet_layout *layout = parquet_layout(from);
    const struct parquet_footer *footer = parquet_footer(from);
    /* Early releases of parquet-mr misstate a chunk's size, or run deltas on from page to page. */
    if (layout->leaf_count != writer->layout.leaf_count ||
        parquet_written_before(footer, "parquet-mr", 1, 8, 0))
        return false;
    for (size_t i = 0; i < layout->leaf_count; i++) {
        if (!leaves_agree(&layout->leaves[i], &writer->layout.leaves[i])) return false;
        for (size_t n = 0; n < footer->row_group_count; n++) {
            const struct parquet_row_group *group = &footer->row_groups[n];
            if (group->row_count && !pages_stand_alone(&layout->leaves[i], &group->chunks[i]))
                return false;
        }
    }
    return true;
}

static lochan_status check_edits(const struct parquet_writer *writer,
                                 const struct parquet_row_group *group,
                                 const struct parquet_edits *edits, uint64_t *rows_left,
                                 lochan_error *err) {
    size_t input_rows = 0;
    *rows_left = group->row_count;
    for (size_t i = 0; i < edits->count; i++) {
        uint64_t least = i ? edits->positions[i - 1] + 1 : group->first_row;
        if (edits->positions[i] < least ||
            edits->positions[i] >= group->first_row + group->row_count)
            return error_set(err, LOCHAN_USAGE, "edit %zu is out of order, or of its row group", i);
        if (edits->sources[i] == PARQUET_DELETE_ROW)
            --*rows_left;
        else
            input_rows = MAX(input_rows, (size_t)edits->sources[i] + 1);
    }
    for (size_t i = 0; i < writer->layout.leaf_count; i++) {
        const struct parquet_leaf *leaf = &writer->layout.leaves[i];
        enum parquet_rule rule = edits->rules[leaf->column];
        if (rule == PARQUET_RULE_KEEP || (rule == PARQUET_RULE_REPLACE && !input_rows)) continue;
        const struct parquet_input *input = &edits->inputs[leaf->column];
        if (rule == PARQUET_RULE_CONSTANT && input->column)
            return in_column(leaf, error_set(err, LOCHAN_USAGE, "no constant is given"), err);
        TRY(in_column(leaf, shred_check_input(leaf, input, input_rows, err), err));
    }
    return LOCHAN_OK;
}

/* Two row groups become one only if that is well short of full, so none is merged only to be ended
 * by the next append. */
static bool fits_in_open_group(const struct parquet_writer *writer,
                               const struct parquet_row_group *group, uint64_t rows_left) {
    double size = 0;
    for (size_t i = 0; i < writer->layout.leaf_count; i++)
        size += (double)group->chunks[i].pages.size;
    size = size * (double)rows_left / (double)group->row_count + (double)open_bytes(writer);
    return size <= 0.75 * (double)writer->options.row_group_bytes &&
           writer->open_rows + rows_left <= ROW_GROUP_ROWS / 4 * 3;
}

static lochan_status splice_into_chunk(const struct job *job, struct chunk *chunk,
                                       struct workspace *work, lochan_error *err) {
    if (job->edits->rules[chunk->leaf->column] == PARQUET_RULE_CONSTANT)
        return append_to_chunk(job, chunk, work, err);
    return splice_chunk(chunk, work, job->from, job->row_group, job->edits, err);
}

static lochan_status splice(struct parquet_writer *writer, struct parquet_reader *from,
                            size_t row_group, const struct parquet_edits *edits,
                            lochan_error *err) {
    const struct parquet_footer *footer = parquet_footer(from);
    if (row_group >= footer->row_group_count ||
        (from != writer->source && !parquet_writer_can_splice(writer, from)))
        return error_set(err, LOCHAN_USAGE, "cannot splice row group %zu of %s", row_group,
                         storage_reader_name(parquet_file(from)));
    writer->source = from;
    const struct parquet_row_group *group = &footer->row_groups[row_group];
    uint64_t rows_left;
    TRY(check_edits(writer, group, edits, &rows_left, err));
    if (!rows_left) return LOCHAN_OK;
    if (!fits_in_open_group(writer, group, rows_left)) TRY(end_row_group(writer, err));
    writer->open_rows += rows_left;
    return run_job((struct job){.writer = writer,
                                .run = splice_into_chunk,
                                .inputs = edits->inputs,
                                .count = (size_t)rows_left,
                                .from = from,
                                .row_group = row_group,
                                .edits = edits},
                   err);
}

lochan_status parquet_writer_splice(struct parquet_writer *writer, struct parquet_reader *from,
                                    size_t row_group, const struct parquet_edits *edits,
                                    lochan_error *err) {
    TRY(check_usable(writer, err));
    return note_outcome(writer, splice(writer, from, row_group, edits, err));
}
