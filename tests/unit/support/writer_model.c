#include "support/writer_model.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

void writer_model_open(struct writer_model *model, uint64_t seed) {
    lochan_error err;
    *model = (struct writer_model){.seed = seed, .state = seed << 32};
    const char *parent = getenv("TMPDIR");
    snprintf(model->folder, sizeof model->folder, "%s/lochan-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(model->folder));
    MUST(seed, storage_open(model->folder, &model->storage, &err));
}

void writer_model_set_schema(struct writer_model *model, const struct field *schema) {
    lochan_error err;
    model->schema = schema;
    MUST(model->seed, batch_init(&model->rows, schema, &err));
}

static const char *file_name(unsigned version) { return version % 2 ? "odd" : "even"; }

void writer_model_close(struct writer_model *model) {
    lochan_error err;
    parquet_close(model->file);
    for (unsigned version = 0; version < 2; version++)
        MUST(model->seed, storage_remove(model->storage, file_name(version), &err));
    assert_int_equal(rmdir(model->folder), 0);
    storage_close(model->storage);
    pool_close(model->pool);
    batch_release(&model->rows);
    arena_release(&model->arena);
}

uint64_t writer_model_random(struct writer_model *model, uint64_t limit) {
    model->state += 0x9e3779b97f4a7c15;
    uint128 product = (uint128)model->state * (model->state ^ 0xd6e8feb86659fd93);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) % limit;
}

void writer_commit_begin(struct writer_model *model, struct writer_commit *commit) {
    lochan_error err;
    size_t count = model->schema->child_count;
    *commit = (struct writer_commit){.inputs = calloc(count, sizeof *commit->inputs),
                                     .rules = calloc(count, sizeof *commit->rules)};
    MUST(model->seed, batch_init(&commit->input, model->schema, &err));
    for (size_t i = 0; i < count; i++) commit->inputs[i].column = &commit->input.columns[i];
    assert_true(buffer_reserve(&commit->positions, 0) && buffer_reserve(&commit->sources, 0));
}

void writer_commit_edit(struct writer_commit *commit, uint64_t position, uint32_t source) {
    buffer_append(&commit->positions, &position, sizeof position);
    buffer_append(&commit->sources, &source, sizeof source);
}

void writer_commit_release(struct writer_commit *commit) {
    batch_release(&commit->input);
    buffer_release(&commit->positions);
    buffer_release(&commit->sources);
    free(commit->inputs);
    free(commit->rules);
}

static lochan_status fill_file(struct writer_model *model, const struct writer_commit *commit,
                               struct parquet_writer *writer, lochan_error *err) {
    const uint64_t *positions = BUFFER_ITEMS(&commit->positions, uint64_t);
    size_t edit_count = BUFFER_COUNT(&commit->positions, uint64_t), end = 0;
    for (size_t i = 0; model->file && i < parquet_footer(model->file)->row_group_count; i++) {
        const struct parquet_footer *footer = parquet_footer(model->file);
        size_t begin = end;
        while (end < edit_count && (i + 1 == footer->row_group_count ||
                                    positions[end] < footer->row_groups[i + 1].first_row))
            end++;
        struct parquet_edits edits = {end - begin, positions + begin,
                                      BUFFER_ITEMS(&commit->sources, uint32_t) + begin,
                                      commit->inputs, commit->rules};
        TRY(parquet_writer_splice(writer, model->file, i, &edits, err));
    }
    size_t rows = commit->input.row_count;
    for (size_t row = commit->first_appended, count; row < rows; row += count) {
        count = (rows - row) / 2 + 1;
        TRY(parquet_writer_append(writer, commit->inputs, row, count, err));
    }
    model->foretold_bytes = parquet_writer_size_bytes(writer);
    return parquet_writer_finish(writer, NULL, 0, err);
}

