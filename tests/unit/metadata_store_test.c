/* The metadata table's sink and reader: against a plain model, and at the snapshots of a reader
 * that others have overtaken. Times are short numbers, and instants hold nothing. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "metadata/reader.h"
#include "metadata/shard_file.h"
#include "metadata/sink.h"
#include "support/scratch_table.h"

#define PARTITION "index"
#define MUST(call)                                                                                 \
    do {                                                                                           \
        if ((call) != LOCHAN_OK) fail_msg("%s: %s", #call, store->err.message);                    \
    } while (0)

enum { SHARDS = 3 };

struct store {
    struct context context;
    struct table table;
    struct arena *arena;
    struct file_slice groups[SHARDS];
    enum metadata_sharding sharding;
    lochan_error err;
};

static void touch(struct store *store, const char *folder, const char *name) {
    MUST(storage_put(store->table.storage, storage_join(store->arena, folder, name),
                     (struct bytes){0}, STORAGE_PUBLISH_FLEETING, &store->err));
}

static const char *text_of(struct store *store, int time) {
    return arena_printf(store->arena, "2%016d", time);
}

static void complete(struct store *store, bool on_data_table, int time, int completion,
                     const char *action) {
    touch(store, on_data_table ? ".hoodie/timeline" : METADATA_TIMELINE_FOLDER,
          arena_printf(store->arena, "%s_%s.%s", time ? text_of(store, time) : "00000000000000000",
                       text_of(store, completion), action));
}

static void take_snapshot(struct store *store) {
    timeline_release(&store->table.timeline);
    MUST(timeline_load(store->table.storage, ".hoodie/timeline", &store->table.timeline,
                       &store->err));
}

static void create_shards(struct store *store, int completion) {
    for (size_t i = 0; i < SHARDS; i++) {
        store->groups[i].file_id = arena_printf(store->arena, "index-%04zu-0", i);
        MUST(metadata_create_shard(&store->table, PARTITION, store->groups[i].file_id,
                                   "00000000000000000", &store->err));
    }
    complete(store, false, 0, completion, "deltacommit");
}

static struct store *store_open(void **state, size_t threads) {
    struct scratch_table *scratch = *state;
    struct store *store = arena_alloc(&scratch->arena, 1, sizeof *store);
    *store = (struct store){CONTEXT_INIT,
                            {.context = &store->context,
                             .storage = scratch->storage,
                             .layout = {.version = 9, .timeline_folder = ".hoodie/timeline"}},
                            .arena = &scratch->arena};
    if (threads > 1) MUST(pool_open(threads, &store->context.pool, &store->err));
    create_shards(store, 1);
    return store;
}

static void store_close(struct store *store) {
    timeline_release(&store->table.timeline);
    pool_close(store->context.pool);
}

static lochan_status open_sink(struct store *store, struct metadata_sink **out) {
    struct metadata_sink_options options = {PARTITION, store->sharding, .memory_bytes = 1};
    TRY(metadata_sink_open(&store->table, &options, out, &store->err));
    return metadata_sink_add_shards(*out, (struct slice_list){store->groups, SHARDS}, NULL,
                                    &store->err);
}

static lochan_status finish_sink(struct store *store, struct metadata_sink *sink,
                                 const char *instant) {
    struct buffer stats = {0};
    lochan_status status = metadata_sink_finish(sink, instant, store->arena, &stats, &store->err);
    buffer_release(&stats);
    return status;
}

static lochan_status open_reader(struct store *store, const char *before,
                                 struct metadata_reader **out) {
    struct metadata_read_options options = {PARTITION, store->sharding, NULL, before};
    return metadata_reader_open(&store->table, &options, out, &store->err);
}

static lochan_status write_base_files(struct store *store, const char *instant) {
    struct metadata_reader *reader;
    TRY(open_reader(store, instant, &reader));
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < SHARDS && status == LOCHAN_OK; i++)
        status =
            metadata_compact_shard(&store->table, &metadata_reader_slices(reader).files[i], instant,
                                   store->arena, &(struct write_stat){0}, &store->err);
    metadata_reader_close(reader);
    return status;
}

/* Statistics add up when they are merged, so a version that is lost or met twice shows. */
static struct metadata_record counted(int64_t count) {
    return (struct metadata_record){METADATA_COLUMN_STATS, .stats = {.value_count = count}};
}

