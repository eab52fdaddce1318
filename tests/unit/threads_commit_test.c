#include <pthread.h>

#include "support/scratch_table.h"

enum { WRITERS = 4, TURNS = 5 };

struct writer {
    const char *location;
    const char *files[TURNS];
    int64_t inserted;
    lochan_status status;
    lochan_error error;
};

static lochan_status upsert_file(struct writer *writer, const char *file) {
    lochan_error *err = &writer->error;
    lochan_options *options = NULL;
    lochan_input *rows = NULL;
    lochan_table *table = NULL;
    lochan_report *report = NULL;
    lochan_status status;
    TRY_OR_DONE(lochan_table_open(writer->location, &table, err));
    TRY_OR_DONE(lochan_input_new(&rows, err));
    TRY_OR_DONE(lochan_input_add_file(rows, file, err));
    TRY_OR_DONE(lochan_options_new(&options, err));
    TRY_OR_DONE(lochan_options_set(options, "key", "id", err));
    TRY_OR_DONE(
        lochan_options_set(options, "hoodie.write.num.retries.on.conflict.failures", "100", err));
    TRY_OR_DONE(lochan_upsert(table, rows, options, &report, err));
    writer->inserted += lochan_report_count(report, "inserted");
done:
    lochan_report_free(report);
    lochan_options_free(options);
    lochan_input_free(rows);
    lochan_table_close(table);
    return status;
}

static void *write_all(void *argument) {
    struct writer *writer = argument;
    for (int turn = 0; turn < TURNS && writer->status == LOCHAN_OK; turn++)
        writer->status = upsert_file(writer, writer->files[turn]);
    return NULL;
}

/* In each turn every writer has one key in common with the others, and one of its own. */
static void threads_of_one_process_insert_each_key_once(void **state) {
    struct scratch_table *scratch = *state;
    struct arena *arena = &scratch->arena;
    const char *root = storage_location(scratch->storage);
    struct writer writers[WRITERS] = {0};
    pthread_t threads[WRITERS];
    for (int i = 0; i < WRITERS * TURNS; i++) {
        const char *name = arena_printf(arena, "%d.csv", i);
        struct bytes rows = bytes_of(arena_printf(arena, "id\n%d\n%d\n", i % TURNS, 100 + i));
        assert_int_equal(storage_put(scratch->storage, name, rows, STORAGE_PUBLISH_FLEETING, NULL),
                         0);
        writers[i / TURNS].files[i % TURNS] = storage_join(arena, root, name);
        writers[i / TURNS].location = storage_join(arena, root, "orders");
    }
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_all, &writers[i]), 0);
    for (int i = 0; i < WRITERS; i++) pthread_join(threads[i], NULL);

    int64_t inserted = 0;
    for (int i = 0; i < WRITERS; i++) {
        if (writers[i].status != LOCHAN_OK) fail_msg("%s", writers[i].error.message);
        inserted += writers[i].inserted;
    }
    assert_int_equal(inserted, TURNS + WRITERS * TURNS);

    /* No key was lost: writing them all again inserts none. */
    for (int i = 0; i < WRITERS; i++) {
        writers[i].inserted = 0;
        write_all(&writers[i]);
        assert_true(writers[i].status == LOCHAN_OK && writers[i].inserted == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TABLE_TEST(threads_of_one_process_insert_each_key_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
