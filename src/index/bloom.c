/* The bloom index. For each file it narrows the keys by the file's key range and then by its
 * filter, and looks for those that are left in the pages of the key column that could hold them.
 * A metadata table can rule a file out before it is opened.
 * Whatever a file lacks, or has in a damaged form, narrows nothing. */
#include <stdlib.h>

#include "base/memory.h"
#include "index/index.h"
#include "metadata/bloom_filters.h"
#include "metadata/stats/key_ranges.h"
#include "slice/key_summary.h"

/* The footers of fewer files cost less than a search of the metadata table. */
enum { LEAST_FILES_FOR_METADATA = 16 };

/* Keys in byte order. */
struct sorted_keys {
    const struct bytes *keys;
    size_t count;
};

struct bloom_lookup {
    const struct index_lookup *lookup;
    struct sorted_keys sorted;
    /* For each file, with the metadata table: the keys within its range. Otherwise NULL. */
    struct sorted_keys *in_range;
    bool *has_range;
    size_t *chosen; /* the files that a step is about, as places in the lookup */
};

/* How many keys are below `bound`, or with `inclusive` not above it. */
static size_t count_below(struct sorted_keys sorted, struct bytes bound, bool inclusive) {
    size_t low = 0, high = sorted.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(sorted.keys[middle], bound) < (int)inclusive)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct sorted_keys between(struct sorted_keys sorted, struct bytes least,
                                  struct bytes greatest) {
    if (!sorted.count || bytes_compare(greatest, sorted.keys[0]) < 0)
        return (struct sorted_keys){0};
    size_t begin = count_below(sorted, least, false), end = count_below(sorted, greatest, true);
    return (struct sorted_keys){sorted.keys + begin, end > begin ? end - begin : 0};
}

/* Writers differ on whether a range is in byte order or in Java's. The two disagree only between
 * characters from U+E000 up, so a bound without one means the same in both. */
static bool orders_agree_on(struct bytes bound) {
    for (size_t i = 0; i < bound.size; i++)
        if (bound.data[i] >= 0xee) return false;
    return true;
}

static struct sorted_keys keys_in_range(const struct bloom_lookup *bloom,
                                        const struct key_summary *summary) {
    bool usable = bloom->lookup->table->settings.bloom.prune_by_ranges && summary->has_range &&
                  orders_agree_on(summary->least) && orders_agree_on(summary->greatest) &&
                  bytes_compare(summary->least, summary->greatest) <= 0;
    return usable ? between(bloom->sorted, summary->least, summary->greatest) : bloom->sorted;
}

/* Appends a row_range for each page of the key column whose bounds take in a candidate. */
static lochan_status choose_pages(struct parquet_reader *reader, struct sorted_keys candidates,
                                  struct buffer *ranges, lochan_error *err) {
    size_t column;
    TRY(base_key_column(reader, &column, err));
    struct zone_map map = {0};
    lochan_status status;
    TRY_OR_DONE(parquet_zones(reader, column, true, &map, err));
    for (size_t i = 0; i < BUFFER_COUNT(&map.zones, struct zone); i++) {
        bool bounded = !column_is_null(&map.least, i) && !column_is_null(&map.greatest, i);
        if (bounded &&
            between(candidates, column_bytes(&map.least, i), column_bytes(&map.greatest, i))
                    .count == 0)
            continue;
        buffer_append(ranges, &BUFFER_ITEMS(&map.zones, struct zone)[i].rows,
                      sizeof(struct row_range));
    }
    status = buffer_status(ranges, err);
done:
    zone_map_release(&map);
    return status;
}

/* Whether the keys are so many, and so many of them pass, that the filter would save no page. It
 * takes longest over a key that passes. */
static bool filter_is_futile(const struct bloom_filter *filter, struct sorted_keys candidates,
                             uint64_t row_count) {
    enum { SAMPLE_SIZE = 64, LEAST_KEYS = 4096, MOST_ROWS_A_KEY = 256 };
    if (candidates.count < MAX(row_count / MOST_ROWS_A_KEY, LEAST_KEYS)) return false;
    size_t passed = 0;
    for (size_t i = 0; i < SAMPLE_SIZE; i++)
        passed +=
            bloom_filter_may_hold(filter, candidates.keys[i * candidates.count / SAMPLE_SIZE]);
    return passed >= SAMPLE_SIZE / 4;
}

