/* Searching a metadata partition: the wanted keys are sorted, dealt to their shards, and each shard
 * is passed through once. */
#include "metadata/reader.h"

#include "base/memory.h"
#include "metadata/key_sort.h"
#include "metadata/losses.h"
#include "metadata/shard_cursor.h"
#include "metadata/slices.h"

struct metadata_reader {
    const struct table *table;
    struct arena arena;
    const char *partition;
    enum metadata_sharding sharding;
    struct slice_list slices;
    struct decoder_cache decoders;
};

lochan_status metadata_reader_open(const struct table *table,
                                   const struct metadata_read_options *options,
                                   struct metadata_reader **out, lochan_error *err) {
    struct metadata_reader *reader = *out = mem_alloc(sizeof *reader);
    if (!reader) return error_no_memory(err);
    *reader = (struct metadata_reader){
        .table = table, .sharding = options->sharding, .decoders = DECODER_CACHE_INIT};
    reader->partition = arena_strdup(&reader->arena, options->partition);
    lochan_status status = reader->partition ? metadata_find_slices(table, options, &reader->arena,
                                                                    &reader->slices, err)
                                             : error_no_memory(err);
    if (status == LOCHAN_OK) return status;
    metadata_reader_close(reader);
    *out = NULL;
    return status;
}

void metadata_reader_close(struct metadata_reader *reader) {
    if (!reader) return;
    decoder_cache_release(&reader->decoders);
    arena_release(&reader->arena);
    mem_free(reader);
}

struct slice_list metadata_reader_slices(const struct metadata_reader *reader) {
    return reader->slices;
}

struct shard_range metadata_reader_shards(const struct metadata_reader *reader,
                                          const char *prefix) {
    struct shard_range range = {0};
    size_t length = strlen(prefix);
    for (size_t i = 0; i < reader->slices.count; i++) {
        int order = strncmp(reader->slices.files[i].file_id, prefix, length);
        range.first += order < 0;
        range.count += order == 0;
    }
    /* A zeroed range would stand for all. */
    if (!range.count) range.first = SIZE_MAX;
    return range;
}

/* ---- Searching ---- */

enum { CHECKED_NEIGHBOURS = 16 }; /* in each shard */

struct pass {
    struct metadata_reader *reader;
    struct metadata_search search;
    bool by_prefix;
    pthread_mutex_t visit_mutex;
    struct arena arena;
    /* By shard, then by key. Those of shard i end at ends[i]; without `ends` each shard has all. */
    struct bytes *keys;
    uint32_t *numbers;
    size_t *ends, count;
};

static lochan_status visit(struct pass *pass, const struct metadata_entry *entry,
                           lochan_error *err) {
    if (pass->search.one_at_a_time) pthread_mutex_lock(&pass->visit_mutex);
    lochan_status status = pass->search.visit(pass->search.argument, entry, err);
    if (pass->search.one_at_a_time) pthread_mutex_unlock(&pass->visit_mutex);
    return status;
}

static bool is_match(const struct pass *pass, const struct bytes *key, struct bytes wanted) {
    if (!key) return false;
    size_t compared = pass->by_prefix ? MIN(key->size, wanted.size) : key->size;
    return bytes_equal((struct bytes){key->data, compared}, wanted);
}

/* Hudi records no count of shards. If the last are lost, keys are sought in the wrong ones, and
 * most of the keys that stand in their place do not belong there by that count either. */
static lochan_status check_neighbour(const struct pass *pass, const struct bytes *key, size_t index,
                                     lochan_error *err) {
    if (!key || metadata_shard_of(*key, pass->reader->sharding, pass->search.shards.count) == index)
        return LOCHAN_OK;
    return losses_of_groups(pass->reader->partition, err);
}

static lochan_status visit_matches(struct pass *pass, struct shard_cursor *cursor, size_t shard,
                                   size_t at, lochan_error *err) {
    struct metadata_entry entry = {.wanted = pass->numbers[at], .shard = shard};
    while (is_match(pass, shard_cursor_peek(cursor), pass->keys[at])) {
        TRY(shard_cursor_take(cursor, &entry.key, &entry.record, err));
        if (entry.record) TRY(visit(pass, &entry, err));
    }
    return LOCHAN_OK;
}

