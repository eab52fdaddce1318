/* An archiver publishes a manifest before it removes anything from the active timeline. So a
 * manifest that is read after a listing holds all that the listing lacks, and so does any later
 * one: when a file of it has been merged away, the question is put to the newest manifest. */
#include "table/history.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/history_file.h"
#include "table/instant_file.h"

enum { RUN_BYTES = 1 << 20 };

struct archived {
    struct instant instant;
    uint64_t row;
};

/* The time and action columns of one file. */
struct file_index {
    struct archived *rows; /* in the timeline's order; NULL until it is read */
    size_t count;
};

/* Neighbouring values of one column, kept because instants are mostly read in order. */
struct value_run {
    const struct file_index *index; /* NULL if there are none */
    enum history_column which;
    struct row_range rows;
    struct column values;
};

struct history {
    pthread_mutex_t mutex;
    struct arena arena;
    struct manifest manifest;
    struct file_index *indexes; /* one for each file; NULL until the manifest is read */
    struct value_run run;
};

/* One question, put under the mutex. */
struct search {
    struct storage *storage;
    const struct timeline *timeline;
    struct history *history;
    lochan_error *err;
};

struct history *history_open(void) {
    struct history *history = mem_calloc(1, sizeof *history);
    if (history) pthread_mutex_init(&history->mutex, NULL);
    return history;
}

void history_close(struct history *history) {
    if (!history) return;
    column_release(&history->run.values);
    arena_release(&history->arena);
    pthread_mutex_destroy(&history->mutex);
    mem_free(history);
}

/* ---- Loading ---- */

static lochan_status load_manifest(const struct search *search) {
    struct history *history = search->history;
    struct manifest manifest;
    TRY(manifest_load(search->storage, search->timeline->folder, &history->arena, &manifest,
                      search->err));
    if (history->indexes && manifest.version == history->manifest.version) return LOCHAN_OK;
    struct file_index *indexes = arena_alloc(&history->arena, manifest.count, sizeof *indexes);
    if (!indexes) return error_no_memory(search->err);
    history->manifest = manifest;
    history->indexes = indexes;
    return LOCHAN_OK;
}

/* Repeats `question` for as long as it finds something missing and there is a newer manifest. */
static lochan_status ask(struct storage *storage, const struct timeline *timeline,
                         lochan_status (*question)(const struct search *, void *), void *argument,
                         lochan_error *err) {
    struct history *history = timeline->history;
    if (!history) return LOCHAN_OK;
    struct search search = {storage, timeline, history, err};
    pthread_mutex_lock(&history->mutex);
    lochan_status status = history->indexes ? LOCHAN_OK : load_manifest(&search);
    while (status == LOCHAN_OK) {
        status = question(&search, argument);
        if (status != LOCHAN_NOT_FOUND) break;
        uint32_t version = history->manifest.version;
        struct search quiet = {storage, timeline, history, &(lochan_error){0}};
        status = load_manifest(&quiet);
        if (status != LOCHAN_OK && err) *err = *quiet.err;
        if (status == LOCHAN_OK && history->manifest.version == version)
            status = error_wrap(err, LOCHAN_CORRUPT, "the history");
    }
    pthread_mutex_unlock(&history->mutex);
    return status;
}

static lochan_status open_file(const struct search *search, size_t file,
                               struct parquet_reader **out) {
    const struct manifest *manifest = &search->history->manifest;
    return history_file_open(search->storage, manifest, &manifest->files[file], out, search->err);
}

/* Shortens `rows` to about `bytes`, unless that is 0. `out` is to be released in any case. */
static lochan_status read_column(struct parquet_reader *reader, enum history_column which,
                                 size_t bytes, struct row_range *rows, struct column *out,
                                 lochan_error *err) {
    struct parquet_column *column = NULL;
    lochan_status status;
    TRY_OR_DONE(column_init(out, &history_schema.children[which], err));
    TRY_OR_DONE(history_column_open(reader, which, &column, err));
    if (bytes) TRY_OR_DONE(parquet_column_fit(column, bytes, rows, err));
    if (rows->end) status = parquet_column_read(column, *rows, out, err);
done:
    parquet_column_close(column);
    return status;
}

static int compare_archived(const void *a, const void *b) {
    return instant_compare(&((const struct archived *)a)->instant,
                           &((const struct archived *)b)->instant);
}