/* ---- Against a model ---- */

enum { KEYS = 6000, WRITERS = 4 };

struct model {
    struct store *store;
    struct bytes keys[KEYS];
    int64_t counts[KEYS]; /* 0 if the key is absent */
    struct metadata_sink *sink;
    unsigned seed;
    const struct bytes *wanted;
    int64_t found_counts[KEYS];
};

/* Half are secondary keys of 40 values. Many share a long start, and some are another's start. */
static void make_keys(struct model *model) {
    for (size_t i = 0; i < KEYS; i++) {
        size_t value = i % 40;
        model->keys[i] = bytes_of(
            i % 2   ? arena_printf(model->store->arena, "v\\$%zu$%zu", value, i)
            : i % 4 ? arena_printf(model->store->arena, "%zu", i)
                    : arena_printf(model->store->arena, "é-a-start-of-more-than-two-words-%zu", i));
    }
}

/* Each writer has keys of its own. */
static lochan_status write_some(void *argument, size_t writer, lochan_error *err) {
    struct model *model = argument;
    unsigned seed = model->seed * WRITERS + (unsigned)writer;
    const struct shard_range all = {0};
    struct metadata_record seven = counted(7), gone = counted(1), tight = counted(1000);
    gone.is_deleted = tight.stats.is_tight = true;
    struct bytes sharing[KEYS];
    size_t sharing_count = 0;
    for (size_t i = writer; i < KEYS; i += WRITERS) {
        struct bytes key = model->keys[i];
        int action = rand_r(&seed) % 12;
        struct metadata_record some = counted(1 + rand_r(&seed) % 100);
        if (action == 0 || action == 1) TRY(metadata_sink_put(model->sink, all, key, &some, err));
        if (action == 1 || action == 2) TRY(metadata_sink_delete(model->sink, all, key, err));
        if (action == 0 || action == 3) sharing[sharing_count++] = key;
        if (action == 4) TRY(metadata_sink_put(model->sink, all, key, &gone, err));
        if (action == 5) TRY(metadata_sink_put(model->sink, all, key, &tight, err));
        int64_t had = model->counts[i], added = some.stats.value_count;
        const int64_t outcomes[] = {had + added + 7, had + added, 0, had + 7, 0, 1000};
        if (action < 6) model->counts[i] = outcomes[action];
    }
    return metadata_sink_put_keys(model->sink, all, sharing, sharing_count, &seven, err);
}

static bool starts_with(struct bytes key, struct bytes prefix) {
    return key.size >= prefix.size && bytes_equal((struct bytes){key.data, prefix.size}, prefix);
}

static lochan_status add_up(void *argument, const struct metadata_entry *entry, lochan_error *err) {
    struct model *model = argument;
    if (!starts_with(entry->key, model->wanted[entry->wanted]) ||
        entry->shard != metadata_shard_of(entry->key, model->store->sharding, SHARDS))
        return error_set(err, LOCHAN_CORRUPT, "'%.*s' is astray", BYTES_QUOTED(entry->key));
    model->found_counts[entry->wanted] += entry->record->stats.value_count;
    return LOCHAN_OK;
}

static struct metadata_search search_for(struct model *model, const struct bytes *wanted) {
    model->wanted = wanted;
    memset(model->found_counts, 0, sizeof model->found_counts);
    return (struct metadata_search){.visit = add_up, .argument = model, .one_at_a_time = true};
}

