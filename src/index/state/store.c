#include "index/state/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/optional.h"
#include "base/system.h"

#define FEATURE "the state index"

enum { NUMBER_BYTES = 4 };

static const struct field change_columns[] = {
    [CHANGE_ENTRY] = {.name = "entry", .type = TYPE_BINARY},
    [CHANGE_REMOVES] = {.name = "removes", .type = TYPE_BOOL},
};
const struct field store_change_schema = {.name = "",
                                          .type = TYPE_STRUCT,
                                          .child_count = COUNT_OF(change_columns),
                                          .children = change_columns};

static void append_be32(struct buffer *out, uint32_t value) {
    uint8_t bytes[NUMBER_BYTES];
    store_be32(bytes, value);
    buffer_append(out, bytes, sizeof bytes);
}

static void append_prefix(struct buffer *out, const char *partition, struct bytes key) {
    if (partition) append_be32(out, XXH32(partition, strlen(partition), 0));
    buffer_append_bytes(out, key);
    buffer_append_byte(out, 0);
}

void store_append_entry(struct buffer *out, const char *partition, struct bytes key,
                        uint32_t number) {
    append_prefix(out, partition, key);
    append_be32(out, number);
}

#if LOCHAN_WITH_ROCKSDB

#include <rocksdb/c.h>

// clang-format off
#define ROCKSDB_CALLS(X) \
    X(rocksdb_options_create) X(rocksdb_options_destroy) X(rocksdb_get_options_from_string) \
    X(rocksdb_open) X(rocksdb_open_for_read_only) X(rocksdb_close) X(rocksdb_free) \
    X(rocksdb_readoptions_create) X(rocksdb_readoptions_destroy) X(rocksdb_get) \
    X(rocksdb_readoptions_set_iterate_upper_bound) X(rocksdb_create_iterator) \
    X(rocksdb_iter_destroy) X(rocksdb_iter_seek) X(rocksdb_iter_valid) X(rocksdb_iter_next) \
    X(rocksdb_iter_key) X(rocksdb_iter_get_error) X(rocksdb_set_perf_level) \
    X(rocksdb_perfcontext_create) X(rocksdb_perfcontext_reset) X(rocksdb_perfcontext_metric) \
    X(rocksdb_perfcontext_destroy) X(rocksdb_envoptions_create) X(rocksdb_envoptions_destroy) \
    X(rocksdb_sstfilewriter_create) X(rocksdb_sstfilewriter_open) X(rocksdb_sstfilewriter_put) \
    X(rocksdb_sstfilewriter_delete) X(rocksdb_sstfilewriter_finish) \
    X(rocksdb_sstfilewriter_destroy) X(rocksdb_ingestexternalfileoptions_create) \
    X(rocksdb_ingestexternalfileoptions_set_move_files) \
    X(rocksdb_ingestexternalfileoptions_destroy) X(rocksdb_ingest_external_file) \
    X(rocksdb_compactionfilter_create) X(rocksdb_compactionfilter_destroy) \
    X(rocksdb_options_set_compaction_filter) X(rocksdb_set_options) X(rocksdb_compact_range) \
    X(rocksdb_property_int)
// clang-format on
OPTIONAL_TABLE(rocksdb_api, ROCKSDB_CALLS);
OPTIONAL_LOADER(rocksdb_api, ROCKSDB_CALLS, LOCHAN_SONAME_ROCKSDB)

/* At most six sorted runs, merged by size. Their indexes are read in pieces, so opening costs the
 * same for any number of keys. Keys are sought in order, which leaves no use for a cache. All files
 * are opened at once, so that a reader outlives their removal. */
static const char options_text[] =
    "create_if_missing=true;compaction_style=kCompactionStyleUniversal;"
    "level0_file_num_compaction_trigger=6;disable_auto_compactions=true;"
    "compression=kLZ4Compression;max_open_files=-1;max_file_opening_threads=1;"
    "info_log_level=HEADER_LEVEL;keep_log_file_num=1;stats_dump_period_sec=0;"
    "stats_persist_period_sec=0;skip_stats_update_on_db_open=true;allow_fallocate=false;"
    "block_based_table_factory={index_type=kTwoLevelIndexSearch;checksum=kXXH3;"
    "no_block_cache=true}";

struct store {
    struct rocksdb_api api;
    const char *folder;
    rocksdb_options_t *options;
    rocksdb_compactionfilter_t *filter;
    rocksdb_t *database;
    struct arena arena;
};

