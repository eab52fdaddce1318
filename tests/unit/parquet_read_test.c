/* Whole files of the corpus: what is read of them, and what happens when they are damaged or when
 * memory or storage fails. Files named on the command line are damaged too. */
#include <stdio.h>

#include "base/memory.h"
#include "column/value_text.h"
#include "format/parquet/reader.h"
#include "storage/backend.h"
#include "support/literal.h"

/* A file in memory that counts its reads, and can fail one. */
struct test_file {
    struct storage_reader base;
    struct buffer content;
    size_t bytes_read, reads, failing_read;
};

static lochan_status read_at(struct storage_reader *base, uint64_t offset, void *into, size_t size,
                             lochan_error *err) {
    struct test_file *file = (struct test_file *)base;
    if (++file->reads == file->failing_read) return error_set(err, LOCHAN_IO, "injected");
    file->bytes_read += size;
    memcpy(into, file->content.data + offset, size);
    return LOCHAN_OK;
}

static void keep_open(struct storage_reader *base) { (void)base; }

static struct test_file load_path(const char *path) {
    static const struct storage_reader_ops ops = {.read_at = read_at, .close = keep_open};
    struct storage_reader *stored;
    if (storage_open_local_reader(path, &stored, NULL) != LOCHAN_OK) skip();
    size_t size = (size_t)storage_reader_size(stored);
    struct test_file file = {.base = {.ops = &ops, .name = "sample", .size = size}};
    assert_int_equal(storage_read_at(stored, 0, buffer_extend(&file.content, size), size, NULL), 0);
    storage_reader_close(stored);
    return file;
}

static struct test_file load(const char *name) {
    char path[512];
    snprintf(path, sizeof path, "%s/parquet/%s.parquet", LOCHAN_CORPUS_DIR, name);
    return load_path(path);
}

/* ---- Reading a file in every way ---- */

static void check_layout(const struct column *column, size_t length) {
    assert_int_equal(column->length, length);
    assert_int_equal(column->values.size % MAX(type_width(column->field->type), 1), 0);
    const int32_t *offsets = column_offsets(column);
    for (size_t row = 0; offsets && row < length; row++)
        assert_true(column_is_null(column, row) ? offsets[row] == offsets[row + 1]
                                                : offsets[row] <= offsets[row + 1]);
    for (size_t i = 0; i < column->field->child_count; i++)
        check_layout(&column->children[i], offsets ? (size_t)offsets[length] : length);
}

static void spell(const struct column *column, size_t length, struct buffer *text) {
    check_layout(column, length);
    for (size_t row = 0; row < length; row++) value_format_json(column, row, text);
}

static lochan_status spell_column(struct parquet_reader *reader, size_t index, struct buffer *text,
                                  lochan_error *err) {
    uint64_t rows = parquet_footer(reader)->row_count, positions[] = {rows / 3, rows - 1};
    size_t count = (size_t)MIN(rows, COUNT_OF(positions));
    struct zone_map map = {0};
    struct column taken;
    lochan_status status;
    TRY_OR_DONE(column_init(&taken, &parquet_schema(reader)->children[index], err));
    TRY_OR_DONE(parquet_take(reader, index, positions, count, &taken, err));
    spell(&taken, count, text);
    TRY_OR_DONE(parquet_zones(reader, index, true, &map, err));
    spell(&map.least, BUFFER_COUNT(&map.zones, struct zone), text);
    spell(&map.greatest, BUFFER_COUNT(&map.zones, struct zone), text);
done:
    zone_map_release(&map);
    column_release(&taken);
    return status;
}

static lochan_status spell_rows(struct test_file *file, struct buffer *text, lochan_error *err) {
    struct parquet_reader *reader;
    struct row_cursor cursor = {0};
    struct batch batch;
    TRY(parquet_open(&file->base, &reader, err));
    TRY(parquet_source(reader, NULL, &cursor.source, err));
    lochan_status status;
    TRY_OR_DONE(batch_init(&batch, cursor.source->schema, err));
    do {
        TRY_OR_DONE(row_cursor_next(&cursor, &batch, err));
        for (size_t i = 0; i < batch.schema->child_count; i++)
            spell(&batch.columns[i], batch.row_count, text);
    } while (batch.row_count);
done:
    batch_release(&batch);
    row_part_close(cursor.part);
    row_source_close(cursor.source);
    return status;
}

