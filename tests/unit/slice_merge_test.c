/* Seeded random file slices against the model. */
#include "format/avro/schema.h"
#include "slice/key_states.h"
#include "slice/slice_rewrite.h"
#include "support/scratch_table.h"
#include "support/slice_check.h"

static lochan_error error;
static uint64_t seed, random_state;

static void check(lochan_status status) {
    if (status != LOCHAN_OK) fail_msg("seed %d: %s", (int)seed, error.message);
}

static int below(int bound) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int)((random_state >> 33) % (uint64_t)bound);
}

/* ---- Random slices ---- */

static struct model_version random_version(const struct slice_model *model) {
    return (struct model_version){
        .key = below(model->key_count), .major = below(6) - 1, .minor = below(3) - 1};
}

static void add_random_block(struct slice_model *model, const char *instant, bool may_be_partial) {
    struct model_block block = {.instant = instant, .is_old = below(4) == 0};
    block.as_delete_block = below(4) == 0;
    if (!block.as_delete_block && may_be_partial && below(2))
        block.partial_columns =
            ((unsigned)below(1 << MODEL_MARKER) | ((1U << MODEL_NAME) - 1)) & MODEL_ALL_COLUMNS;
    size_t count = 1 + (size_t)below(model->key_count);
    struct model_version *versions = arena_alloc(&model->arena, count, sizeof *versions);
    for (size_t i = 0; i < count; i++) {
        struct model_version *version = &versions[i];
        *version = random_version(model);
        version->is_delete = block.as_delete_block || (!block.partial_columns && below(8) == 0);
        /* A delete block cannot have a null beside a value. */
        if (block.as_delete_block)
            version->minor = version->major == MODEL_NULL ? MODEL_NULL : below(2);
    }
    model_add_block(model, block, versions, count);
}

static void make_random_slice(struct slice_model *model, void **state, int key_count,
                              int log_count) {
    struct scratch_table *scratch = *state;
    random_state = seed;
    model_init(model, scratch->storage, arena_printf(&scratch->arena, "p%d", (int)seed), key_count,
               seed % 3);
    model->table.layout.has_meta_fields = seed % 7 != 6;
    model->table.settings.splice = below(4);
    if (seed % 8 != 7) {
        bool has_duplicates = below(3) == 0;
        size_t count = (size_t)key_count * 3 / 4;
        struct model_version *versions = arena_alloc(&model->arena, count, sizeof *versions);
        for (size_t i = 0; i < count; i++) {
            versions[i] = random_version(model);
            /* Pages whose greatest value is low let the statistics decide. */
            versions[i].major = MIN(versions[i].major, (int)(i / 25 % 5));
            if (!has_duplicates) versions[i].key = (int)(count - 1 - i);
        }
        model_write_base(model, versions, count, below(4) == 0);
    }
    for (int log = 0; log < log_count; log++) {
        const char *instant = arena_printf(&model->arena, "%d", 101 + log);
        for (int blocks = 1 + below(2); blocks > 0; blocks--)
            add_random_block(model, instant, seed % 4 < 2);
        model_end_log(model, instant);
    }
}

static size_t choose_columns(size_t columns[MODEL_COLUMN_COUNT]) {
    size_t count = 0;
    for (size_t i = COUNT_OF(compared_columns); i > 0; i--)
        if (below(4) == 0) columns[count++] = compared_columns[i - 1];
    return count;
}

/* ---- Scans ---- */

static lochan_status choose_middle(void *argument, struct parquet_reader *base,
                                   const size_t *sources, struct buffer *ranges,
                                   lochan_error *err) {
    assert_string_equal(parquet_schema(base)->children[sources[0]].name, "count");
    const struct row_range *range = argument;
    if (range->begin < range->end) buffer_append(ranges, range, sizeof *range);
    return buffer_status(ranges, err);
}

/* Exactly the base rows outside the range go missing, and nothing takes their place. */
static void check_pruned_scan(struct slice_model *model) {
    int base_count = (int)BUFFER_COUNT(&model->base, struct model_row);
    struct row_range range = {.end = (uint64_t)below(base_count + 1)};
    range.begin = (uint64_t)below((int)range.end + 1);
    struct buffer all = {0}, rows = {0};
    model_merge(model, &all);
    for (size_t i = 0; i < BUFFER_COUNT(&all, struct model_row); i++) {
        const struct model_row *row = &BUFFER_ITEMS(&all, struct model_row)[i];
        int position = row->winner->serial;
        if (position >= base_count || (position >= (int)range.begin && position < (int)range.end))
            buffer_append(&rows, row, sizeof *row);
    }
    buffer_release(&all);
    struct slice_projection projection = {(size_t[]){MODEL_COUNT, MODEL_ID}, 2, choose_middle,
                                          &range};
    check_rows(model, &model->source, &projection, &rows);
}