/* Frees `*problem`, which is RocksDB's message or NULL. */
static lochan_status check(const struct store *store, char **problem, lochan_error *err) {
    if (!*problem) return LOCHAN_OK;
    error_store(err, LOCHAN_CORRUPT, "RocksDB: %s", *problem);
    store->api.rocksdb_free(*problem);
    *problem = NULL;
    return LOCHAN_CORRUPT;
}

lochan_status store_check_library(lochan_error *err) {
    struct rocksdb_api api;
    return rocksdb_api_load(&api, FEATURE, err);
}

static lochan_status prepare(struct storage *folder, struct store **out, lochan_error *err) {
    struct store *store = *out = mem_calloc(1, sizeof *store);
    if (!store) return error_no_memory(err);
    TRY(rocksdb_api_load(&store->api, FEATURE, err));
    store->folder = storage_join(&store->arena, storage_location(folder), STORE_FOLDER);
    if (!store->folder) return error_no_memory(err);
    char *problem = NULL;
    store->options = store->api.rocksdb_options_create();
    store->api.rocksdb_get_options_from_string(store->options, options_text, store->options,
                                               &problem);
    return check(store, &problem, err);
}

static lochan_status check_stamp(const struct store *store, uint64_t stamp, lochan_error *err) {
    const struct rocksdb_api *api = &store->api;
    char *problem = NULL;
    size_t size = 0;
    rocksdb_readoptions_t *options = api->rocksdb_readoptions_create();
    char *value = api->rocksdb_get(store->database, options, "", 0, &size, &problem);
    uint64_t stored = value && size == sizeof stamp ? load_le64(value) : 0;
    api->rocksdb_free(value);
    api->rocksdb_readoptions_destroy(options);
    TRY(check(store, &problem, err));
    if (stored == stamp) return LOCHAN_OK;
    return error_set(err, LOCHAN_CORRUPT, "its entries are not those of its catalogue");
}

lochan_status store_open(struct storage *folder, uint64_t stamp, struct store **out,
                         lochan_error *err) {
    TRY(prepare(folder, out, err));
    struct store *store = *out;
    char *problem = NULL;
    store->database =
        store->api.rocksdb_open_for_read_only(store->options, store->folder, false, &problem);
    TRY(check(store, &problem, err));
    return check_stamp(store, stamp, err);
}

void store_close(struct store *store) {
    if (!store) return;
    if (store->database) store->api.rocksdb_close(store->database);
    if (store->options) store->api.rocksdb_options_destroy(store->options);
    if (store->filter) store->api.rocksdb_compactionfilter_destroy(store->filter);
    arena_release(&store->arena);
    mem_free(store);
}

/* ---- Searching ---- */

struct seeker {
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator;
    struct buffer bounds;
};

static lochan_status search_key(const struct store *store, const struct store_search *search,
                                struct numbered_key key, struct seeker *seeker, lochan_error *err) {
    const struct rocksdb_api *api = &store->api;
    buffer_clear(&seeker->bounds);
    append_prefix(&seeker->bounds, search->partition, key.text);
    size_t size = seeker->bounds.size;
    append_prefix(&seeker->bounds, search->partition, key.text);
    TRY(buffer_status(&seeker->bounds, err));
    /* Without an upper bound, a seek would walk over every deleted entry that follows. */
    char *lower = (char *)seeker->bounds.data, *upper = lower + size;
    upper[size - 1] = 1;
    api->rocksdb_readoptions_set_iterate_upper_bound(seeker->options, upper, size);
    if (!seeker->iterator)
        seeker->iterator = api->rocksdb_create_iterator(store->database, seeker->options);

    for (api->rocksdb_iter_seek(seeker->iterator, lower, size);
         api->rocksdb_iter_valid(seeker->iterator); api->rocksdb_iter_next(seeker->iterator)) {
        size_t entry_size;
        const char *entry = api->rocksdb_iter_key(seeker->iterator, &entry_size);
        if (entry_size == size + NUMBER_BYTES)
            search->found(search->argument, key.number, load_be32(entry + size));
    }
    char *problem = NULL;
    api->rocksdb_iter_get_error(seeker->iterator, &problem);
    return check(store, &problem, err);
}

