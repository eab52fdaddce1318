/* The first pass. Workers take turns to cut a block, then each surveys its own into its own shape.
 * Rows and lines are counted from the start of the block, and summed when all are done. */
#include <inttypes.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "format/text/encoding.h"
#include "format/text/text_file.h"

enum { DEFAULT_BLOCK_BYTES = 1 << 20 };

struct worker {
    struct block_reader reader;
    struct shape shape;
    lochan_error failure;
    bool failed_in_record;
};

struct survey {
    struct text_file *file;
    size_t block_bytes;
    struct worker *workers;
    size_t worker_count;
    pthread_mutex_t mutex; /* guards what follows, and the file's blocks */
    struct feed feed;
    bool finished;
};

void block_reader_start(struct block_reader *reader, uint32_t block, bool last) {
    reader->place = (struct place){.block = block};
    reader->lines = 0;
    reader->last = last;
    reader->file->syntax->start(reader);
}

void block_reader_release(struct block_reader *reader) {
    buffer_release(&reader->text);
    buffer_release(&reader->splitter.fields);
    json_tokenizer_free(reader->tokenizer);
}

static struct text_block *block_at(const struct text_file *file, size_t number) {
    return &BUFFER_ITEMS(&file->blocks, struct text_block)[number];
}

lochan_status text_wrap(const struct text_file *file, struct place place, const char *column,
                        lochan_status status, lochan_error *err) {
    const struct text_block *block = block_at(file, place.block);
    uint64_t line = block->lines_before + place.line + 1;
    struct row_origin origin = {
        .source = file->file.name,
        .first_row = block->rows_before + place.row,
        .lines = {.data = (uint8_t *)&line, .size = sizeof line},
    };
    return origin_wrap(&origin, 0, column, status, err);
}

static lochan_status cut_block(struct survey *survey, struct worker *worker) {
    struct text_file *file = survey->file;
    struct feed *feed = &survey->feed;
    lochan_error *err = &worker->failure;
    worker->reader.place =
        (struct place){(uint32_t)BUFFER_COUNT(&file->blocks, struct text_block), 0, 0};
    struct text_block *block = buffer_extend(&file->blocks, sizeof *block);
    if (!block) return error_no_memory(err);
    *block = (struct text_block){0};
    for (size_t wanted = survey->block_bytes; !block->size && !survey->finished; wanted *= 2) {
        worker->failed_in_record = wanted > LIMIT_RECORD_BYTES;
        if (worker->failed_in_record)
            return error_set(err, LOCHAN_REFUSED,
                             "the row does not end within %zu MiB; is a quote never closed?",
                             LIMIT_RECORD_BYTES >> 20);
        TRY(feed_fill(feed, wanted, err));
        struct bytes text = {feed->text.data, MIN(feed->text.size, wanted)};
        survey->finished = feed->ended && text.size == feed->text.size;
        block->size = survey->finished ? text.size : file->syntax->cut(file, text);
    }
    TRY(feed_take(feed, block->size, &worker->reader.text, err));
    block_reader_start(&worker->reader, worker->reader.place.block, survey->finished);
    return context_progress(file->context, "examining input", feed->offset,
                            (uint64_t)file->file.stamp.st_size, err);
}

static lochan_status survey_block(struct worker *worker) {
    struct block_reader *reader = &worker->reader;
    const struct text_syntax *syntax = reader->file->syntax;
    reader->valid_utf8 = syntax == &csv_syntax && utf8_is_valid(buffer_bytes(&reader->text));
    for (bool found;; reader->place.row++) {
        TRY(syntax->next(reader, &found, &worker->failure));
        if (!found) return LOCHAN_OK;
        TRY(syntax->note(reader, &worker->shape, &worker->failure));
    }
}

static lochan_status work(void *argument, size_t index, lochan_error *err) {
    struct survey *survey = argument;
    struct worker *worker = &survey->workers[index];
    TRY(shape_merge(&worker->shape, &survey->file->shape, err));
    pthread_mutex_lock(&survey->mutex);
    while (!survey->finished && cut_block(survey, worker) == LOCHAN_OK) {
        pthread_mutex_unlock(&survey->mutex);
        worker->failed_in_record = survey_block(worker) != LOCHAN_OK;
        pthread_mutex_lock(&survey->mutex);
        if (worker->failed_in_record) break;
        struct text_block *block = block_at(survey->file, worker->reader.place.block);
        block->rows = worker->reader.place.row;
        block->lines = worker->reader.lines;
    }
    survey->finished = true;
    pthread_mutex_unlock(&survey->mutex);
    return LOCHAN_OK;
}

