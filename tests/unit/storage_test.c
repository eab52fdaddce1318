#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/system.h"
#include "storage/local.h"
#include "support/scratch_table.h"

static void put(struct storage *storage, const char *path, const char *text) {
    assert_int_equal(storage_put(storage, path, bytes_of(text), STORAGE_PUBLISH, NULL), LOCHAN_OK);
}

static void locations_are_made_absolute_or_refused(void **state) {
    (void)state;
    static const struct {
        const char *location, *want;
        lochan_status status;
    } cases[] = {
        {"/a//b/./c/", "/a/b/c", LOCHAN_OK},
        {"file:///a/b", "/a/b", LOCHAN_OK},
        {"file:/a", "/a", LOCHAN_OK},
        {"file://localhost/a", "/a", LOCHAN_OK},
        {"/a/x://b", "/a/x:/b", LOCHAN_OK},
        {"file://host/a", "host", LOCHAN_USAGE},
        {"s3://b", "s3://b", LOCHAN_OK},
        {"s3a://b//a %41+/t/", "s3a://b/a %41+/t", LOCHAN_OK},
        {"s3://b/../t", "`..`", LOCHAN_USAGE},
        {"s3a://id:secret@b/t", "without keys", LOCHAN_USAGE},
        {"s3:/b/t", "starts with s3://", LOCHAN_USAGE},
        {"hdfs:/t", "starts with hdfs://", LOCHAN_USAGE},
        {"gs://b/t", "gs://", LOCHAN_UNSUPPORTED},
        {"", "empty", LOCHAN_USAGE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct storage *storage;
        lochan_error error;
        assert_int_equal(storage_open(cases[i].location, &storage, &error), cases[i].status);
        if (storage)
            assert_string_equal(storage_location(storage), cases[i].want);
        else
            assert_non_null(strstr(error.message, cases[i].want));
        storage_close(storage);
    }
}

static void paths_cannot_leave_the_root(void **state) {
    struct storage *storage = ((struct scratch_table *)*state)->storage;
    static const char *const paths[] = {"", "..", "../x", "a/../../x", "./a", "a//b", "a/"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_int_equal(storage_put(storage, paths[i], bytes_of("x"), STORAGE_REPLACE, NULL),
                         LOCHAN_REFUSED);
        assert_int_equal(storage_remove(storage, paths[i], NULL), LOCHAN_REFUSED);
    }
    assert_int_equal(storage_make_folder(storage, "/a", NULL), LOCHAN_REFUSED);
    put(storage, ".../..a", "");
}

static void publishing_is_exclusive_and_replacing_drops_hadoops_checksum(void **state) {
    struct scratch_table *scratch = *state;
    struct storage *storage = scratch->storage;
    assert_string_equal(scratch_table_names(scratch, "a"), "");
    put(storage, "a/f", "one");
    put(storage, "a/.f.crc", "crc");
    for (size_t size = 0; size < 2; size++)
        assert_int_equal(storage_put(storage, "a/f", (struct bytes){(const uint8_t *)"x", size},
                                     STORAGE_PUBLISH, NULL),
                         LOCHAN_EXISTS);
    assert_string_equal(scratch_table_names(scratch, "a"), ".f.crc:3 f:3 ");
    assert_int_equal(storage_put(storage, "a/f", bytes_of("three"), STORAGE_REPLACE, NULL), 0);
    assert_string_equal(scratch_table_names(scratch, "a"), "f:5 ");
    put(storage, "a/.f.crc", "crc");
    for (int i = 0; i < 2; i++) assert_int_equal(storage_remove(storage, "a/f", NULL), LOCHAN_OK);
    assert_string_equal(scratch_table_names(scratch, "a"), "");
}

static void removing_follows_no_link(void **state) {
    struct scratch_table *scratch = *state;
    struct storage *storage = scratch->storage;
    put(storage, "kept/f", "x");
    put(storage, "tree/deep/f", "x");
    const char *link = storage_join(&scratch->arena, storage_location(storage), "tree/link");
    assert_int_equal(symlink("../kept", link), 0);
    assert_int_equal(storage_remove_folder(storage, "tree/link", NULL), LOCHAN_OK);
    assert_int_equal(storage_remove_folder(storage, "tree/deep", NULL), LOCHAN_OK);
    assert_string_equal(scratch_table_names(scratch, "tree"), "deep/ link/ ");
    assert_int_equal(storage_remove_tree(storage, "tree", NULL), LOCHAN_OK);
    assert_string_equal(scratch_table_names(scratch, ""), "kept/ ");
    assert_string_equal(scratch_table_names(scratch, "kept"), "f:1 ");
}

/* The sizes lie on both sides of where gathering, direct copying and writeback begin. */
static void writes_and_copies_of_all_sizes_keep_their_order(void **state) {
    struct scratch_table *scratch = *state;
    static const size_t sizes[] = {0, 1, 65535, 65536, 65535, 65535, 65535, 7, 5 << 20, 300000, 3};
    struct buffer source = {0}, want = {0};
    for (uint32_t i = 0; i < 2 << 20; i++) buffer_append(&source, &i, sizeof i);
    assert_int_equal(
        storage_put(scratch->storage, "from", buffer_bytes(&source), STORAGE_PUBLISH, NULL), 0);
    struct storage_reader *reader;
    struct storage_writer *writer;
    assert_int_equal(storage_open_reader(scratch->storage, "from", &reader, NULL), LOCHAN_OK);
    assert_int_equal(storage_create(scratch->storage, "a/b/to", &writer, NULL), LOCHAN_OK);
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct bytes part = {source.data + 1001 * i, sizes[i % COUNT_OF(sizes)]};
        buffer_append_bytes(&want, part);
        assert_int_equal(i % 2 ? storage_write(writer, part, NULL)
                               : storage_copy(writer, reader, 1001 * i, part.size, NULL),
                         LOCHAN_OK);
        assert_int_equal(storage_writer_size(writer), want.size);
    }
    assert_int_equal(storage_copy(writer, reader, source.size - 1, 2, NULL), LOCHAN_CORRUPT);
    assert_int_equal(storage_finish(writer, NULL), LOCHAN_OK);
    struct bytes got;
    assert_int_equal(storage_read_all(scratch->storage, "a/b/to", &scratch->arena, &got, NULL), 0);
    assert_true(bytes_equal(got, buffer_bytes(&want)));
    storage_writer_close(writer);
    storage_reader_close(reader);
    buffer_release(&source);
    buffer_release(&want);
}