/* ---- Lookups ---- */

struct chosen_keys {
    struct key_set set;
    struct buffer keys;    /* int, by number */
    struct buffer matches; /* struct base_match */
    struct key_lookup lookup;
};

static void choose_keys(struct slice_model *model, struct chosen_keys *out) {
    *out = (struct chosen_keys){0};
    check(key_set_init(&out->set, 0, &error));
    uint32_t *numbers = arena_alloc(&model->arena, (size_t)model->key_count, sizeof *numbers);
    for (int key = 0; key < model->key_count; key++) {
        struct bytes text = bytes_of(arena_printf(&model->arena, "key%d", key));
        numbers[key] = KEY_ABSENT;
        if (below(3)) continue;
        check(key_set_add(&out->set, text, hash_bytes(text), &numbers[key], &error));
        buffer_append(&out->keys, &key, sizeof key);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&model->base, struct model_row); i++) {
        struct base_match match = {
            i, numbers[BUFFER_ITEMS(&model->base, struct model_row)[i].winner->key]};
        if (match.key != KEY_ABSENT) buffer_append(&out->matches, &match, sizeof match);
    }
    out->lookup = (struct key_lookup){&out->set, BUFFER_ITEMS(&out->matches, struct base_match),
                                      BUFFER_COUNT(&out->matches, struct base_match)};
}

static void chosen_keys_release(struct chosen_keys *chosen) {
    key_set_release(&chosen->set);
    buffer_release(&chosen->keys);
    buffer_release(&chosen->matches);
}

struct key_facts {
    struct model_row first_live;
    uint32_t live_rows, base_rows;
    const struct model_version *greatest_base;
};

static struct key_facts *summarize_keys(struct slice_model *model) {
    struct key_facts *keys = arena_alloc(&model->arena, (size_t)model->key_count, sizeof *keys);
    struct buffer rows = {0};
    model_merge(model, &rows);
    for (size_t i = 0; i < BUFFER_COUNT(&rows, struct model_row); i++) {
        struct model_row row = BUFFER_ITEMS(&rows, struct model_row)[i];
        if (keys[row.winner->key].live_rows++ == 0) keys[row.winner->key].first_live = row;
    }
    for (size_t i = 0; i < BUFFER_COUNT(&model->base, struct model_row); i++) {
        const struct model_version *row = BUFFER_ITEMS(&model->base, struct model_row)[i].winner;
        struct key_facts *key = &keys[row->key];
        if (key->base_rows++ == 0 || model_newer_wins(model, row, key->greatest_base))
            key->greatest_base = row;
    }
    buffer_release(&rows);
    return keys;
}

static void check_ordering(const struct batch *ordering, uint32_t row,
                           const struct model_version *want) {
    size_t count = ordering->schema->child_count;
    bool has_value = want && count &&
                     !(want->is_delete && want->major == MODEL_NULL &&
                       (count == 1 || want->minor == MODEL_NULL));
    assert_int_equal(row != NO_ORDERING, has_value);
    for (size_t i = 0; has_value && i < count; i++) {
        const struct column *column = &ordering->columns[i];
        assert_int_equal(column_is_null(column, row) ? MODEL_NULL : column_integer(column, row),
                         i ? want->minor : want->major);
    }
}

static void check_lookup(struct slice_model *model) {
    struct chosen_keys chosen;
    choose_keys(model, &chosen);
    size_t count = key_set_count(&chosen.set);
    const struct key_facts *summaries = summarize_keys(model);
    struct model_row *rows = arena_alloc(&model->arena, count, sizeof *rows);
    struct key_states states = {0};
    check(slice_key_states(&model->source, &chosen.lookup, &states, &error));
    for (size_t i = 0; i < count; i++) {
        int key = BUFFER_ITEMS(&chosen.keys, int)[i];
        const struct key_facts *want = &summaries[key];
        const struct model_version *log = model->logs[key].winner;
        const struct key_state *got = &states.by_key[i];
        assert_int_equal(got->base_rows, want->base_rows);
        assert_int_equal(got->live_rows, want->live_rows);
        assert_int_equal(got->log, !log ? LOG_NOTHING : log->is_delete ? LOG_DELETE : LOG_ROW);
        assert_int_equal(got->log_wins, log && (!want->base_rows ||
                                                model_newer_wins(model, log, want->greatest_base)));
        check_ordering(&states.ordering, got->log_ordering, log);
        check_ordering(&states.ordering, got->base_ordering, want->greatest_base);
        rows[i] = want->first_live;
    }
    key_states_release(&states);

    size_t columns[MODEL_COLUMN_COUNT];
    struct batch values;
    struct buffer want = {0}, got = {0};
    model_batch(model, rows, count, columns, choose_columns(columns), &values);
    add_lines(&model->arena, &values, &want);
    check(slice_key_values(&model->source, &chosen.lookup, columns, &values, &error));
    add_lines(&model->arena, &values, &got);
    check_lines(model, &want, &got);
    batch_release(&values);
    chosen_keys_release(&chosen);
}