static void check_prefixes(struct model *model, struct metadata_reader *reader,
                           const char *const texts[4]) {
    struct store *store = model->store;
    struct bytes prefixes[4];
    for (size_t i = 0; i < 4; i++) prefixes[i] = bytes_of(texts[i]);
    struct metadata_search search = search_for(model, prefixes);
    MUST(metadata_scan_prefixes(reader, prefixes, 4, &search, &store->err));
    for (size_t i = 0; i < 4; i++) {
        int64_t sum = 0;
        for (size_t key = 0; key < KEYS; key++)
            if (starts_with(model->keys[key], prefixes[i])) sum += model->counts[key];
        assert_int_equal(model->found_counts[i], sum);
    }
}

static void check_model(struct model *model) {
    struct store *store = model->store;
    struct metadata_reader *reader;
    MUST(open_reader(store, NULL, &reader));
    struct metadata_search search = search_for(model, model->keys);
    MUST(metadata_lookup(reader, model->keys, KEYS, &search, &store->err));
    assert_memory_equal(model->found_counts, model->counts, sizeof model->counts);

    size_t few[] = {model->seed, KEYS - 1, model->seed};
    struct bytes keys[] = {model->keys[few[0]], model->keys[few[1]], model->keys[few[2]], {0}};
    search = search_for(model, keys);
    MUST(metadata_lookup(reader, keys, COUNT_OF(keys), &search, &store->err));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_int_equal(model->found_counts[i], i < COUNT_OF(few) ? model->counts[few[i]] : 0);

    check_prefixes(model, reader, (const char *const[]){"10", "", "1", "é"});
    check_prefixes(model, reader, (const char *const[]){"v\\$7$", "v\\$8$", "v\\$1$4", "v\\$1$"});
    metadata_reader_close(reader);
}

static void run_model(void **state, enum metadata_sharding sharding) {
    struct store *store = store_open(state, WRITERS);
    struct model *model = arena_alloc(store->arena, 1, sizeof *model);
    store->sharding = sharding;
    model->store = store;
    make_keys(model);
    for (int time = 10; time <= 80; time += 10) {
        model->seed = (unsigned)time + sharding;
        MUST(open_sink(store, &model->sink));
        MUST(pool_run(store->context.pool, WRITERS, write_some, model, &store->err));
        MUST(finish_sink(store, model->sink, text_of(store, time)));
        metadata_sink_close(model->sink);
        complete(store, false, time, time + 1, "deltacommit");
        complete(store, true, time, time + 2, "commit");
        take_snapshot(store);
        if (time % 30 == 0) {
            MUST(write_base_files(store, text_of(store, time + 3)));
            complete(store, false, time + 3, time + 4, "commit");
        }
        check_model(model);
    }
    store_close(store);
}

static void test_model_sharded_by_key(void **state) { run_model(state, SHARD_BY_KEY); }
static void test_model_sharded_by_value(void **state) {
    run_model(state, SHARD_BY_SECONDARY_VALUE);
}

/* ---- Snapshots ---- */

static lochan_status write_count(struct store *store, const char *instant, int64_t count) {
    struct metadata_sink *sink;
    struct metadata_record record = counted(count);
    lochan_status status = open_sink(store, &sink);
    if (status == LOCHAN_OK)
        status =
            metadata_sink_put(sink, (struct shard_range){0}, bytes_of("k"), &record, &store->err);
    if (status == LOCHAN_OK) status = finish_sink(store, sink, instant);
    metadata_sink_close(sink);
    return status;
}

static lochan_status note_count(void *argument, const struct metadata_entry *entry,
                                lochan_error *err) {
    (void)err;
    *(int64_t *)argument += entry->record->stats.value_count;
    return LOCHAN_OK;
}

static lochan_status read_count(struct store *store, int64_t *count) {
    struct metadata_reader *reader;
    *count = 0;
    TRY(open_reader(store, NULL, &reader));
    lochan_status status = metadata_scan(
        reader, &(struct metadata_search){.visit = note_count, .argument = count}, &store->err);
    metadata_reader_close(reader);
    return status;
}

static void remove_matching(struct store *store, const char *folder, const char *part) {
    struct storage_listing listing;
    MUST(storage_list_names(store->table.storage, folder, store->arena, &listing, &store->err));
    for (size_t i = 0; i < listing.count; i++)
        if (strstr(listing.entries[i].name, part))
            MUST(storage_remove(store->table.storage,
                                storage_join(store->arena, folder, listing.entries[i].name),
                                &store->err));
}

