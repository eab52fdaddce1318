#include "support/slice_check.h"

#include "column/value_text.h"

const size_t compared_columns[] = {META_COMMIT_TIME, META_COMMIT_SEQNO, META_RECORD_KEY, MODEL_ID,
                                   MODEL_MAJOR,      MODEL_RANK,        MODEL_NAME,      MODEL_TAGS,
                                   MODEL_COUNT,      MODEL_EXTRA,       MODEL_MARKER};
const struct slice_projection compared = {.columns = compared_columns,
                                          .column_count = COUNT_OF(compared_columns)};

void add_lines(struct arena *arena, const struct batch *batch, struct buffer *lines) {
    struct buffer text = {0};
    for (size_t i = 0; i < batch->schema->child_count; i++)
        assert_int_equal(batch->columns[i].length, batch->row_count);
    for (size_t row = 0; row < batch->row_count; row++) {
        buffer_clear(&text);
        for (size_t i = 0; i < batch->schema->child_count; i++) {
            value_format_json(&batch->columns[i], row, &text);
            buffer_append_byte(&text, ' ');
        }
        const char *line = arena_text(arena, buffer_bytes(&text));
        buffer_append(lines, &line, sizeof line);
    }
    buffer_release(&text);
}

static int compare_lines(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void check_lines(const struct slice_model *model, struct buffer *want, struct buffer *got) {
    size_t want_count = BUFFER_COUNT(want, char *), got_count = BUFFER_COUNT(got, char *);
    for (size_t i = 0; i < MAX(want_count, got_count); i++) {
        const char *wanted = i < want_count ? BUFFER_ITEMS(want, char *)[i] : "no row";
        const char *found = i < got_count ? BUFFER_ITEMS(got, char *)[i] : "no row";
        if (strcmp(wanted, found) != 0)
            fail_msg("%s: want %s, got %s", model->slice.partition, wanted, found);
    }
    buffer_release(want);
    buffer_release(got);
}

void check_rows(struct slice_model *model, const struct slice_source *source,
                const struct slice_projection *projection, struct buffer *rows) {
    struct buffer want = {0}, got = {0};
    struct batch batch;
    model_batch(model, BUFFER_ITEMS(rows, struct model_row), BUFFER_COUNT(rows, struct model_row),
                projection->columns, projection->column_count, &batch);
    add_lines(&model->arena, &batch, &want);
    struct slice_reader *reader;
    lochan_error error;
    lochan_status status = slice_reader_open(source, projection, &reader, &error);
    while (status == LOCHAN_OK &&
           (status = slice_reader_next(reader, &batch, &error)) == LOCHAN_OK && batch.row_count)
        add_lines(&model->arena, &batch, &got);
    if (status != LOCHAN_OK) fail_msg("%s: %s", model->slice.partition, error.message);
    slice_reader_close(reader);
    batch_release(&batch);
    buffer_release(rows);
    buffer_sort(&want, sizeof(char *), compare_lines);
    buffer_sort(&got, sizeof(char *), compare_lines);
    check_lines(model, &want, &got);
}

void check_scan(struct slice_model *model, const struct slice_projection *projection) {
    struct buffer rows = {0};
    model_merge(model, &rows);
    check_rows(model, &model->source, projection, &rows);
}