static lochan_status build_index(const struct search *search, size_t file,
                                 const struct column *columns) {
    struct history *history = search->history;
    struct arena *arena = &history->arena;
    size_t count = columns->length;
    struct archived *rows = arena_alloc(arena, count, sizeof *rows);
    if (!rows) return error_no_memory(search->err);
    for (size_t i = 0; i < count; i++) {
        struct instant instant = {
            .time = arena_text(arena, column_bytes(&columns[HISTORY_TIME], i)),
            .completion = arena_text(arena, column_bytes(&columns[HISTORY_COMPLETION], i)),
            .action = arena_text(arena, column_bytes(&columns[HISTORY_ACTION], i)),
            .state = INSTANT_COMPLETED};
        if (!instant.time || !instant.completion || !instant.action)
            return error_no_memory(search->err);
        /* An instant from before an upgrade may have none. */
        if (!*instant.completion) instant.completion = instant.time;
        if (!instant_is_time(instant.time) || !instant_is_time(instant.completion))
            return error_set(search->err, LOCHAN_CORRUPT, "%s/%s/%s, row %zu: a time is damaged",
                             storage_location(search->storage), history->manifest.folder,
                             history->manifest.files[file].name, i + 1);
        rows[i] = (struct archived){instant, i};
    }
    qsort(rows, count, sizeof *rows, compare_archived);
    history->indexes[file] = (struct file_index){rows, count};
    return LOCHAN_OK;
}

static lochan_status load_index(const struct search *search, size_t file) {
    if (search->history->indexes[file].rows) return LOCHAN_OK;
    struct parquet_reader *reader;
    TRY(open_file(search, file, &reader));
    struct column columns[HISTORY_ACTION + 1] = {0};
    struct row_range rows = {0, parquet_footer(reader)->row_count};
    lochan_status status;
    for (enum history_column i = 0; i < COUNT_OF(columns); i++)
        TRY_OR_DONE(read_column(reader, i, 0, &rows, &columns[i], search->err));
    status = build_index(search, file, columns);
done:
    for (size_t i = 0; i < COUNT_OF(columns); i++) column_release(&columns[i]);
    parquet_close(reader);
    return status;
}

/* `out` is good until the next call. */
static lochan_status read_value(const struct search *search, size_t file, uint64_t row,
                                enum history_column which, struct bytes *out) {
    struct value_run *run = &search->history->run;
    const struct file_index *index = &search->history->indexes[file];
    if (run->index != index || run->which != which || row < run->rows.begin ||
        row >= run->rows.end) {
        column_release(&run->values);
        *run = (struct value_run){.which = which, .rows = {row, index->count}};
        struct parquet_reader *reader;
        TRY(open_file(search, file, &reader));
        lochan_status status =
            read_column(reader, which, RUN_BYTES, &run->rows, &run->values, search->err);
        parquet_close(reader);
        TRY(status);
        run->index = index;
    }
    *out = column_bytes(&run->values, (size_t)(row - run->rows.begin));
    return LOCHAN_OK;
}

/* ---- Ranges ---- */

static bool is_within(const char *time, struct time_range range) {
    return (!range.after || strcmp(time, range.after) > 0) &&
           (!range.until || strcmp(time, range.until) <= 0);
}

/* What lies at or after the start was either listed, or begun after the listing. */
static bool precedes(const struct timeline *timeline, const struct instant *instant) {
    return strcmp(instant->time, timeline->start) < 0 && !timeline_find(timeline, instant);
}

/* Whether all of the file's instants are known to have. */
static bool completed_before(const struct history_file *file, const char *time) {
    return file->last_completion && strcmp(file->last_completion, time) < 0;
}

struct range_question {
    struct time_range requested, completed;
    struct buffer found; /* struct instant */
};

static bool may_answer(const struct history_file *file, const struct range_question *question) {
    struct time_range requested = question->requested, completed = question->completed;
    const char *last_completion = file->last_completion;
    return is_within(file->last, (struct time_range){.after = requested.after}) &&
           is_within(file->first, (struct time_range){.until = requested.until}) &&
           is_within(file->first, (struct time_range){.until = completed.until}) &&
           (!last_completion ||
            is_within(last_completion, (struct time_range){.after = completed.after}));
}

static lochan_status gather_range(const struct search *search, void *argument) {
    struct range_question *question = argument;
    const struct history *history = search->history;
    buffer_clear(&question->found);
    for (size_t file = 0; file < history->manifest.count; file++) {
        if (!may_answer(&history->manifest.files[file], question)) continue;
        TRY(load_index(search, file));
        for (size_t i = 0; i < history->indexes[file].count; i++) {
            const struct instant *instant = &history->indexes[file].rows[i].instant;
            if (is_within(instant->time, question->requested) &&
                is_within(instant->completion, question->completed) &&
                precedes(search->timeline, instant))
                buffer_append(&question->found, instant, sizeof *instant);
        }
    }
    return buffer_status(&question->found, search->err);
}