lochan_status store_search(const struct store *store, struct store_search *search,
                           lochan_error *err) {
    const struct rocksdb_api *api = &store->api;
    struct seeker seeker = {.options = api->rocksdb_readoptions_create()};
    api->rocksdb_set_perf_level(rocksdb_enable_count);
    rocksdb_perfcontext_t *counts = api->rocksdb_perfcontext_create();
    api->rocksdb_perfcontext_reset(counts);
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < search->key_count && status == LOCHAN_OK; i++)
        status = search_key(store, search, search->keys[i], &seeker, err);
    search->bytes_read = api->rocksdb_perfcontext_metric(counts, rocksdb_block_read_byte);
    api->rocksdb_perfcontext_destroy(counts);
    if (seeker.iterator) api->rocksdb_iter_destroy(seeker.iterator);
    api->rocksdb_readoptions_destroy(seeker.options);
    buffer_release(&seeker.bounds);
    return status;
}

/* ---- Changing ---- */

struct file_writer {
    const struct store *store;
    rocksdb_sstfilewriter_t *file;
    struct buffer entry; /* held back until a different one follows */
    bool removes;
};

static lochan_status write_held(struct file_writer *writer, lochan_error *err) {
    const struct rocksdb_api *api = &writer->store->api;
    const char *entry = (const char *)writer->entry.data;
    char *problem = NULL;
    if (!writer->entry.size) return LOCHAN_OK;
    if (writer->removes)
        api->rocksdb_sstfilewriter_delete(writer->file, entry, writer->entry.size, &problem);
    else
        api->rocksdb_sstfilewriter_put(writer->file, entry, writer->entry.size, "", 0, &problem);
    return check(writer->store, &problem, err);
}

static lochan_status write_changes(struct file_writer *writer, struct sorter *changes,
                                   struct batch *rows, lochan_error *err) {
    do {
        TRY(sorter_next(changes, rows, err));
        for (size_t row = 0; row < rows->row_count; row++) {
            struct bytes entry = column_bytes(&rows->columns[CHANGE_ENTRY], row);
            if (!bytes_equal(entry, buffer_bytes(&writer->entry))) TRY(write_held(writer, err));
            buffer_clear(&writer->entry);
            buffer_append_bytes(&writer->entry, entry);
            TRY(buffer_status(&writer->entry, err));
            writer->removes = column_integer(&rows->columns[CHANGE_REMOVES], row);
        }
    } while (rows->row_count);
    return write_held(writer, err);
}

static lochan_status write_file(const struct store *store, const struct store_update *update,
                                const char *path, lochan_error *err) {
    const struct rocksdb_api *api = &store->api;
    rocksdb_envoptions_t *options = api->rocksdb_envoptions_create();
    struct file_writer writer = {
        .store = store, .file = api->rocksdb_sstfilewriter_create(options, store->options)};
    struct batch rows = {0};
    char *problem = NULL;
    lochan_status status;
    TRY_OR_DONE(batch_init(&rows, &store_change_schema, err));
    api->rocksdb_sstfilewriter_open(writer.file, path, &problem);
    TRY_OR_DONE(check(store, &problem, err));
    api->rocksdb_sstfilewriter_put(writer.file, "", 0, (const char *)&update->catalogue->stamp,
                                   sizeof update->catalogue->stamp, &problem);
    TRY_OR_DONE(check(store, &problem, err));
    TRY_OR_DONE(write_changes(&writer, update->changes, &rows, err));
    api->rocksdb_sstfilewriter_finish(writer.file, &problem);
    status = check(store, &problem, err);
done:
    batch_release(&rows);
    buffer_release(&writer.entry);
    api->rocksdb_sstfilewriter_destroy(writer.file);
    api->rocksdb_envoptions_destroy(options);
    return status;
}

/* RocksDB drops a file that it has written from the kernel's cache, and the next lookups would
 * fetch it from the disk a block at a time. One request reads only so far ahead. */
static void read_back(const char *path) {
    enum { STEP_BYTES = 1 << 20, MOST_BYTES = 1 << 30 };
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    off_t size = lseek(file, 0, SEEK_END);
    for (off_t at = 0; size <= MOST_BYTES && at < size; at += STEP_BYTES)
        (void)posix_fadvise(file, at, STEP_BYTES, POSIX_FADV_WILLNEED);
    (void)close(file);
}

static lochan_status ingest(const struct store *store, const char *path, lochan_error *err) {
    const struct rocksdb_api *api = &store->api;
    char *problem = NULL;
    rocksdb_ingestexternalfileoptions_t *options = api->rocksdb_ingestexternalfileoptions_create();
    api->rocksdb_ingestexternalfileoptions_set_move_files(options, true);
    api->rocksdb_ingest_external_file(store->database, &path, 1, options, &problem);
    api->rocksdb_ingestexternalfileoptions_destroy(options);
    return check(store, &problem, err);
}