static void sum_blocks(struct text_file *file) {
    uint64_t rows = 0, lines = file->head_lines;
    for (size_t i = 0; i < BUFFER_COUNT(&file->blocks, struct text_block); i++) {
        struct text_block *block = block_at(file, i);
        block->rows_before = rows;
        block->lines_before = lines;
        rows += block->rows;
        lines += block->lines;
    }
}

/* Reports the failure that comes first in the file, whichever thread met it first. */
static lochan_status first_failure(const struct survey *survey, lochan_error *err) {
    const struct worker *first = NULL;
    for (size_t i = 0; i < survey->worker_count; i++) {
        const struct worker *worker = &survey->workers[i];
        if (worker->failure.status == LOCHAN_OK) continue;
        if (!first || place_is_before(worker->reader.place, first->reader.place)) first = worker;
    }
    if (!first) return LOCHAN_OK;
    if (err) *err = first->failure;
    if (!first->failed_in_record) return first->failure.status;
    return text_wrap(survey->file, first->reader.place, first->reader.column, first->failure.status,
                     err);
}

static lochan_status gather(struct survey *survey, lochan_error *err) {
    struct text_file *file = survey->file;
    sum_blocks(file);
    TRY(first_failure(survey, err));
    struct blank_counts blanks = {0};
    for (size_t i = 0; i < survey->worker_count; i++) {
        const struct worker *worker = &survey->workers[i];
        TRY(error_wrap(err, shape_merge(&file->shape, &worker->shape, err), "%s", file->file.name));
        blanks.skipped += worker->reader.blanks.skipped;
        blanks.read_as_null += worker->reader.blanks.read_as_null;
    }
    if (blanks.skipped)
        context_warn(file->context, "%s: skipped %" PRIu64 " row%s with nothing but delimiters",
                     file->file.name, blanks.skipped, blanks.skipped == 1 ? "" : "s");
    if (blanks.read_as_null)
        context_warn(file->context,
                     "%s has one column, so a blank line is a row with a null (%" PRIu64
                     " in all); with --null-text, blank lines are skipped",
                     file->file.name, blanks.read_as_null);
    return shape_sort(&file->shape, err);
}

static lochan_status read_head(struct text_file *file, struct feed *feed, lochan_error *err) {
    TRY(feed_open(feed, &file->file, err));
    TRY(feed_fill(feed, strlen(UTF8_BYTE_ORDER_MARK), err));
    if (starts_with(buffer_bytes(&feed->text), UTF8_BYTE_ORDER_MARK))
        file->head_size = strlen(UTF8_BYTE_ORDER_MARK);
    TRY(file->syntax->read_head(file, feed, err));
    feed_drop(feed, file->head_size);
    return LOCHAN_OK;
}

static lochan_status survey_blocks(struct survey *survey, lochan_error *err) {
    struct text_file *file = survey->file;
    struct pool *pool = file->context->pool;
    size_t blocks = (size_t)file->file.stamp.st_size / survey->block_bytes + 1;
    size_t count = pool ? MIN(pool_thread_count(pool), blocks) : 1;
    struct worker *workers = mem_calloc(count, sizeof *workers);
    if (!workers) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        workers[i].reader.file = file;
        workers[i].shape.target = file->shape.target;
    }
    survey->workers = workers;
    survey->worker_count = count;
    lochan_status status = pool_run(pool, count, work, survey, err);
    if (status == LOCHAN_OK) status = gather(survey, err);
    for (size_t i = 0; i < count; i++) {
        block_reader_release(&workers[i].reader);
        shape_release(&workers[i].shape);
    }
    mem_free(workers);
    return status;
}

lochan_status text_survey(struct text_file *file, lochan_error *err) {
    struct survey survey = {
        .file = file,
        .block_bytes =
            file->options->block_bytes ? file->options->block_bytes : DEFAULT_BLOCK_BYTES,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    lochan_status status = read_head(file, &survey.feed, err);
    bool empty = file->syntax == &csv_syntax && shape_member_count(&file->shape) == 0;
    if (status == LOCHAN_OK && !empty) status = survey_blocks(&survey, err);
    feed_close(&survey.feed);
    pthread_mutex_destroy(&survey.mutex);
    return status;
}