/* Hudi archives an instant again if it died before it had removed the instant's files. */
static void sort_distinct(struct instant_list *list) {
    qsort(list->instants, list->count, sizeof *list->instants, instant_compare);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!kept || instant_compare(&list->instants[kept - 1], &list->instants[i]) != 0)
            list->instants[kept++] = list->instants[i];
    list->count = kept;
}

lochan_status history_list(struct storage *storage, const struct timeline *timeline,
                           struct time_range requested, struct time_range completed,
                           struct arena *arena, struct instant_list *out, lochan_error *err) {
    *out = (struct instant_list){0};
    if (!timeline->start ||
        !is_within(timeline->start, (struct time_range){.after = requested.after}))
        return LOCHAN_OK;
    struct range_question question = {.requested = requested, .completed = completed};
    lochan_status status;
    TRY_OR_DONE(ask(storage, timeline, gather_range, &question, err));
    size_t count = BUFFER_COUNT(&question.found, struct instant);
    out->instants = arena_copy(arena, question.found.data, count, sizeof *out->instants);
    TRY_OR_DONE(out->instants ? LOCHAN_OK : error_no_memory(err));
    out->count = count;
    sort_distinct(out);
done:
    buffer_release(&question.found);
    return status;
}

struct settled_question {
    const char *bound;
    const char **time;
};

static lochan_status find_settled(const struct search *search, void *argument) {
    const struct settled_question *question = argument;
    const struct manifest *manifest = &search->history->manifest;
    for (size_t i = 0; i < manifest->count; i++) {
        const struct history_file *file = &manifest->files[i];
        if (!completed_before(file, question->bound) && strcmp(file->first, *question->time) < 0)
            *question->time = file->first;
    }
    return LOCHAN_OK;
}

lochan_status history_settled_before(struct storage *storage, const struct timeline *timeline,
                                     const char *bound, const char **out, lochan_error *err) {
    const struct instant *first = timeline->instants, *end = first + timeline->count;
    while (first < end && !instant_makes_files(first)) first++;
    *out = first < end && strcmp(first->time, bound) < 0 ? first->time : bound;
    return ask(storage, timeline, find_settled, &(struct settled_question){bound, out}, err);
}

struct action_question {
    const char *action;
    const char **time;
};

static lochan_status find_last(const struct search *search, void *argument) {
    const struct action_question *question = argument;
    const struct history *history = search->history;
    for (size_t file = history->manifest.count; file--;) {
        TRY(load_index(search, file));
        for (size_t i = history->indexes[file].count; i--;) {
            const struct instant *instant = &history->indexes[file].rows[i].instant;
            *question->time = instant->time;
            if (instant_is(instant, question->action)) return LOCHAN_OK;
        }
    }
    return LOCHAN_OK;
}

lochan_status history_last_time(struct storage *storage, const struct timeline *timeline,
                                const char *action, const char **out, lochan_error *err) {
    *out = NULL;
    return ask(storage, timeline, find_last, &(struct action_question){action, out}, err);
}

static lochan_status count_rows(const struct search *search, void *argument) {
    uint64_t *count = argument;
    *count = 0;
    for (size_t file = 0; file < search->history->manifest.count; file++) {
        struct parquet_reader *reader;
        TRY(open_file(search, file, &reader));
        *count += parquet_footer(reader)->row_count;
        parquet_close(reader);
    }
    return LOCHAN_OK;
}

lochan_status history_count(struct storage *storage, const struct timeline *timeline, uint64_t *out,
                            lochan_error *err) {
    *out = 0;
    return ask(storage, timeline, count_rows, out, err);
}

/* ---- One instant ---- */

struct instant_question {
    struct archived wanted;
    const struct archived *found;
    size_t file;
    const char *bound; /* if given, a file whose instants all completed before it is not read */
    enum history_column column; /* for read_record, as is the next */
    json_t **record;
};

static lochan_status locate(const struct search *search, void *argument) {
    struct instant_question *question = argument;
    const struct history *history = search->history;
    const char *time = question->wanted.instant.time;
    question->found = NULL;
    for (size_t i = history->manifest.count; i-- && !question->found;) {
        const struct history_file *file = &history->manifest.files[i];
        if (strcmp(time, file->last) > 0 || strcmp(time, file->first) < 0) continue;
        if (question->bound && completed_before(file, question->bound)) continue;
        TRY(load_index(search, i));
        question->file = i;
        question->found =
            bsearch(&question->wanted, history->indexes[i].rows, history->indexes[i].count,
                    sizeof *question->found, compare_archived);
    }
    return LOCHAN_OK;
}

lochan_status history_holds(struct storage *storage, const struct timeline *timeline,
                            const struct instant *instant, bool *out, lochan_error *err) {
    struct instant_question question = {.wanted.instant = *instant};
    lochan_status status = ask(storage, timeline, locate, &question, err);
    *out = question.found;
    return status;
}