/* `untried` is the filter if the candidates have not passed it already, or else NULL. */
static lochan_status count_false_positives(const struct key_set *keys,
                                           struct sorted_keys candidates,
                                           const struct bloom_filter *untried,
                                           struct index_finding *finding, lochan_error *err) {
    uint8_t *seen = mem_calloc(key_set_count(keys) / 8 + 1, 1);
    if (!seen) return error_no_memory(err);
    size_t found = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&finding->matches, struct base_match); i++) {
        uint32_t key = BUFFER_ITEMS(&finding->matches, struct base_match)[i].key;
        found += !bit_get(seen, key);
        bit_set(seen, key);
    }
    finding->false_positives = untried ? 0 : candidates.count - MIN(found, candidates.count);
    for (size_t i = 0; untried && found < candidates.count && i < candidates.count; i++) {
        struct bytes key = candidates.keys[i];
        finding->false_positives += !bit_get(seen, key_set_find(keys, key, hash_bytes(key))) &&
                                    bloom_filter_may_hold(untried, key);
    }
    mem_free(seen);
    return LOCHAN_OK;
}

static lochan_status search_base(const struct bloom_lookup *bloom, struct parquet_reader *reader,
                                 const struct key_summary *summary, struct index_finding *finding,
                                 lochan_error *err) {
    struct sorted_keys candidates = keys_in_range(bloom, summary);
    finding->out_of_range = candidates.count == 0;
    if (finding->out_of_range) return LOCHAN_OK;
    struct buffer passed = {0}, ranges = {0};
    lochan_status status;
    bool skips_filter = !summary->has_filter || filter_is_futile(&summary->filter, candidates,
                                                                 parquet_footer(reader)->row_count);
    if (!skips_filter) {
        for (size_t i = 0; i < candidates.count; i++)
            if (bloom_filter_may_hold(&summary->filter, candidates.keys[i]))
                buffer_append(&passed, &candidates.keys[i], sizeof(struct bytes));
        candidates = (struct sorted_keys){BUFFER_ITEMS(&passed, struct bytes),
                                          BUFFER_COUNT(&passed, struct bytes)};
    }
    TRY_OR_DONE(buffer_status(&passed, err));
    finding->filtered_out = candidates.count == 0;
    if (finding->filtered_out) goto done;
    const struct key_set *keys = bloom->lookup->keys;
    TRY_OR_DONE(choose_pages(reader, candidates, &ranges, err));
    TRY_OR_DONE(index_search_rows(keys, reader, BUFFER_ITEMS(&ranges, struct row_range),
                                  BUFFER_COUNT(&ranges, struct row_range), finding, err));
    if (summary->has_filter)
        status = count_false_positives(keys, candidates, skips_filter ? &summary->filter : NULL,
                                       finding, err);
done:
    buffer_release(&passed);
    buffer_release(&ranges);
    return status;
}

static lochan_status search_file(void *argument, size_t index, lochan_error *err) {
    const struct bloom_lookup *bloom = argument;
    const struct index_lookup *lookup = bloom->lookup;
    const struct file_slice *file = &lookup->files.files[bloom->chosen[index]];
    struct index_finding *finding = &lookup->findings[bloom->chosen[index]];
    struct parquet_reader *reader = NULL;
    TRY(base_open(lookup->table, file, &reader, err));
    struct key_summary summary = key_summary_read(reader);
    if (summary.damaged)
        context_warn(
            lookup->table->context,
            "%s: the key range or bloom filter is damaged, so the keys themselves were read",
            file->path);
    lochan_status status = search_base(bloom, reader, &summary, finding, err);
    finding->bytes_read = parquet_bytes_read(reader);
    parquet_close(reader);
    return status;
}

/* ---- From the metadata table ---- */

static void narrow_by_range(void *argument, size_t file, struct bytes least,
                            struct bytes greatest) {
    const struct bloom_lookup *bloom = argument;
    bloom->has_range[file] = true;
    bloom->in_range[file] = between(bloom->sorted, least, greatest);
    bloom->lookup->findings[file].out_of_range = bloom->in_range[file].count == 0;
}

static lochan_status narrow_by_stats(void *argument, size_t index, size_t column,
                                     const struct value_stats *stats, lochan_error *err) {
    (void)column;
    (void)err;
    const struct bloom_lookup *bloom = argument;
    if (stats->has_bounds)
        narrow_by_range(argument, bloom->chosen[index], stats->least.bytes, stats->greatest.bytes);
    return LOCHAN_OK;
}

static bool is_worth_a_search(const struct table *table, size_t file_count) {
    return table->settings.bloom.uses_stored_filters || file_count >= LEAST_FILES_FOR_METADATA;
}