/* NOLINTBEGIN(readability-non-const-parameter): RocksDB gives the signature. */
static unsigned char is_dead(void *catalogue, int level, const char *entry, size_t size,
                             const char *value, size_t value_size, char **new_value,
                             size_t *new_size, unsigned char *changed) {
    (void)level, (void)value, (void)value_size, (void)new_value, (void)new_size, (void)changed;
    return size > NUMBER_BYTES &&
           !catalogue_find(catalogue, load_be32(entry + size - NUMBER_BYTES));
}
/* NOLINTEND(readability-non-const-parameter) */

static const char *filter_name(void *catalogue) {
    (void)catalogue;
    return "lochan";
}

static void keep_catalogue(void *catalogue) { (void)catalogue; }

static uint64_t property(const struct store *store, const char *name) {
    uint64_t value = 0;
    return store->api.rocksdb_property_int(store->database, name, &value) == 0 ? value : 0;
}

/* Closing would cancel a merge, and a command does not live long enough to leave it running. */
static lochan_status merge_runs(const struct store *store, bool purges, lochan_error *err) {
    enum { MOST_IDLE_MS = 200 };
    const char *name = "disable_auto_compactions", *value = "false";
    char *problem = NULL;
    if (purges) {
        store->api.rocksdb_compact_range(store->database, NULL, 0, NULL, 0);
    } else if (property(store, "rocksdb.compaction-pending")) {
        store->api.rocksdb_set_options(store->database, 1, &name, &value, &problem);
        TRY(check(store, &problem, err));
    }
    for (int idle_ms = 0; idle_ms < MOST_IDLE_MS; system_sleep_ms(1)) {
        if (property(store, "rocksdb.background-errors"))
            return error_set(err, LOCHAN_CORRUPT, "RocksDB could not merge its files");
        if (property(store, "rocksdb.num-running-compactions")) continue;
        if (!property(store, "rocksdb.compaction-pending")) break;
        idle_ms++;
    }
    return LOCHAN_OK;
}

static lochan_status apply(struct store *store, const struct store_update *update,
                           lochan_error *err) {
    const struct rocksdb_api *api = &store->api;
    store->filter = api->rocksdb_compactionfilter_create((void *)update->catalogue, keep_catalogue,
                                                         is_dead, filter_name);
    api->rocksdb_options_set_compaction_filter(store->options, store->filter);
    char *problem = NULL;
    store->database = api->rocksdb_open(store->options, store->folder, &problem);
    TRY(check(store, &problem, err));
    TRY(check_stamp(store, update->old_stamp, err));

    const char *path = storage_join(&store->arena, store->folder, "incoming");
    if (!path) return error_no_memory(err);
    /* One that was left by a kill may still be a link to a file of the store. */
    (void)remove(path);
    TRY(write_file(store, update, path, err));
    read_back(path);
    TRY(ingest(store, path, err));
    TRY(update->applied(update->argument, err));
    return merge_runs(store, update->purges, err);
}

/* Each opening starts a log. They all stay empty, and RocksDB removes them only after a flush. */
static void remove_logs(struct storage *folder) {
    struct arena arena = {0};
    struct storage_listing listing = {0};
    (void)storage_list_names(folder, STORE_FOLDER, &arena, &listing, NULL);
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i].name, *suffix = strrchr(name, '.');
        const char *path = storage_join(&arena, STORE_FOLDER, name);
        if (path && suffix && !strcmp(suffix, ".log")) (void)storage_discard(folder, path, NULL);
    }
    arena_release(&arena);
}

lochan_status store_update(const struct store_update *update, lochan_error *err) {
    struct store *store = NULL;
    lochan_status status = prepare(update->folder, &store, err);
    if (status == LOCHAN_OK) status = apply(store, update, err);
    store_close(store);
    remove_logs(update->folder);
    return status;
}

#else

lochan_status store_check_library(lochan_error *err) {
    return optional_left_out(FEATURE, "LOCHAN_WITH_ROCKSDB", "librocksdb-dev", err);
}

lochan_status store_open(struct storage *folder, uint64_t stamp, struct store **out,
                         lochan_error *err) {
    (void)folder, (void)stamp, (void)out;
    return store_check_library(err);
}

void store_close(struct store *store) { (void)store; }

lochan_status store_search(const struct store *store, struct store_search *search,
                           lochan_error *err) {
    (void)store, (void)search;
    return store_check_library(err);
}

lochan_status store_update(const struct store_update *update, lochan_error *err) {
    (void)update;
    return store_check_library(err);
}

#endif