static void finish_file(struct scratch_table *scratch, int number, size_t size) {
    static const uint8_t zeros[1 << 16];
    struct storage_writer *writer;
    const char *path = arena_printf(&scratch->arena, "%d", number);
    assert_int_equal(storage_create(scratch->storage, path, &writer, NULL), LOCHAN_OK);
    for (size_t done = 0; done < size; done += sizeof zeros)
        assert_int_equal(storage_write(writer, (struct bytes){zeros, sizeof zeros}, NULL),
                         LOCHAN_OK);
    assert_int_equal(storage_finish(writer, NULL), LOCHAN_OK);
    storage_writer_close(writer);
}

static int count_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

/* A finished file stays open until it is synced. */
static void only_large_files_are_synced_unasked(void **state) {
    int before = count_descriptors();
    finish_file(*state, 0, 1);
    assert_int_equal(count_descriptors(), before + 1);
    finish_file(*state, 1, UNSYNCED_EARLY_BYTES);
    for (int waits = 0; waits < 6000 && count_descriptors() > before; waits++) system_sleep_ms(10);
    assert_int_equal(count_descriptors(), before);
}

static void finished_files_do_not_use_up_descriptors(void **state) {
    struct scratch_table *scratch = *state;
    struct rlimit before, few;
    getrlimit(RLIMIT_NOFILE, &before);
    few = (struct rlimit){100, before.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &few), 0);
    for (int i = 0; i < 4 * UNSYNCED_MAX_FILES; i++)
        finish_file(scratch, i, i == UNSYNCED_MAX_FILES - 1 ? UNSYNCED_EARLY_BYTES : 0);
    assert_int_equal(storage_sync(scratch->storage, NULL), LOCHAN_OK);
    setrlimit(RLIMIT_NOFILE, &before);
}

static void a_closed_pipe_is_an_error_and_no_signal(void **state) {
    (void)state;
    int ends[2];
    struct storage_writer *writer;
    lochan_error error;
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    assert_int_equal(storage_writer_from_descriptor(ends[1], "the pipe", &writer, NULL), LOCHAN_OK);
    assert_int_equal(storage_write(writer, bytes_of("x"), NULL), LOCHAN_OK);
    assert_int_equal(storage_finish(writer, &error), LOCHAN_IO);
    assert_non_null(strstr(error.message, "the pipe"));
    storage_writer_close(writer);
    assert_int_equal(close(ends[1]), 0);
}

static void a_hold_excludes_its_own_process_too(void **state) {
    struct storage *storage = ((struct scratch_table *)*state)->storage;
    struct storage_hold *first, *second;
    assert_int_equal(storage_hold(storage, "f", &first, NULL), LOCHAN_NOT_FOUND);
    put(storage, "f", "");
    assert_int_equal(storage_hold(storage, "f", &first, NULL), LOCHAN_OK);
    for (int i = 0; i < 2; i++)
        assert_int_equal(storage_hold(storage, "f", &second, NULL), LOCHAN_CONFLICT);
    storage_hold_release(first);
    assert_int_equal(storage_hold(storage, "f", &second, NULL), LOCHAN_OK);
    storage_hold_release(second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(locations_are_made_absolute_or_refused),
        SCRATCH_TABLE_TEST(paths_cannot_leave_the_root),
        SCRATCH_TABLE_TEST(publishing_is_exclusive_and_replacing_drops_hadoops_checksum),
        SCRATCH_TABLE_TEST(removing_follows_no_link),
        SCRATCH_TABLE_TEST(writes_and_copies_of_all_sizes_keep_their_order),
        SCRATCH_TABLE_TEST(only_large_files_are_synced_unasked),
        SCRATCH_TABLE_TEST(finished_files_do_not_use_up_descriptors),
        cmocka_unit_test(a_closed_pipe_is_an_error_and_no_signal),
        SCRATCH_TABLE_TEST(a_hold_excludes_its_own_process_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