/* A step is a letter, and most have a digit n that stands for the time 10 + n and the count 10^n:
 *   b  a data write begins   m  its metadata commit completes   d  its data commit completes
 *   w  all three             u  it is undone                    a  it is archived on both
 *   c  a compaction   x  a clean   r  the partition is built anew   s  the reader's snapshot */
static void take_step(struct store *store, char step, int digit, int now) {
    static const int64_t counts[] = {1, 10, 100, 1000};
    int time = 10 + digit;
    const char *instant = text_of(store, time);
    if (strchr("bw", step))
        touch(store, ".hoodie/timeline", arena_printf(store->arena, "%s.inflight", instant));
    if (strchr("mw", step)) {
        MUST(write_count(store, instant, counts[digit]));
        complete(store, false, time, now, "deltacommit");
    }
    if (strchr("dw", step)) complete(store, true, time, now + 1, "commit");
    if (step == 'u') remove_matching(store, METADATA_FOLDER "/" PARTITION, instant);
    if (strchr("ua", step)) {
        remove_matching(store, METADATA_TIMELINE_FOLDER, instant);
        remove_matching(store, ".hoodie/timeline", instant);
    }
    if (strchr("ar", step)) remove_matching(store, METADATA_TIMELINE_FOLDER, "00000000000000000_");
    if (step == 'r') {
        remove_matching(store, METADATA_FOLDER "/" PARTITION, "index");
        create_shards(store, now);
    }
    if (step == 'c') {
        struct timeline kept = store->table.timeline;
        store->table.timeline = (struct timeline){0};
        take_snapshot(store);
        MUST(write_base_files(store, text_of(store, now)));
        timeline_release(&store->table.timeline);
        store->table.timeline = kept;
    }
    if (strchr("cx", step)) complete(store, false, now, now + 1, step == 'c' ? "commit" : "clean");
    if (step == 's') take_snapshot(store);
}

enum { RETRY = -1 };

static const struct {
    const char *name, *steps;
    int64_t count;
} snapshots[] = {
    {"committed writes count", "w0 w1 s", 11},
    {"a write that has not committed on the data table", "w0 b1 m1 s", 1},
    {"one that commits after the snapshot", "w0 b1 m1 s d1", 1},
    {"one that begins after it", "w0 s w1 b2 m2", 1},
    {"an early write that completes late", "w0 b1 w2 s m1 d1", 101},
    {"a log that completes after a compaction", "w0 b1 w2 c m1 d1 s", 111},
    {"a compaction of nothing new", "w0 s c x", 1},
    {"a compaction of a later write", "w0 s w1 c", 1},
    {"and a clean after it", "w0 s w1 c x", RETRY},
    {"a partition that is built from a later state", "w0 s w1 r", RETRY},
    {"a write that is undone", "w0 w1 s u1", RETRY},
    {"a later write that is undone", "w0 s b1 m1 u1", 1},
    {"archived writes count", "w0 w1 s a0", 11},
    {"a later write that is archived", "w0 s w1 w2 a0 a1", RETRY},
};

static void test_snapshots(void **state) {
    for (size_t i = 0; i < COUNT_OF(snapshots); i++) {
        struct store *store = store_open(state, 1);
        int now = 100;
        for (const char *step = snapshots[i].steps; *step; step++)
            if (*step >= 'a') take_step(store, *step, step[1] > ' ' ? step[1] - '0' : 0, now += 10);
        int64_t count;
        lochan_status status = read_count(store, &count);
        if (status != LOCHAN_OK) count = status == LOCHAN_CONFLICT ? RETRY : RETRY - 1;
        if (count != snapshots[i].count)
            fail_msg("%s: %lld %s", snapshots[i].name, (long long)count, store->err.message);
        MUST(storage_remove_tree(store->table.storage, ".hoodie", &store->err));
        store_close(store);
    }
}

