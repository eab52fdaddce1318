/* Parquet files: read whole, by position and for their statistics, and then spliced. If a file can
 * be read and spliced, the result must hold the edited rows. */
#include <unistd.h>

#include "format/parquet/writer.h"
#include "support/harness.h"

/* The splice deletes one of this many rows and replaces another with the file's first. */
enum { EDIT_STRIDE = 11, DELETED_ROW = 3, REPLACED_ROW = 7 };

static bool read_in_batches(struct parquet_reader *reader, struct buffer *out) {
    struct parquet_selection everything = {.borrows_reader = true};
    struct row_source *source;
    return fuzz_accepts(parquet_source(reader, &everything, &source, &fuzz_error)) &&
           fuzz_spell_source(source, out);
}

/* Takes the rows at a stride. */
static bool take_rows(struct parquet_reader *reader, size_t stride, struct arena *arena,
                      struct batch *out) {
    size_t count = (parquet_footer(reader)->row_count + stride - 1) / stride;
    uint64_t *positions = arena_alloc(arena, count, sizeof *positions);
    REQUIRE(positions);
    for (size_t i = 0; i < count; i++) positions[i] = i * stride;
    batch_clear(out);
    out->row_count = count;
    for (size_t i = 0; i < out->schema->child_count; i++)
        if (!fuzz_accepts(parquet_take(reader, i, positions, count, &out->columns[i], &fuzz_error)))
            return false;
    return true;
}

static void read_statistics(struct parquet_reader *reader) {
    for (size_t i = 0; i < 2 * parquet_schema(reader)->child_count; i++) {
        struct zone_map zones = {0};
        (void)fuzz_accepts(parquet_zones(reader, i / 2, i % 2, &zones, &fuzz_error));
        zone_map_release(&zones);
    }
}

/* Without `rows` it only deletes. */
static lochan_status splice(struct parquet_writer *writer, struct parquet_reader *from,
                            const struct batch *rows, struct arena *arena, lochan_error *err) {
    const struct parquet_footer *footer = parquet_footer(from);
    size_t columns = parquet_schema(from)->child_count;
    struct parquet_input *inputs = arena_alloc(arena, columns, sizeof *inputs);
    enum parquet_rule *rules = arena_alloc(arena, columns, sizeof *rules);
    uint64_t *positions = arena_alloc(arena, footer->row_count, sizeof *positions);
    uint32_t *sources = arena_alloc(arena, footer->row_count, sizeof *sources);
    REQUIRE(inputs && rules && positions && sources);
    for (size_t i = 0; i < columns; i++) {
        inputs[i].column = rows ? &rows->columns[i] : NULL;
        rules[i] = rows ? PARQUET_RULE_REPLACE : PARQUET_RULE_KEEP;
    }
    for (size_t i = 0; i < footer->row_group_count; i++) {
        const struct parquet_row_group *group = &footer->row_groups[i];
        struct parquet_edits edits = {0, positions, sources, inputs, rules};
        for (uint64_t row = group->first_row; row < row_group_end(group); row++) {
            if (row % EDIT_STRIDE != DELETED_ROW && row % EDIT_STRIDE != REPLACED_ROW) continue;
            positions[edits.count] = row;
            sources[edits.count++] = row % EDIT_STRIDE == DELETED_ROW ? PARQUET_DELETE_ROW : 0;
        }
        TRY(parquet_writer_splice(writer, from, i, &edits, err));
    }
    if (rows) TRY(parquet_writer_append(writer, inputs, 0, 1, err));
    return parquet_writer_finish(writer, NULL, 0, err);
}

/* Moves the descriptor. */
static void check_result(int descriptor, const struct batch *rows) {
    struct buffer wanted = {0}, found = {0};
    for (size_t row = 0; row < rows->row_count; row++)
        if (row % EDIT_STRIDE != DELETED_ROW)
            fuzz_spell_row(rows, row % EDIT_STRIDE == REPLACED_ROW ? 0 : row, &wanted);
    fuzz_spell_row(rows, 0, &wanted);
    struct storage_reader *file;
    struct parquet_reader *reader;
    MUST(storage_reader_from_descriptor(descriptor, "spliced", &file, &fuzz_error));
    MUST(parquet_open(file, &reader, &fuzz_error));
    REQUIRE(read_in_batches(reader, &found));
    REQUIRE(bytes_equal(buffer_bytes(&wanted), buffer_bytes(&found)));
    parquet_close(reader);
    buffer_release(&wanted);
    buffer_release(&found);
}

/* Returns whether it was spliced. */
static bool try_splice(struct parquet_reader *from, const struct batch *rows, struct arena *arena) {
    struct parquet_write_options options = {.codec = PARQUET_UNCOMPRESSED};
    (void)parquet_has_lists(from, &options.two_level_lists);
    int descriptor = fuzz_descriptor(bytes_of(""));
    struct storage_writer *file;
    struct parquet_writer *writer = NULL;
    MUST(storage_writer_from_descriptor(descriptor, "spliced", &file, &fuzz_error));
    bool is_spliced = fuzz_accepts(parquet_writer_open(file, parquet_schema(from), &options, NULL,
                                                       &writer, &fuzz_error)) &&
                      parquet_writer_can_splice(writer, from) &&
                      fuzz_accepts(splice(writer, from, rows, arena, &fuzz_error));
    if (is_spliced) MUST(storage_finish(file, &fuzz_error));
    parquet_writer_close(writer);
    storage_writer_close(file);
    if (is_spliced && rows)
        check_result(descriptor, rows);
    else
        close(descriptor);
    return is_spliced;
}

bool fuzz_one(struct bytes input) {
    struct parquet_reader *reader;
    if (!fuzz_accepts(parquet_open(fuzz_file(input), &reader, &fuzz_error))) return false;
    struct arena arena = {0};
    struct buffer text = {0};
    struct batch rows;
    MUST(batch_init(&rows, parquet_schema(reader), &fuzz_error));
    bool is_sound = read_in_batches(reader, &text);
    read_statistics(reader);
    if (parquet_footer(reader)->row_count < FUZZ_MOST_ROWS) {
        is_sound = take_rows(reader, EDIT_STRIDE, &arena, &rows) && is_sound &&
                   take_rows(reader, 1, &arena, &rows);
        is_sound &= try_splice(reader, is_sound && rows.row_count ? &rows : NULL, &arena);
    }
    batch_release(&rows);
    buffer_release(&text);
    arena_release(&arena);
    parquet_close(reader);
    return is_sound;
}