lochan_status writer_commit_try(struct writer_model *model, const struct writer_commit *commit,
                                lochan_error *err) {
    const char *name = file_name(model->version + 1);
    struct storage_writer *file = NULL;
    struct parquet_writer *writer = NULL;
    lochan_status status;
    TRY_OR_DONE(storage_remove(model->storage, name, err));
    TRY_OR_DONE(storage_create(model->storage, name, &file, err));
    TRY_OR_DONE(
        parquet_writer_open(file, model->schema, &model->options, model->pool, &writer, err));
    TRY_OR_DONE(fill_file(model, commit, writer, err));
    status = storage_finish(file, err);
done:
    parquet_writer_close(writer);
    storage_writer_close(file);
    return status;
}

static void append_input(struct column *to, const struct parquet_input *input, size_t row) {
    if (input->column)
        column_append_range(to, input->column, row, 1);
    else
        column_append_bytes(to, input->constant);
}

static void edit_column(const struct column *old, const struct writer_commit *commit, size_t index,
                        struct column *to) {
    size_t edit = 0, edit_count = BUFFER_COUNT(&commit->positions, uint64_t);
    enum parquet_rule rule = commit->rules[index];
    for (size_t row = 0; row < old->length; row++) {
        bool edited = edit < edit_count && BUFFER_ITEMS(&commit->positions, uint64_t)[edit] == row;
        uint32_t source = edited ? BUFFER_ITEMS(&commit->sources, uint32_t)[edit++] : 0;
        if (source == PARQUET_DELETE_ROW) continue;
        if (rule == PARQUET_RULE_CONSTANT || (edited && rule == PARQUET_RULE_REPLACE))
            append_input(to, &commit->inputs[index], source);
        else
            column_append_range(to, old, row, 1);
    }
    for (size_t row = commit->first_appended; row < commit->input.row_count; row++)
        append_input(to, &commit->inputs[index], row);
}

static bool same_rows(const struct column *a, const struct column *b) {
    if (a->length != b->length || a->null_count != b->null_count) return false;
    for (size_t row = 0; a->null_count && row < a->length; row++)
        if (column_is_null(a, row) != column_is_null(b, row)) return false;
    if (a->length && !(bytes_equal(buffer_bytes(&a->offsets), buffer_bytes(&b->offsets)) &&
                       bytes_equal(buffer_bytes(&a->values), buffer_bytes(&b->values))))
        return false;
    for (size_t i = 0; i < a->field->child_count; i++)
        if (!same_rows(&a->children[i], &b->children[i])) return false;
    return true;
}

static void check_rows(struct writer_model *model) {
    lochan_error err;
    HOLDS(model->seed, parquet_footer(model->file)->row_count == model->rows.row_count);
    for (size_t i = 0; i < model->schema->child_count; i++) {
        struct parquet_column *reader;
        struct column found;
        MUST(model->seed, column_init(&found, &parquet_schema(model->file)->children[i], &err));
        MUST(model->seed, parquet_column_open(model->file, i, &reader, &err));
        MUST(model->seed, parquet_column_read(reader, (struct row_range){0, model->rows.row_count},
                                              &found, &err));
        HOLDS(model->seed, same_rows(&model->rows.columns[i], &found));
        parquet_column_close(reader);
        column_release(&found);
    }
}

void writer_commit_apply(struct writer_model *model, struct writer_commit *commit) {
    lochan_error err;
    MUST(model->seed, writer_commit_try(model, commit, &err));
    struct batch next;
    MUST(model->seed, batch_init(&next, model->schema, &err));
    for (size_t i = 0; i < model->schema->child_count; i++)
        edit_column(&model->rows.columns[i], commit, i, &next.columns[i]);
    next.row_count = next.columns[0].length;
    batch_release(&model->rows);
    model->rows = next;
    writer_commit_release(commit);

    struct storage_reader *file;
    parquet_close(model->file);
    MUST(model->seed,
         storage_open_reader(model->storage, file_name(++model->version), &file, &err));
    MUST(model->seed, parquet_open(file, &model->file, &err));
    check_rows(model);
    writer_audit(model->file, model->seed);
}
