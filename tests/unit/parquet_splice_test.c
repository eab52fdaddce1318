/* What a splice copies, what it rebuilds, and what the writer refuses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "support/writer_model.h"

enum { ID, LABEL, COLUMN_COUNT };
enum { PAGE_ROWS = 100 };

static const struct field columns[] = {{.name = "id", .type = TYPE_INT64},
                                       {.name = "label", .type = TYPE_STRING, .nullable = true}};
static const struct field schema = {
    .name = "", .type = TYPE_STRUCT, .child_count = COLUMN_COUNT, .children = columns};

static int set_up(void **state) {
    static struct writer_model model;
    writer_model_open(&model, 0);
    writer_model_set_schema(&model, &schema);
    model.options = (struct parquet_write_options){.codec = PARQUET_ZSTD, .page_rows = PAGE_ROWS};
    *state = &model;
    return 0;
}

static int tear_down(void **state) {
    writer_model_close(*state);
    return 0;
}

static void add_row(struct writer_commit *commit, int64_t id, int64_t label) {
    column_append_fixed(&commit->input.columns[ID], &id, sizeof id);
    buffer_append_decimal_digits(&commit->input.columns[LABEL].values, label);
    column_end_value(&commit->input.columns[LABEL]);
    commit->input.row_count++;
}

static void update_row(struct writer_commit *commit, size_t position, int64_t id, int64_t label) {
    writer_commit_edit(commit, position, (uint32_t)commit->first_appended++);
    add_row(commit, id, label);
}

/* Each row's id is its position, and its label the remainder of that by `labels`. */
static void append_rows(struct writer_model *model, int64_t count, int64_t labels) {
    struct writer_commit commit;
    writer_commit_begin(model, &commit);
    for (int64_t id = (int64_t)model->rows.row_count; count; count--, id++)
        add_row(&commit, id, id % labels);
    writer_commit_apply(model, &commit);
}

static const struct parquet_chunk *chunk_of(const struct writer_model *model, size_t column) {
    return &parquet_footer(model->file)->row_groups[0].chunks[column];
}

struct survey {
    size_t page_count, dictionary_page_count, dictionary_entries;
    struct parquet_page pages[32];
};

static struct survey survey(const struct writer_model *model, size_t column) {
    struct survey found = {0};
    struct parquet_walk walk = {0};
    parquet_walk_start(&walk, parquet_file(model->file), chunk_of(model, column));
    while (!parquet_walk_is_done(&walk)) {
        assert_true(found.page_count < COUNT_OF(found.pages));
        struct parquet_page *page = &found.pages[found.page_count];
        assert_int_equal(parquet_walk_next(&walk, page, NULL), LOCHAN_OK);
        if (page->header.type == PARQUET_DICTIONARY_PAGE) {
            found.dictionary_entries = (size_t)page->header.value_count;
            continue;
        }
        found.page_count++;
        found.dictionary_page_count += parquet_encoding_is_dictionary(page->header.encoding);
    }
    parquet_walk_release(&walk);
    return found;
}

static size_t pages_that_differ(const struct survey *a, const struct survey *b) {
    size_t count = 0;
    assert_int_equal(a->page_count, b->page_count);
    for (size_t i = 0; i < a->page_count; i++)
        count += a->pages[i].header.crc != b->pages[i].header.crc;
    return count;
}

static void flip_byte(const struct writer_model *model, uint64_t offset, int mask) {
    FILE *file = fopen(storage_reader_name(parquet_file(model->file)), "r+b");
    assert_non_null(file);
    assert_int_equal(fseek(file, (long)offset, SEEK_SET), 0);
    int byte = fgetc(file);
    assert_int_equal(fseek(file, (long)offset, SEEK_SET), 0);
    fputc(byte ^ mask, file);
    assert_int_equal(fclose(file), 0);
}

/* With another level of compression, a page that was encoded again would not be the same. */
static void only_pages_that_change_are_encoded(void **state) {
    struct writer_model *model = *state;
    model->options.codec_level = -50;
    append_rows(model, 1000, 4);
    model->options.codec_level = 5;
    struct survey ids = survey(model, ID), labels = survey(model, LABEL);

    struct writer_commit commit;
    writer_commit_begin(model, &commit);
    update_row(&commit, 150, 150, 77);
    update_row(&commit, 350, 350, 350 % 4);
    update_row(&commit, 550, -1, 550 % 4);
    writer_commit_edit(&commit, 750, PARQUET_DELETE_ROW);
    writer_commit_apply(model, &commit);
    struct survey new_ids = survey(model, ID), new_labels = survey(model, LABEL);
    assert_int_equal(pages_that_differ(&ids, &new_ids), 2);
    assert_int_equal(pages_that_differ(&labels, &new_labels), 2);
    assert_int_equal(new_labels.dictionary_entries, 5);
}