/* ---- Rewriting ---- */

static lochan_status rewrite(const struct slice_model *model, const char *schema_json,
                             const char *name, const struct key_edits *edits,
                             struct write_stat *stat, struct log_counts *counts) {
    struct base_format format = {&model->table, "900", model->source.schema,
                                 .schema_json = schema_json};
    struct row_counter counter = {0};
    struct slice_rewrite request = {&format, &model->slice, name, model->source.memory_bytes,
                                    edits,   &counter};
    return slice_rewrite(&request, stat, counts, &error);
}

static const char *schema_json(struct slice_model *model) {
    const char *json;
    check(avro_schema_format(model->source.schema, "row", &model->arena, &json, &error));
    return json;
}

static void check_rewritten(struct slice_model *model, const char *name,
                            const struct key_edits *edits, struct buffer *rows) {
    struct write_stat stat = {0};
    struct log_counts counts;
    check(rewrite(model, schema_json(model), name, edits, &stat, &counts));
    assert_int_equal(stat.rows, BUFFER_COUNT(rows, struct model_row));
    assert_int_equal(stat.rows,
                     BUFFER_COUNT(&model->base, struct model_row) + stat.inserts - stat.deletes);
    size_t log_keys = 0;
    for (int key = 0; key < model->key_count; key++) log_keys += model->logs[key].winner != NULL;
    assert_int_equal(counts.keys, log_keys);
    assert_int_equal(counts.files, model->slice.log_count);
    struct file_slice slice = {.path = storage_join(&model->arena, model->slice.partition, name)};
    struct slice_source source = model->source;
    source.slice = &slice;
    check_rows(model, &source, &compared, rows);
}

/* Replaces the rows of the edited keys. `edited` has a version for each, maybe a delete. */
static void edit_rows(struct slice_model *model, const struct model_version **edited,
                      struct buffer *rows) {
    const struct key_facts *summaries = summarize_keys(model);
    struct buffer merged = {0};
    model_merge(model, &merged);
    for (size_t i = 0; i < BUFFER_COUNT(&merged, struct model_row); i++) {
        const struct model_row *row = &BUFFER_ITEMS(&merged, struct model_row)[i];
        if (!edited[row->winner->key]) buffer_append(rows, row, sizeof *row);
    }
    buffer_release(&merged);
    for (int key = 0; key < model->key_count; key++) {
        if (!edited[key] || edited[key]->is_delete) continue;
        struct model_row row = model_row_of(edited[key]);
        for (uint32_t i = 0; i < MAX(summaries[key].live_rows, 1); i++)
            buffer_append(rows, &row, sizeof row);
    }
}

static void check_edits(struct slice_model *model) {
    static const struct model_version deleted = {.is_delete = true};
    struct chosen_keys chosen;
    choose_keys(model, &chosen);
    size_t count = key_set_count(&chosen.set);
    const struct model_version **edited =
        arena_alloc(&model->arena, (size_t)model->key_count, sizeof *edited);
    struct base_format format = {&model->table, "900", .schema = model->source.schema};
    struct row_counter counter = {.next = (uint64_t)model->next_serial};
    struct key_edits edits;
    check(key_edits_init(&edits, &format, below(2) ? 0 : UINT64_MAX, &error));
    for (size_t i = 0, run; i < count; i += run) {
        run = 1 + (size_t)below((int)(count - i));
        bool deletes = below(3) == 0;
        struct model_row *new_rows = arena_alloc(&model->arena, run, sizeof *new_rows);
        for (size_t row = 0; row < run; row++) {
            struct model_version version = random_version(model);
            version.key = BUFFER_ITEMS(&chosen.keys, int)[i + row];
            edited[version.key] = deletes ? &deleted : model_stamp(model, version, "900");
            if (!deletes) new_rows[row] = model_row_of(edited[version.key]);
        }
        struct batch batch;
        model_batch(model, new_rows, deletes ? 0 : run, compared_columns + 3,
                    MODEL_COLUMN_COUNT - META_COLUMN_COUNT, &batch);
        struct column keys;
        check(column_init(&keys, chosen.set.keys.field, &error));
        column_append_range(&keys, &chosen.set.keys, i, run);
        check(key_edits_add(&edits, &keys, deletes ? NULL : &batch, &counter, &error));
        column_release(&keys);
        batch_release(&batch);
    }
    struct buffer rows = {0};
    edit_rows(model, edited, &rows);
    check_rewritten(model, "edited.parquet", &edits, &rows);
    key_edits_release(&edits);
    chosen_keys_release(&chosen);
}