lochan_status history_completion(struct storage *storage, const struct timeline *timeline,
                                 const char *time, const char **out, lochan_error *err) {
    const struct instant *active = timeline_find_write(timeline, time);
    *out = active ? active->completion : NULL;
    if (active || !timeline_is_committed(timeline, time)) return LOCHAN_OK;
    struct instant_question question = {.wanted.instant = {.time = time, .action = "commit"}};
    TRY(ask(storage, timeline, locate, &question, err));
    if (question.found) *out = question.found->instant.completion;
    return LOCHAN_OK;
}

lochan_status history_completed_since(struct storage *storage, const struct timeline *timeline,
                                      const char *time, const char *bound, const char **out,
                                      lochan_error *err) {
    struct instant_question question = {.wanted.instant = {.time = time, .action = "commit"},
                                        .bound = bound};
    lochan_status status = ask(storage, timeline, locate, &question, err);
    *out = question.found ? question.found->instant.completion : NULL;
    if (*out && strcmp(*out, bound) < 0) *out = NULL;
    return status;
}

static lochan_status read_record(const struct search *search, void *argument) {
    struct instant_question *question = argument;
    TRY(locate(search, question));
    if (!question->found) {
        /* It may have been archived after the manifest was read. */
        TRY(load_manifest(search));
        TRY(locate(search, question));
    }
    if (!question->found) return LOCHAN_OK;
    struct bytes body;
    TRY(read_value(search, question->file, question->found->row, question->column, &body));
    return error_wrap(search->err, instant_file_decode(body, question->record, search->err),
                      "reading the archived instant %s", question->wanted.instant.time);
}

lochan_status history_read_record(struct storage *storage, const struct timeline *timeline,
                                  const struct instant *instant, enum instant_state state,
                                  json_t **record, lochan_error *err) {
    *record = NULL;
    if (timeline_find(timeline, instant) || !timeline_is_committed(timeline, instant->time)) {
        lochan_status status =
            instant_file_read(storage, timeline->folder, instant, state, record, err);
        if (status != LOCHAN_NOT_FOUND) return status;
    }
    struct instant_question question = {.wanted.instant = *instant,
                                        .column = state == INSTANT_COMPLETED ? HISTORY_METADATA
                                                                             : HISTORY_PLAN,
                                        .record = record};
    TRY(ask(storage, timeline, read_record, &question, err));
    if (question.found) return LOCHAN_OK;
    return error_set(err, LOCHAN_NOT_FOUND, "the %s %s is not on the timeline, nor in its history",
                     instant->action, instant->time);
}

/* ---- Batch ids ---- */

struct batch_question {
    const char *batch_id;
    const struct instant **found;
};

/* Looks at the file's last `limit` instants. */
static lochan_status search_commits(const struct search *search, size_t file, uint64_t limit,
                                    const struct batch_question *question) {
    TRY(load_index(search, file));
    const struct file_index *index = &search->history->indexes[file];
    for (size_t i = index->count - MIN(index->count, limit); i < index->count; i++) {
        const struct archived *row = &index->rows[i];
        if (!instant_is_write(&row->instant)) continue;
        struct bytes body;
        bool has;
        TRY(read_value(search, file, row->row, HISTORY_METADATA, &body));
        TRY(commit_has_batch_id(body, question->batch_id, &has, search->err));
        if (has) *question->found = &row->instant;
    }
    return LOCHAN_OK;
}

static lochan_status find_batch(const struct search *search, void *argument) {
    const struct batch_question *question = argument;
    char digest[BATCH_DIGEST_BYTES + 1];
    history_batch_digest(question->batch_id, digest);
    uint64_t left = HISTORY_BATCH_WINDOW;
    for (size_t file = search->history->manifest.count; file-- && left && !*question->found;) {
        struct parquet_reader *reader;
        TRY(open_file(search, file, &reader));
        struct bytes digests = parquet_find_key_value(reader, HISTORY_BATCH_DIGESTS);
        bool may_have =
            !digests.data || memmem(digests.data, digests.size, digest, BATCH_DIGEST_BYTES);
        uint64_t rows = parquet_footer(reader)->row_count;
        parquet_close(reader);
        if (may_have) TRY(search_commits(search, file, left, question));
        left -= MIN(left, rows);
    }
    return LOCHAN_OK;
}

lochan_status history_find_batch(struct storage *storage, const struct timeline *timeline,
                                 const char *batch_id, const struct instant **out,
                                 lochan_error *err) {
    *out = NULL;
    return ask(storage, timeline, find_batch, &(struct batch_question){batch_id, out}, err);
}