static void a_damaged_page_is_reported_if_its_chunk_is_rewritten(void **state) {
    struct writer_model *model = *state;
    append_rows(model, 1000, 4);
    struct parquet_extent page = survey(model, ID).pages[7].extent;
    flip_byte(model, page.offset + page.size - 1, 1);
    for (int64_t id = 5; id <= 6; id++) {
        lochan_error err;
        struct writer_commit commit;
        writer_commit_begin(model, &commit);
        update_row(&commit, 5, id, 9);
        assert_int_equal(writer_commit_try(model, &commit, &err),
                         id == 5 ? LOCHAN_OK : LOCHAN_CORRUPT);
        if (id == 6)
            assert_true(strstr(err.message, model->folder) && strstr(err.message, "checksum"));
        writer_commit_release(&commit);
    }
}

static void damage_at_any_byte_does_no_harm(void **state) {
    struct writer_model *model = *state;
    model->options = (struct parquet_write_options){.page_rows = 8};
    append_rows(model, 40, 3);
    struct writer_commit commit;
    writer_commit_begin(model, &commit);
    update_row(&commit, 9, -1, 9);
    writer_commit_edit(&commit, 20, PARQUET_DELETE_ROW);
    add_row(&commit, 40, 0);
    struct parquet_extent last = chunk_of(model, LABEL)->offset_index;
    size_t reported = 0;
    for (uint64_t offset = 4; offset < last.offset + last.size; offset++) {
        int mask = 1 << offset % 8;
        flip_byte(model, offset, mask);
        lochan_status status = writer_commit_try(model, &commit, NULL);
        assert_true(status == LOCHAN_OK || status == LOCHAN_CORRUPT ||
                    status == LOCHAN_UNSUPPORTED);
        reported += status != LOCHAN_OK;
        flip_byte(model, offset, mask);
    }
    assert_true(reported > last.offset / 2);
    writer_commit_apply(model, &commit);
}

static void a_stale_dictionary_is_rebuilt(void **state) {
    struct writer_model *model = *state;
    append_rows(model, 400, 20);
    for (int64_t round = 1; round < 100; round++) {
        struct writer_commit commit;
        writer_commit_begin(model, &commit);
        for (int64_t id = 0; id < 400; id += 20) update_row(&commit, (size_t)id, id, 100 + round);
        writer_commit_apply(model, &commit);
        struct survey labels = survey(model, LABEL);
        assert_in_range(labels.dictionary_entries, 20, 32);
        assert_int_equal(labels.dictionary_page_count, 4);
    }
}

static void updates_of_a_short_last_page_do_not_bloat_the_dictionary(void **state) {
    struct writer_model *model = *state;
    append_rows(model, 110, 2);
    for (int64_t round = 0; round < 40; round++) {
        struct writer_commit commit;
        writer_commit_begin(model, &commit);
        update_row(&commit, 105, 105, 100 + round);
        writer_commit_apply(model, &commit);
        assert_in_range(survey(model, LABEL).dictionary_entries, 3, 16);
    }
}

static void the_size_is_foretold(void **state) {
    struct writer_model *model = *state;
    model->options.page_rows = 0;
    for (int i = 0; i < 2; i++) {
        append_rows(model, 70000, 5000);
        uint64_t size = storage_reader_size(parquet_file(model->file));
        assert_in_range(model->foretold_bytes, size * 4 / 5, size * 6 / 5);
    }
}

static void a_full_dictionary_gives_way_to_plain_pages(void **state) {
    struct writer_model *model = *state;
    model->options.dictionary_bytes = 100;
    append_rows(model, 1000, 4);
    struct writer_commit commit;
    writer_commit_begin(model, &commit);
    for (int64_t id = 300; id < 400; id++) update_row(&commit, (size_t)id, id, id);
    writer_commit_apply(model, &commit);
    struct survey labels = survey(model, LABEL);
    assert_int_equal(labels.dictionary_entries, 4);
    assert_int_equal(labels.dictionary_page_count, 3);
    assert_int_equal(labels.page_count, 10);
}