static void check_everything(struct slice_model *model) {
    size_t columns[MODEL_COLUMN_COUNT];
    check_scan(model, &compared);
    check_scan(model, &(struct slice_projection){.columns = columns,
                                                 .column_count = choose_columns(columns)});
    check_pruned_scan(model);
    check_lookup(model);
    if (!model->table.layout.has_meta_fields) return;
    struct buffer rows = {0};
    model_merge(model, &rows);
    check_rewritten(model, "compacted.parquet", NULL, &rows);
    check_edits(model);
}

static void random_slices_merge_as_the_model_does(void **state) {
    for (seed = 0; seed < 168; seed++) {
        struct slice_model model;
        make_random_slice(&model, state, seed % 5 ? 200 : 6, (int)seed % 13);
        check_everything(&model);
        model_release(&model);
    }
}

/* The smallest budget splits these keys into shards, and their rows into many fetches. */
static void a_small_budget_changes_no_row(void **state) {
    for (seed = 0; seed < 8; seed++) {
        struct slice_model model;
        make_random_slice(&model, state, 2500, 3);
        model.source.memory_bytes = 1;
        check_everything(&model);
        model_release(&model);
    }
}

static void blocks_and_base_files_span_several_batches(void **state) {
    struct slice_model model;
    seed = 2;
    make_random_slice(&model, state, 60000, 3);
    check_scan(&model, &(struct slice_projection){.columns = (size_t[]){MODEL_COUNT, MODEL_NAME},
                                                  .column_count = 2});
    model_release(&model);
}

/* ---- Without memory ---- */

struct attempt {
    const struct slice_model *model;
    const struct key_lookup *lookup;
    const char *schema_json, *path;
    struct batch *rows;
};

static lochan_status read_and_rewrite(const void *argument) {
    const struct attempt *attempt = argument;
    const struct slice_source *source = &attempt->model->source;
    struct slice_reader *reader = NULL;
    struct key_states states = {0};
    lochan_status status;
    TRY_OR_DONE(slice_reader_open(source, &compared, &reader, &error));
    do TRY_OR_DONE(slice_reader_next(reader, attempt->rows, &error));
    while (attempt->rows->row_count);
    TRY_OR_DONE(slice_key_states(source, attempt->lookup, &states, &error));
    TRY_OR_DONE(slice_key_values(source, attempt->lookup, compared_columns, attempt->rows, &error));
    TRY_OR_DONE(storage_discard(source->table->storage, attempt->path, &error));
    status = rewrite(attempt->model, attempt->schema_json, "new.parquet", NULL,
                     &(struct write_stat){0}, NULL);
done:
    slice_reader_close(reader);
    key_states_release(&states);
    return status;
}

static void every_allocation_may_fail(void **state) {
    struct slice_model model;
    struct chosen_keys chosen;
    struct batch rows;
    seed = 1;
    make_random_slice(&model, state, 8, 2);
    choose_keys(&model, &chosen);
    model_batch(&model, NULL, 0, compared.columns, compared.column_count, &rows);
    struct attempt attempt = {&model, &chosen.lookup, schema_json(&model), "p1/new.parquet", &rows};
    literal_sweep_memory(read_and_rewrite, &attempt);
    batch_release(&rows);
    chosen_keys_release(&chosen);
    model_release(&model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TABLE_TEST(random_slices_merge_as_the_model_does),
        SCRATCH_TABLE_TEST(a_small_budget_changes_no_row),
        SCRATCH_TABLE_TEST(blocks_and_base_files_span_several_batches),
        SCRATCH_TABLE_TEST(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