static void test_a_file_that_goes_after_the_listing(void **state) {
    struct store *store = store_open(state, 1);
    struct metadata_reader *reader;
    take_step(store, 'w', 0, 100);
    take_snapshot(store);
    MUST(open_reader(store, NULL, &reader));
    remove_matching(store, METADATA_FOLDER "/" PARTITION, text_of(store, 10));
    struct metadata_search search = {.visit = note_count, .argument = &(int64_t){0}};
    assert_int_equal(metadata_scan(reader, &search, NULL), LOCHAN_CONFLICT);
    metadata_reader_close(reader);
    store_close(store);
}

static void test_ranges_of_shards(void **state) {
    struct store *store = store_open(state, 1);
    struct metadata_sink *sink;
    struct shard_range added;
    struct file_slice more[] = {{.file_id = "more-0000-0"}, {.file_id = "more-0001-0"}};
    struct metadata_record one = counted(1), ten = counted(10);
    struct bytes key = bytes_of("k");
    MUST(open_sink(store, &sink));
    MUST(metadata_sink_add_shards(sink, (struct slice_list){more, 2}, &added, &store->err));
    for (size_t i = 0; i < COUNT_OF(more); i++)
        MUST(metadata_create_shard(&store->table, PARTITION, more[i].file_id, text_of(store, 10),
                                   &store->err));
    MUST(metadata_sink_put(sink, (struct shard_range){0}, key, &one, &store->err));
    MUST(metadata_sink_put(sink, added, key, &ten, &store->err));
    assert_int_equal(metadata_sink_put(sink, added, bytes_of(""), &ten, NULL), LOCHAN_REFUSED);
    MUST(finish_sink(store, sink, text_of(store, 10)));
    metadata_sink_close(sink);
    complete(store, false, 10, 11, "deltacommit");

    struct metadata_reader *reader;
    MUST(open_reader(store, NULL, &reader));
    static const struct {
        const char *prefix;
        int64_t count;
    } cases[] = {{"index-", 1}, {"more-", 10}, {"absent-", 0}, {"none-", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t count = 0;
        struct metadata_search search = {metadata_reader_shards(reader, cases[i].prefix),
                                         note_count, &count, false};
        MUST(metadata_lookup(reader, &key, 1, &search, &store->err));
        assert_int_equal(count, cases[i].count);
    }
    metadata_reader_close(reader);
    store_close(store);
}

/* ---- Without memory ---- */

static size_t allocations_left;

static bool allow_all_but_one(size_t size) {
    (void)size;
    return allocations_left-- != 0;
}

static void test_each_allocation_fails(void **state) {
    struct store *store = store_open(state, 1);
    take_step(store, 'w', 0, 100);
    take_snapshot(store);
    const char *written = text_of(store, 11), *compacted = text_of(store, 200);
    for (size_t failing = 0;; failing++) {
        int64_t count = 1;
        allocations_left = failing;
        mem_set_gate(allow_all_but_one);
        lochan_status status = write_count(store, written, 10);
        if (status == LOCHAN_OK) status = write_base_files(store, compacted);
        if (status == LOCHAN_OK) status = read_count(store, &count);
        mem_set_gate(NULL);
        if (status == LOCHAN_OK ? count != 1 : status != LOCHAN_NO_MEMORY)
            fail_msg("allocation %zu: %s", failing, store->err.message);
        remove_matching(store, METADATA_FOLDER "/" PARTITION, written);
        remove_matching(store, METADATA_FOLDER "/" PARTITION, compacted);
        if (allocations_left <= failing) break;
    }
    store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TABLE_TEST(test_model_sharded_by_key),
        SCRATCH_TABLE_TEST(test_model_sharded_by_value),
        SCRATCH_TABLE_TEST(test_snapshots),
        SCRATCH_TABLE_TEST(test_a_file_that_goes_after_the_listing),
        SCRATCH_TABLE_TEST(test_ranges_of_shards),
        SCRATCH_TABLE_TEST(test_each_allocation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