static void a_file_that_grows_by_rows_ends_up_as_one_written_at_once(void **state) {
    struct writer_model *model = *state;
    append_rows(model, 40, 50);
    assert_int_equal(survey(model, LABEL).dictionary_page_count, 0);
    for (int i = 0; i < 260; i++) append_rows(model, 1, 50);
    assert_int_equal(parquet_footer(model->file)->row_group_count, 1);
    assert_int_equal(survey(model, ID).page_count, 3);
    assert_int_equal(survey(model, ID).dictionary_page_count, 0);
    assert_int_equal(survey(model, LABEL).dictionary_page_count, 3);
}

static void a_constant_takes_one_run_a_page(void **state) {
    struct writer_model *model = *state;
    model->options = (struct parquet_write_options){0};
    append_rows(model, 50000, 50000);
    struct writer_commit commit;
    writer_commit_begin(model, &commit);
    commit.rules[LABEL] = PARQUET_RULE_CONSTANT;
    commit.inputs[LABEL] = (struct parquet_input){.constant = bytes_of("some-file.parquet")};
    add_row(&commit, 0, 0);
    writer_commit_apply(model, &commit);
    assert_int_equal(survey(model, LABEL).page_count, 4);
    assert_in_range(chunk_of(model, LABEL)->pages.size, 1, 220);
}

static void bad_edits_are_refused(void **state) {
    static const struct {
        uint64_t second_position;
        uint32_t source;
        enum parquet_rule rule;
        const char *message;
    } cases[] = {
        {5, 0, PARQUET_RULE_REPLACE, "out of order"},
        {10, 0, PARQUET_RULE_REPLACE, "its row group"},
        {6, 1, PARQUET_RULE_REPLACE, "1 rows are given, not 2"},
        {6, 0, PARQUET_RULE_CONSTANT, "column label: no constant"},
    };
    struct writer_model *model = *state;
    append_rows(model, 10, 2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        lochan_error err;
        struct writer_commit commit;
        writer_commit_begin(model, &commit);
        update_row(&commit, 5, 0, 0);
        writer_commit_edit(&commit, cases[i].second_position, cases[i].source);
        commit.rules[LABEL] = cases[i].rule;
        assert_int_equal(writer_commit_try(model, &commit, &err), LOCHAN_USAGE);
        if (!strstr(err.message, cases[i].message)) fail_msg("case %zu: %s", i, err.message);
        writer_commit_release(&commit);
    }
}

static void values_that_a_column_cannot_hold_are_refused(void **state) {
    (void)state;
    static const struct field fields[] = {
        {.name = "x", .type = TYPE_INT32},
        {.name = "x", .type = TYPE_BINARY, .fixed_bytes = 4},
        {.name = "x", .type = TYPE_DECIMAL, .precision = 2},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        lochan_error err;
        struct writer_model model;
        struct writer_commit commit;
        struct field root = {
            .name = "", .type = TYPE_STRUCT, .child_count = 1, .children = &fields[i]};
        writer_model_open(&model, i);
        writer_model_set_schema(&model, &root);
        writer_commit_begin(&model, &commit);
        struct column *column = commit.input.columns;
        if (i == 0) column_append_nulls(column, 1);
        if (i == 1) column_append_bytes(column, bytes_of("abc"));
        if (i == 2) column_append_fixed(column, &(int128){128}, sizeof(int128));
        commit.input.row_count = 1;
        assert_int_equal(writer_commit_try(&model, &commit, &err), LOCHAN_REFUSED);
        assert_non_null(strstr(err.message, "column x: a value"));
        writer_commit_release(&commit);
        writer_model_close(&model);
    }
}

#define WITH_MODEL(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_MODEL(only_pages_that_change_are_encoded),
        WITH_MODEL(a_damaged_page_is_reported_if_its_chunk_is_rewritten),
        WITH_MODEL(damage_at_any_byte_does_no_harm),
        WITH_MODEL(a_stale_dictionary_is_rebuilt),
        WITH_MODEL(updates_of_a_short_last_page_do_not_bloat_the_dictionary),
        WITH_MODEL(the_size_is_foretold),
        WITH_MODEL(a_full_dictionary_gives_way_to_plain_pages),
        WITH_MODEL(a_file_that_grows_by_rows_ends_up_as_one_written_at_once),
        WITH_MODEL(a_constant_takes_one_run_a_page),
        WITH_MODEL(bad_edits_are_refused),
        cmocka_unit_test(values_that_a_column_cannot_hold_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