/* Both ways are tried even if the first fails. */
static lochan_status spell_file(struct test_file *file, struct buffer *text, lochan_error *err) {
    struct parquet_reader *reader;
    buffer_clear(text);
    TRY(parquet_open(&file->base, &reader, err));
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; status == LOCHAN_OK && i < parquet_schema(reader)->child_count; i++)
        status = spell_column(reader, i, text, err);
    parquet_close(reader);
    TRY(spell_rows(file, text, err));
    return status == LOCHAN_OK ? buffer_status(text, err) : status;
}

/* ---- Damage and failures ---- */

static const char *const small_files[] = {
    "alltypes_dictionary",       "byte_array_decimal",
    "concatenated_gzip_members", "data_index_bloom_encoding_stats",
    "datapage_v2.snappy",        "float16_zeros_and_nans",
    "hadoop_lz4_compressed",     "incorrect_map_schema",
    "int96_from_spark",          "map_no_value",
    "nested_lists.snappy",       "nonnullable.impala",
    "old_list_structure",        "plain-dict-uncompressed-checksum",
    "repeated_no_annotation",    "rle_boolean_encoding",
};

static bool refuse_huge(size_t size) { return size < 16 << 20; }

static void check_damage(struct test_file *file) {
    struct buffer text = {0};
    lochan_error err;
    size_t refusals = 0;
    assert_int_equal(spell_file(file, &text, &err), LOCHAN_OK);
    mem_set_gate(refuse_huge);
    for (size_t at = 0; at < file->content.size; at++) {
        uint8_t *byte = &file->content.data[at], sound = *byte;
        const uint8_t damaged[] = {sound + 1, sound - 2, sound ^ 0x80, sound ^ 0x10, 0, 0xff};
        for (size_t i = 0; i < COUNT_OF(damaged); i++) {
            *byte = damaged[i];
            lochan_status status = spell_file(file, &text, &err);
            if (status == LOCHAN_OK) continue;
            refusals++;
            if ((status != LOCHAN_CORRUPT && status != LOCHAN_UNSUPPORTED &&
                 status != LOCHAN_REFUSED) ||
                !strstr(err.message, "sample"))
                fail_msg("byte %zu as %#x: %s", at, *byte, err.message);
        }
        *byte = sound;
    }
    mem_set_gate(NULL);
    assert_true(refusals > 0);
    while (file->base.size-- > 0) assert_int_equal(spell_file(file, &text, &err), LOCHAN_CORRUPT);
    buffer_release(&text);
    buffer_release(&file->content);
}

static void damage_at_any_byte_gives_rows_or_a_clean_error(void **state) {
    for (char **path = *state; *path; path++) {
        struct test_file file = load_path(*path);
        check_damage(&file);
    }
    for (size_t i = 0; i < COUNT_OF(small_files); i++) {
        struct test_file file = load(small_files[i]);
        check_damage(&file);
    }
}

struct attempt {
    struct test_file *file;
    struct buffer *want, *got;
};

static lochan_status read_again(const void *argument) {
    const struct attempt *attempt = argument;
    TRY(spell_file(attempt->file, attempt->got, NULL));
    assert_true(bytes_equal(buffer_bytes(attempt->got), buffer_bytes(attempt->want)));
    return LOCHAN_OK;
}

static void every_failed_allocation_or_read_is_reported(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(small_files); i++) {
        struct test_file file = load(small_files[i]);
        struct buffer want = {0}, got = {0};
        struct attempt attempt = {&file, &want, &got};
        assert_int_equal(spell_file(&file, &want, NULL), LOCHAN_OK);
        for (file.failing_read = file.reads; file.failing_read; file.failing_read--) {
            file.reads = 0;
            assert_int_equal(read_again(&attempt), LOCHAN_IO);
        }
        literal_sweep_memory(read_again, &attempt);
        buffer_release(&want);
        buffer_release(&got);
        buffer_release(&file.content);
    }
}

