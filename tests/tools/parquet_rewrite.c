/* Drives the Parquet writer for tests/e2e/test_parquet_writer.py, and times it.
 *
 *   parquet_rewrite FOLDER NAME=VALUE...
 *
 *   rows=FILE      gives the schema and the input rows
 *   to=FILE        the result
 *   from=FILE      is spliced; the exit status is 3 if it cannot be
 *   edits=FILE     pairs of 64-bit integers: a position, and a row of the input or -1 to delete
 *   rules=LETTERS  for each column: r replace, k keep, c constant, e replace with the constant
 *   constant=TEXT
 *   append=N       appends the input's rows from the Nth on
 *   repeat=N       does it all N times, and prints the processor seconds that took
 *
 * The other names are those of parquet_write_options, and `threads`. Files are in FOLDER. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/limits.h"
#include "format/parquet/writer.h"

static lochan_error error;
static char **arguments;

static void must(lochan_status status) {
    if (status == LOCHAN_OK) return;
    fprintf(stderr, "%s\n", error.message);
    _Exit(1);
}

static const char *text_option(const char *name, const char *fallback) {
    size_t length = strlen(name);
    for (char **argument = arguments; *argument; argument++)
        if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=')
            return *argument + length + 1;
    return fallback;
}

static size_t number_option(const char *name) { return strtoull(text_option(name, "0"), NULL, 10); }

struct job {
    struct storage *storage;
    struct pool *pool;
    struct arena arena;
    struct batch rows;
    struct parquet_write_options options;
    struct parquet_edits edits;
};

static void *allocate(struct job *job, size_t count, size_t size) {
    void *items = arena_alloc(&job->arena, count, size);
    must(items ? LOCHAN_OK : error_no_memory(&error));
    return items;
}

static struct parquet_reader *open_parquet(struct job *job, const char *name) {
    struct storage_reader *file;
    struct parquet_reader *reader;
    must(storage_open_reader(job->storage, name, &file, &error));
    must(parquet_open(file, &reader, &error));
    return reader;
}

static void load_rows(struct job *job, struct parquet_reader *reader) {
    must(batch_init(&job->rows, parquet_schema(reader), &error));
    job->rows.row_count = parquet_footer(reader)->row_count;
    size_t count = job->rows.schema->child_count;
    struct parquet_input *inputs = allocate(job, count, sizeof *inputs);
    enum parquet_rule *rules = allocate(job, count, sizeof *rules);
    const char *letters = text_option("rules", "");
    for (size_t i = 0; i < count; i++) {
        struct parquet_column *column;
        must(parquet_column_open(reader, i, &column, &error));
        must(parquet_column_read(column, (struct row_range){0, job->rows.row_count},
                                 &job->rows.columns[i], &error));
        parquet_column_close(column);
        int letter = *letters ? *letters++ : 'r';
        rules[i] = letter == 'k'   ? PARQUET_RULE_KEEP
                   : letter == 'c' ? PARQUET_RULE_CONSTANT
                                   : PARQUET_RULE_REPLACE;
        inputs[i].constant = bytes_of(text_option("constant", ""));
        if (letter != 'c' && letter != 'e') inputs[i].column = &job->rows.columns[i];
    }
    job->edits.inputs = inputs;
    job->edits.rules = rules;
}

static void load_edits(struct job *job) {
    struct bytes pairs = bytes_of("");
    if (text_option("edits", NULL))
        must(storage_read_all(job->storage, text_option("edits", NULL), &job->arena, &pairs,
                              &error));
    job->edits.count = pairs.size / 16;
    uint64_t *positions = allocate(job, job->edits.count, sizeof *positions);
    uint32_t *sources = allocate(job, job->edits.count, sizeof *sources);
    for (size_t i = 0; i < job->edits.count; i++) {
        positions[i] = load_le64(pairs.data + i * 16);
        sources[i] = load_le32(pairs.data + i * 16 + 8);
    }
    job->edits.positions = positions;
    job->edits.sources = sources;
}

static void splice_all(const struct job *job, struct parquet_writer *writer,
                       struct parquet_reader *from) {
    if (!parquet_writer_can_splice(writer, from)) _Exit(3);
    const struct parquet_footer *footer = parquet_footer(from);
    struct parquet_edits edits = job->edits;
    const uint64_t *last = edits.positions + edits.count;
    for (size_t i = 0; i < footer->row_group_count; i++) {
        uint64_t end = footer->row_groups[i].first_row + footer->row_groups[i].row_count;
        edits.count = 0;
        while (edits.positions + edits.count < last && edits.positions[edits.count] < end)
            edits.count++;
        must(parquet_writer_splice(writer, from, i, &edits, &error));
        edits.positions += edits.count;
        edits.sources += edits.count;
    }
}

static void rewrite(struct job *job, const char *name) {
    struct storage_writer *file;
    struct parquet_writer *writer;
    must(storage_create(job->storage, name, &file, &error));
    must(parquet_writer_open(file, job->rows.schema, &job->options, job->pool, &writer, &error));
    const char *from_name = text_option("from", NULL);
    struct parquet_reader *from = from_name ? open_parquet(job, from_name) : NULL;
    if (from) splice_all(job, writer, from);
    for (size_t row = number_option("append"); row < job->rows.row_count; row += BATCH_TARGET_ROWS)
        must(parquet_writer_append(writer, job->edits.inputs, row,
                                   MIN(BATCH_TARGET_ROWS, job->rows.row_count - row), &error));
    struct parquet_key_value note = {bytes_of("note"), bytes_of("rewritten")};
    must(parquet_writer_finish(writer, &note, 1, &error));
    must(storage_finish(file, &error));
    parquet_writer_close(writer);
    storage_writer_close(file);
    parquet_close(from);
}

int main(int count, char **values) {
    if (count < 2) return 2;
    arguments = values + 2;
    struct job job = {.options = {.page_bytes = number_option("page_bytes"),
                                  .page_rows = number_option("page_rows"),
                                  .dictionary_bytes = number_option("dictionary_bytes"),
                                  .row_group_bytes = number_option("row_group_bytes"),
                                  .no_dictionaries = number_option("no_dictionaries"),
                                  .delta_encodings = number_option("delta_encodings"),
                                  .two_level_lists = number_option("two_level_lists"),
                                  .root_name = text_option("root_name", NULL)}};
    if (!parquet_codec_from_name(text_option("codec", "zstd"), &job.options.codec)) return 2;
    must(storage_open(values[1], &job.storage, &error));
    must(pool_open(number_option("threads"), &job.pool, &error));
    struct parquet_reader *input = open_parquet(&job, text_option("rows", ""));
    load_rows(&job, input);
    load_edits(&job);

    clock_t spent = 0;
    for (size_t i = 0; i < MAX(number_option("repeat"), 1); i++) {
        must(storage_remove(job.storage, text_option("to", ""), &error));
        spent -= clock();
        rewrite(&job, text_option("to", ""));
        spent += clock();
    }
    if (number_option("repeat")) printf("%.3f\n", (double)spent / CLOCKS_PER_SEC);

    batch_release(&job.rows);
    parquet_close(input);
    arena_release(&job.arena);
    pool_close(job.pool);
    storage_close(job.storage);
    return 0;
}