/* The files that Hudi wrote have only their own records. */
static lochan_status use_stored_ranges(struct bloom_lookup *bloom, struct arena *arena,
                                       lochan_error *err) {
    const struct table *table = bloom->lookup->table;
    const struct slice_list *slices = &bloom->lookup->files;
    bloom->has_range = arena_alloc(arena, slices->count, sizeof *bloom->has_range);
    if (!bloom->has_range) return error_no_memory(err);
    TRY(key_ranges_visit(table, *slices, narrow_by_range, bloom, err));
    size_t count = 0;
    for (size_t i = 0; i < slices->count; i++)
        if (slices->files[i].name && !bloom->has_range[i]) bloom->chosen[count++] = i;
    if (!is_worth_a_search(table, count)) return LOCHAN_OK;

    struct stats_file *bases = arena_alloc(arena, count, sizeof *bases);
    if (!bases) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct file_slice *slice = &slices->files[bloom->chosen[i]];
        bases[i] = (struct stats_file){slice->partition, slice->name};
    }
    static const struct field text = {.name = "", .type = TYPE_STRING};
    struct stats_column key = {meta_column_names[META_RECORD_KEY], {.field = &text}};
    const struct stats_columns columns = {.items = &key, .count = 1};
    return stats_of_files(&(struct stats_query){table, &columns, narrow_by_stats, bloom}, bases,
                          count, err);
}

static void narrow_by_filter(void *argument, size_t file, const struct bloom_filter *filter) {
    const struct bloom_lookup *bloom = argument;
    struct sorted_keys candidates = bloom->in_range[file];
    for (size_t i = 0; i < candidates.count; i++)
        if (bloom_filter_may_hold(filter, candidates.keys[i])) return;
    bloom->lookup->findings[file].filtered_out = true;
}

static lochan_status use_stored_filters(struct bloom_lookup *bloom, struct arena *arena,
                                        lochan_error *err) {
    const struct index_lookup *lookup = bloom->lookup;
    bool *is_skipped = arena_alloc(arena, lookup->files.count, sizeof *is_skipped);
    if (!is_skipped) return error_no_memory(err);
    for (size_t i = 0; i < lookup->files.count; i++)
        is_skipped[i] = lookup->findings[i].out_of_range;
    return bloom_filters_visit(lookup->table, lookup->files, is_skipped, narrow_by_filter, bloom,
                               err);
}

static lochan_status use_metadata(struct bloom_lookup *bloom, struct arena *arena,
                                  lochan_error *err) {
    const struct table *table = bloom->lookup->table;
    const struct bloom_settings *settings = &table->settings.bloom;
    size_t count = bloom->lookup->files.count;
    bool has_ranges = settings->uses_stored_ranges && settings->prune_by_ranges &&
                      is_worth_a_search(table, count) && stats_are_kept(table, COLUMN_STATS);
    bool has_filters = settings->uses_stored_filters && stats_are_kept(table, BLOOM_FILTERS);
    if (!has_ranges && !has_filters) return LOCHAN_OK;
    bloom->in_range = arena_alloc(arena, count, sizeof *bloom->in_range);
    if (!bloom->in_range) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) bloom->in_range[i] = bloom->sorted;
    if (has_ranges) TRY(use_stored_ranges(bloom, arena, err));
    return has_filters ? use_stored_filters(bloom, arena, err) : LOCHAN_OK;
}

/* ---- The index ---- */

static int compare_keys(const void *a, const void *b) {
    return bytes_compare(*(const struct bytes *)a, *(const struct bytes *)b);
}

static lochan_status search_files(struct bloom_lookup *bloom, struct arena *arena,
                                  lochan_error *err) {
    const struct index_lookup *lookup = bloom->lookup;
    bloom->chosen = arena_alloc(arena, lookup->files.count, sizeof *bloom->chosen);
    if (!bloom->chosen) return error_no_memory(err);
    /* A file that is known to hold keys must be opened anyway. */
    if (!lookup->is_named)
        TRY(stats_do_without(lookup->table, use_metadata(bloom, arena, err), err));
    size_t count = 0;
    for (size_t i = 0; i < lookup->files.count; i++) {
        const struct index_finding *finding = &lookup->findings[i];
        if (lookup->files.files[i].path && !finding->out_of_range && !finding->filtered_out)
            bloom->chosen[count++] = i;
    }
    return pool_run(lookup->table->context->pool, count, search_file, bloom, err);
}

static lochan_status locate(struct index_lookup *lookup, lochan_error *err) {
    size_t count = key_set_count(lookup->keys);
    struct bytes *keys = mem_calloc(count, sizeof *keys);
    if (!keys) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) keys[i] = column_bytes(&lookup->keys->keys, i);
    qsort(keys, count, sizeof *keys, compare_keys);
    struct bloom_lookup bloom = {.lookup = lookup, .sorted = {keys, count}};
    struct arena arena = {0};
    lochan_status status = search_files(&bloom, &arena, err);
    arena_release(&arena);
    mem_free(keys);
    return status;
}

const struct index_ops bloom_index = {.locate = locate, .has_filters = true};