static lochan_status search_shard(void *argument, size_t index, lochan_error *err) {
    struct pass *pass = argument;
    struct metadata_reader *reader = pass->reader;
    size_t begin = pass->ends && index ? pass->ends[index - 1] : 0;
    size_t end = pass->ends ? pass->ends[index] : pass->count;
    if (begin == end) return LOCHAN_OK;
    size_t shard = pass->search.shards.first + index;
    struct shard_cursor *cursor;
    lochan_status status =
        shard_cursor_open(reader->table, &reader->slices.files[shard], &reader->decoders,
                          pass->keys + begin, end - begin, &cursor, err);
    for (size_t at = begin; at < end && status == LOCHAN_OK; at++) {
        status = shard_cursor_seek(cursor, pass->keys[at], err);
        if (status == LOCHAN_OK && pass->ends && at - begin < CHECKED_NEIGHBOURS)
            status = check_neighbour(pass, shard_cursor_peek(cursor), index, err);
        if (status == LOCHAN_OK) status = visit_matches(pass, cursor, shard, at, err);
    }
    shard_cursor_close(cursor);
    return status;
}

/* Whether all that each of these finds lies in the shard of that key or prefix itself. */
static bool can_deal(const struct pass *pass, const struct bytes *keys) {
    if (!pass->by_prefix) return true;
    for (size_t i = 0; i < pass->count; i++)
        if (pass->reader->sharding == SHARD_BY_KEY || !metadata_secondary_value_bytes(keys[i]))
            return false;
    return true;
}

static lochan_status deal_keys(struct pass *pass, const struct bytes *keys, struct sort_key *sorted,
                               lochan_error *err) {
    size_t shard_count = can_deal(pass, keys) ? pass->search.shards.count : 1;
    size_t *ends = arena_alloc(&pass->arena, shard_count + 1, sizeof *ends);
    pass->keys = arena_alloc(&pass->arena, pass->count, sizeof *pass->keys);
    pass->numbers = arena_alloc(&pass->arena, pass->count, sizeof *pass->numbers);
    if (!ends || !pass->keys || !pass->numbers) return error_no_memory(err);
    for (size_t i = 0; i < pass->count; i++)
        sorted[i] = (struct sort_key){keys[i].data, (uint32_t)keys[i].size, (uint32_t)i, 0};
    TRY(key_sort(sorted, pass->count, err));
    for (struct sort_key *key = sorted; key < sorted + pass->count; key++) {
        key->word = metadata_shard_of(sort_key_bytes(key), pass->reader->sharding, shard_count);
        ends[key->word + 1]++;
    }
    for (size_t i = 1; i < shard_count; i++) ends[i] += ends[i - 1];
    for (struct sort_key *key = sorted; key < sorted + pass->count; key++) {
        size_t at = ends[key->word]++;
        pass->keys[at] = sort_key_bytes(key);
        pass->numbers[at] = key->number;
    }
    pass->ends = shard_count > 1 ? ends : NULL;
    return LOCHAN_OK;
}

static lochan_status search_shards(struct metadata_reader *reader, const struct bytes *keys,
                                   size_t count, bool by_prefix,
                                   const struct metadata_search *search, lochan_error *err) {
    if (!reader->slices.count)
        return error_set(err, LOCHAN_CONFLICT, "the metadata table of %s has no partition %s",
                         storage_location(reader->table->storage), reader->partition);
    if (count > UINT32_MAX) return error_set(err, LOCHAN_REFUSED, "too many keys to look up");
    struct pass pass = {reader, *search, by_prefix, PTHREAD_MUTEX_INITIALIZER, .count = count};
    struct shard_range *shards = &pass.search.shards;
    if (!shards->first && !shards->count) shards->count = reader->slices.count;
    if (!count || !shards->count) return LOCHAN_OK;
    struct sort_key *sorted = mem_resize(NULL, count, sizeof *sorted);
    lochan_status status = sorted ? deal_keys(&pass, keys, sorted, err) : error_no_memory(err);
    mem_free(sorted);
    if (status == LOCHAN_OK)
        status = pool_run(reader->table->context->pool, shards->count, search_shard, &pass, err);
    arena_release(&pass.arena);
    return status;
}

lochan_status metadata_lookup(struct metadata_reader *reader, const struct bytes *keys,
                              size_t count, const struct metadata_search *search,
                              lochan_error *err) {
    return search_shards(reader, keys, count, false, search, err);
}

lochan_status metadata_scan_prefixes(struct metadata_reader *reader, const struct bytes *prefixes,
                                     size_t count, const struct metadata_search *search,
                                     lochan_error *err) {
    return search_shards(reader, prefixes, count, true, search, err);
}

lochan_status metadata_scan(struct metadata_reader *reader, const struct metadata_search *search,
                            lochan_error *err) {
    return search_shards(reader, &(struct bytes){0}, 1, true, search, err);
}
