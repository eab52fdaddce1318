/* What the bytes of a record index cost, apart from the table that it serves:
 *
 *   metadata_rates EMPTY_FOLDER KEYS
 *
 * builds one of random UUIDs on one thread, looks keys up in it and compacts it. Times are the
 * processor's. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "metadata/reader.h"
#include "metadata/shard_file.h"
#include "metadata/sink.h"

#define PARTITION "record_index"
#define INSTANT "00000000000000000"

enum { SHARDS = 10, STEP_KEYS = 10000, FILE_KEYS = 1000000, UUID_BYTES = 36 };

struct trial {
    struct table table;
    struct arena arena;
    uint64_t key_count;
    struct bytes keys[STEP_KEYS];
    uint8_t text[STEP_KEYS][UUID_BYTES];
};

static double processor_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static struct bytes make_uuid(uint64_t number, uint8_t *text) {
    uint64_t state = number;
    for (size_t at = 0; at < UUID_BYTES; at++) {
        state = (state ^ state >> 29) * 6364136223846793005U + 1442695040888963407U;
        bool is_hyphen = at == 8 || at == 13 || at == 18 || at == 23;
        text[at] = is_hyphen ? '-' : at == 14 ? '4' : "0123456789abcdef"[state >> 60];
    }
    return (struct bytes){text, UUID_BYTES};
}

static lochan_status fill(struct trial *trial, struct metadata_sink *sink, lochan_error *err) {
    double seconds = 0;
    for (uint64_t first = 0; first < trial->key_count; first += STEP_KEYS) {
        uint8_t file_id[UUID_BYTES];
        struct metadata_record record = {
            METADATA_RECORD_LOCATION,
            .location = metadata_location_of(bytes_of(""), make_uuid(first / FILE_KEYS, file_id),
                                             1766264468078)};
        for (size_t i = 0; i < STEP_KEYS; i++)
            trial->keys[i] = make_uuid(first + i, trial->text[i]);
        seconds -= processor_seconds();
        TRY(metadata_sink_put_keys(sink, (struct shard_range){0}, trial->keys, STEP_KEYS, &record,
                                   err));
        seconds += processor_seconds();
    }
    (void)printf("put      %6.0f ns a key\n", 1e9 * seconds / (double)trial->key_count);
    return LOCHAN_OK;
}

static lochan_status build(struct trial *trial, lochan_error *err) {
    struct file_slice groups[SHARDS] = {0};
    for (size_t i = 0; i < SHARDS; i++)
        if (!(groups[i].file_id = arena_printf(&trial->arena, "record-index-%04zu-0", i)))
            return error_no_memory(err);
    struct metadata_sink *sink;
    struct buffer stats = {0};
    struct metadata_sink_options options = {.partition = PARTITION, .writes_base_files = true};
    TRY(metadata_sink_open(&trial->table, &options, &sink, err));
    lochan_status status;
    TRY_OR_DONE(metadata_sink_add_shards(sink, (struct slice_list){groups, SHARDS}, NULL, err));
    TRY_OR_DONE(fill(trial, sink, err));
    double start = processor_seconds(), bytes = 0, count = (double)trial->key_count;
    TRY_OR_DONE(metadata_sink_finish(sink, INSTANT, &trial->arena, &stats, err));
    for (size_t i = 0; i < BUFFER_COUNT(&stats, struct write_stat); i++)
        bytes += (double)BUFFER_ITEMS(&stats, struct write_stat)[i].size_bytes;
    (void)printf("write    %6.0f ns and %.1f bytes a key\n",
                 1e9 * (processor_seconds() - start) / count, bytes / count);
    status = storage_put(trial->table.storage,
                         METADATA_TIMELINE_FOLDER "/" INSTANT "_20250101000000000.deltacommit",
                         (struct bytes){0}, STORAGE_PUBLISH, err);
done:
    buffer_release(&stats);
    metadata_sink_close(sink);
    return status;
}

static lochan_status count_entry(void *count, const struct metadata_entry *entry,
                                 lochan_error *err) {
    (void)entry, (void)err;
    ++*(size_t *)count;
    return LOCHAN_OK;
}

static lochan_status use(struct trial *trial, struct metadata_reader *reader, lochan_error *err) {
    for (size_t count = 1; count <= STEP_KEYS; count *= 100) {
        size_t found = 0;
        for (size_t i = 0; i < count; i++)
            trial->keys[i] = make_uuid(i * trial->key_count / count, trial->text[i]);
        double start = processor_seconds();
        struct metadata_search search = {.visit = count_entry, .argument = &found};
        TRY(metadata_lookup(reader, trial->keys, count, &search, err));
        (void)printf("look up  %6.1f ms for %zu keys, %zu found\n",
                     1e3 * (processor_seconds() - start), count, found);
    }
    struct write_stat stat;
    double start = processor_seconds();
    TRY(metadata_compact_shard(&trial->table, metadata_reader_slices(reader).files,
                               "20250102000000000", &trial->arena, &stat, err));
    (void)printf("compact  %6.0f ns a key\n",
                 1e9 * (processor_seconds() - start) / (double)stat.rows);
    return LOCHAN_OK;
}

int main(int count, char **arguments) {
    static struct context context = CONTEXT_INIT;
    static struct trial trial = {
        .table = {.context = &context,
                  .layout = {.version = 8, .timeline_folder = ".hoodie/timeline"},
                  .settings = {.memory_bytes = 512 << 20}}};
    if (count != 3) return 2;
    trial.key_count = MAX(strtoull(arguments[2], NULL, 10) / STEP_KEYS, 1) * STEP_KEYS;
    lochan_error err;
    struct metadata_reader *reader = NULL;
    struct metadata_read_options options = {.partition = PARTITION};
    struct rusage usage;
    lochan_status status;
    TRY_OR_DONE(storage_open(arguments[1], &trial.table.storage, &err));
    TRY_OR_DONE(build(&trial, &err));
    TRY_OR_DONE(metadata_reader_open(&trial.table, &options, &reader, &err));
    TRY_OR_DONE(use(&trial, reader, &err));
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        (void)printf("peak     %6ld MiB\n", usage.ru_maxrss >> 10);
done:
    if (status != LOCHAN_OK) (void)fprintf(stderr, "%s\n", err.message);
    metadata_reader_close(reader);
    storage_close(trial.table.storage);
    arena_release(&trial.arena);
    return status != LOCHAN_OK;
}
