/* Which blocks of a slice's logs count, and merges that random slices do not reach. */
#include "support/scratch_table.h"
#include "support/slice_check.h"

static int case_count;

static void start_case(struct slice_model *model, void **state, int key_count, int version) {
    struct scratch_table *scratch = *state;
    model_init(model, scratch->storage, arena_printf(&scratch->arena, "p%d", ++case_count),
               key_count, 1);
    model->table.layout.version = version;
    model_write_base(model, (struct model_version[]){{.key = 0}, {.key = 1}, {.key = 2}}, 3, false);
}

static size_t update(struct slice_model *model, int key, struct model_block block) {
    return model_add_block(model, block, &(struct model_version){.key = key}, 1);
}

static void a_hot_key_keeps_its_greatest_row(void **state) {
    enum { COUNT = 40000 };
    struct slice_model model;
    start_case(&model, state, 3, 8);
    struct model_version *versions = arena_alloc(&model.arena, COUNT, sizeof *versions);
    for (int i = 0; i < COUNT; i++)
        versions[i] = (struct model_version){.key = i % 2, .major = i % 2 ? i : COUNT - i};
    model_add_block(&model, (struct model_block){.instant = "101"}, versions, COUNT);
    model_end_log(&model, "101");
    check_scan(&model, &compared);
    model_release(&model);
}

static void add_instant(struct slice_model *model, const char *name, const char *content) {
    const char *path = storage_join(&model->arena, model->slice.partition, name);
    assert_int_equal(
        storage_put(model->table.storage, path, bytes_of(content), STORAGE_PUBLISH_FLEETING, NULL),
        LOCHAN_OK);
    timeline_release(&model->table.timeline);
    assert_int_equal(
        timeline_list(model->table.storage, model->slice.partition, &model->table.timeline, NULL),
        LOCHAN_OK);
}

static void end_case(struct slice_model *model) {
    timeline_release(&model->table.timeline);
    model_release(model);
}

#define OLD "20240101000000000"
#define DONE "20250101000000001"
#define PENDING "20250101000000002"
#define GONE "20250101000000003"
#define LATER "20250101000000004"

static void version_6_judges_each_block(void **state) {
    struct slice_model model;
    start_case(&model, state, 8, 6);
    add_instant(&model, DONE ".deltacommit", "{}");
    add_instant(&model, PENDING ".deltacommit.inflight", "");
    add_instant(&model, LATER ".deltacommit", "{}");
    update(&model, 3, (struct model_block){.instant = "20230101000000000", .is_void = true});
    update(&model, 0, (struct model_block){.instant = OLD});
    update(&model, 1, (struct model_block){.instant = DONE});
    update(&model, 1, (struct model_block){.instant = PENDING, .is_void = true});
    model_end_log(&model, "100");
    update(&model, 0, (struct model_block){.instant = GONE, .is_void = true});
    update(&model, 0, (struct model_block){.instant = GONE, .rollback_of = "20230101000000000"});
    update(&model, 2, (struct model_block){.instant = LATER, .is_void = true});
    model_end_log(&model, "100");
    model.source.until = GONE;
    check_scan(&model, &compared);
    end_case(&model);
}

/* Between equal ordering values the later block wins, which shows where a block was placed. */
static void a_log_compaction_takes_the_place_of_its_blocks(void **state) {
    struct slice_model model;
    start_case(&model, state, 8, 8);
    update(&model, 3, (struct model_block){.instant = "101", .is_void = true});
    model_end_log(&model, "101");
    update(&model, 4,
           (struct model_block){.instant = "103", .compacted_instants = "101", .is_void = true});
    model_end_log(&model, "103");
    /* The model takes the blocks in their right order; the files are then put in Hudi's. */
    for (int key = 0; key < 3; key++)
        update(&model, key, (struct model_block){.instant = "104", .compacted_instants = "10,103"});
    model_end_log(&model, "104");
    update(&model, 1, (struct model_block){.instant = "102"});
    model_end_log(&model, "102");
    struct log_file *files = BUFFER_ITEMS(&model.log_files, struct log_file), last = files[3];
    memmove(files + 2, files + 1, 2 * sizeof *files);
    files[1] = last;
    check_scan(&model, &compared);
    end_case(&model);
}

static void check_damage(struct slice_model *model, const char *message) {
    struct slice_reader *reader;
    lochan_error error;
    assert_int_equal(slice_reader_open(&model->source, &compared, &reader, &error), LOCHAN_CORRUPT);
    slice_reader_close(reader);
    if (!strstr(error.message, message)) fail_msg("%s", error.message);
}

static void commit_bytes(struct slice_model *model, const char *name, const char *path,
                         size_t offset, size_t size) {
    add_instant(model, name,
                arena_printf(&model->arena,
                             "{\"partitionToWriteStats\": {\"\": [{\"path\": \"%s\", "
                             "\"logOffset\": %zu, \"totalWriteBytes\": %zu}]}}",
                             path, offset, size));
}

static void only_an_unfinished_write_may_be_torn(void **state) {
    struct slice_model model;
    start_case(&model, state, 8, 6);
    size_t torn = update(
        &model, 0, (struct model_block){.instant = PENDING, .torn_bytes = 30, .is_void = true});
    size_t whole = update(&model, 1, (struct model_block){.instant = DONE});
    const char *path = model_end_log(&model, "100");
    commit_bytes(&model, DONE ".deltacommit", path, torn, whole);
    check_scan(&model, &compared);
    commit_bytes(&model, PENDING ".deltacommit", path, 0, torn);
    check_damage(&model, "log.0 is damaged at byte 0, in what the completed write " PENDING);
    end_case(&model);

    start_case(&model, state, 8, 8);
    update(&model, 0, (struct model_block){.instant = DONE, .torn_bytes = 1});
    model_end_log(&model, DONE);
    check_damage(&model, "log.0 is damaged at byte 0");
    end_case(&model);

    start_case(&model, state, 8, 8);
    path = model_end_log(&model, DONE);
    check_scan(&model, &compared);
    commit_bytes(&model, DONE ".deltacommit", path, 0, 900);
    check_damage(&model, "log.0 is damaged at byte 0");
    end_case(&model);
}

static void a_partial_update_without_ordering_always_applies(void **state) {
    struct slice_model model;
    start_case(&model, state, 3, 8);
    model_add_block(&model, (struct model_block){.instant = "101"},
                    &(struct model_version){.key = 1, .major = 5}, 1);
    /* The model compares the values that the rows have anyway; the block does not hold them. */
    unsigned columns = ((1U << MODEL_MAJOR) - 1) | 1U << MODEL_COUNT;
    model_add_block(&model, (struct model_block){.instant = "101", .partial_columns = columns},
                    (struct model_version[]){{.key = 0}, {.key = 1, .major = 5}}, 2);
    model_add_block(&model, (struct model_block){.instant = "101"},
                    &(struct model_version){.key = 1, .major = 4}, 1);
    model_end_log(&model, "101");
    check_scan(&model, &compared);
    end_case(&model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TABLE_TEST(a_hot_key_keeps_its_greatest_row),
        SCRATCH_TABLE_TEST(version_6_judges_each_block),
        SCRATCH_TABLE_TEST(a_log_compaction_takes_the_place_of_its_blocks),
        SCRATCH_TABLE_TEST(only_an_unfinished_write_may_be_torn),
        SCRATCH_TABLE_TEST(a_partial_update_without_ordering_always_applies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