/* ---- Reading a part ---- */

enum { TINY_PAGES_ROWS = 7300, DATE_STRING_COLUMN = 8 };

static void pages_between_rows_are_not_read(void **state) {
    (void)state;
    struct test_file file = load("alltypes_tiny_pages_plain");
    struct parquet_reader *reader;
    struct parquet_column *column;
    struct column all, some, want;
    assert_int_equal(parquet_open(&file.base, &reader, NULL), LOCHAN_OK);
    const struct field *field = &parquet_schema(reader)->children[DATE_STRING_COLUMN];
    const struct parquet_chunk *chunk =
        &parquet_footer(reader)->row_groups[0].chunks[DATE_STRING_COLUMN];
    assert_false(column_init(&all, field, NULL) || column_init(&some, field, NULL) ||
                 column_init(&want, field, NULL));

    assert_int_equal(parquet_column_open(reader, DATE_STRING_COLUMN, &column, NULL), LOCHAN_OK);
    struct row_range rows = {0, TINY_PAGES_ROWS};
    assert_int_equal(parquet_column_read(column, rows, &all, NULL), LOCHAN_OK);
    assert_int_equal(parquet_column_read(column, rows, &all, NULL), LOCHAN_USAGE);
    parquet_column_close(column);

    file.bytes_read = 0;
    const uint64_t positions[] = {3000, 3001, 7299};
    assert_int_equal(parquet_take(reader, DATE_STRING_COLUMN, positions, 3, &some, NULL), 0);
    assert_in_range(file.bytes_read - chunk->offset_index.size, 1, chunk->pages.size / 10);
    column_append_rows(&want, &all, (uint32_t[]){3000, 3001, 7299}, 3);
    struct arena arena = {0};
    assert_string_equal(literal_spell(&arena, &some), literal_spell(&arena, &want));

    arena_release(&arena);
    column_release(&all);
    column_release(&some);
    column_release(&want);
    parquet_close(reader);
    buffer_release(&file.content);
}

static void no_columns_count_rows_without_reading(void **state) {
    (void)state;
    struct test_file file = load("alltypes_tiny_pages");
    const struct row_range ranges[] = {{5, 5}, {7, 10}, {10, 12}, {7000, TINY_PAGES_ROWS}};
    struct parquet_selection selection = {(size_t[]){0}, 0, ranges, COUNT_OF(ranges), false};
    struct parquet_reader *reader;
    struct row_cursor cursor = {0};
    struct batch batch;
    assert_int_equal(parquet_open(&file.base, &reader, NULL), LOCHAN_OK);
    file.reads = 0;
    assert_int_equal(parquet_source(reader, &selection, &cursor.source, NULL), LOCHAN_OK);
    assert_int_equal(cursor.source->expected_rows, 305);
    assert_int_equal(batch_init(&batch, cursor.source->schema, NULL), LOCHAN_OK);
    for (size_t i = 1; i < COUNT_OF(ranges); i++) {
        assert_int_equal(row_cursor_next(&cursor, &batch, NULL), LOCHAN_OK);
        assert_int_equal(batch.origin.first_row, ranges[i].begin);
        assert_int_equal(batch.row_count, ranges[i].end - ranges[i].begin);
    }
    assert_int_equal(row_cursor_next(&cursor, &batch, NULL), LOCHAN_OK);
    assert_int_equal(batch.row_count + file.reads, 0);
    batch_release(&batch);
    row_part_close(cursor.part);
    row_source_close(cursor.source);
    buffer_release(&file.content);
}

int main(int argc, char **argv) {
    (void)argc;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(damage_at_any_byte_gives_rows_or_a_clean_error, argv + 1),
        cmocka_unit_test(every_failed_allocation_or_read_is_reported),
        cmocka_unit_test(pages_between_rows_are_not_read),
        cmocka_unit_test(no_columns_count_rows_without_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
