#include "slice/key_summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/utf8.h"

#define LEAST_KEY "hoodie_min_record_key"
#define GREATEST_KEY "hoodie_max_record_key"
#define FILTER "org.apache.hudi.bloomfilter"
#define OLD_FILTER "com.uber.hoodie.bloomfilter"
#define FILTER_TYPE "hoodie_bloom_filter_type_code"
#define CHECKSUM "lochan.key.summary.xxh3"

/* docs/performance.md has the measurements behind this choice. */
#define DEFAULT_FALSE_POSITIVE_RATE 1e-5

/* XXH3-64 of the least key, the greatest and the filter's text, each the seed of the next. */
static void format_checksum(struct bytes least, struct bytes greatest, struct bytes filter,
                            char out[17]) {
    uint64_t hash = XXH3_64bits_withSeed(least.data, least.size, 0);
    hash = XXH3_64bits_withSeed(greatest.data, greatest.size, hash);
    hash = XXH3_64bits_withSeed(filter.data, filter.size, hash);
    (void)snprintf(out, 17, "%016" PRIx64, hash);
}

struct key_summary key_summary_read(const struct parquet_reader *reader) {
    struct key_summary summary = {.least = parquet_find_key_value(reader, LEAST_KEY),
                                  .greatest = parquet_find_key_value(reader, GREATEST_KEY)};
    struct bytes text = parquet_find_key_value(reader, FILTER);
    if (!text.data) text = parquet_find_key_value(reader, OLD_FILTER);

    struct bytes stored_checksum = parquet_find_key_value(reader, CHECKSUM);
    if (stored_checksum.data) {
        char checksum[17];
        format_checksum(summary.least, summary.greatest, text, checksum);
        if (!bytes_is(stored_checksum, checksum)) return (struct key_summary){.damaged = true};
        summary.has_checksum = true;
    }
    bool dynamic = bytes_is(parquet_find_key_value(reader, FILTER_TYPE), "DYNAMIC_V0");
    summary.has_range = summary.least.data && summary.greatest.data;
    summary.has_filter = text.data && bloom_filter_open(text, dynamic, &summary.filter);
    return summary;
}

static void add_entry(struct key_summary_entries *out, const char *key, struct bytes value) {
    out->entries[out->count++] = (struct parquet_key_value){bytes_of(key), value};
}

void key_summary_write(const struct key_summary *summary, struct key_summary_entries *out) {
    out->count = 0;
    if (summary->has_range) {
        add_entry(out, LEAST_KEY, summary->least);
        add_entry(out, GREATEST_KEY, summary->greatest);
    }
    format_checksum(summary->least, summary->greatest, summary->filter.text, out->checksum);
    add_entry(out, CHECKSUM, bytes_of(out->checksum));
    if (summary->filter.shape.dynamic) add_entry(out, FILTER_TYPE, bytes_of("DYNAMIC_V0"));
    add_entry(out, FILTER, summary->filter.text);
}

static double rate_of(const struct bloom_settings *settings) {
    return settings->false_positive_rate > 0 ? settings->false_positive_rate
                                             : DEFAULT_FALSE_POSITIVE_RATE;
}

struct bloom_shape key_summary_shape(const struct bloom_settings *settings, uint64_t key_count) {
    return bloom_shape_for(key_count, rate_of(settings), settings->dynamic);
}

lochan_status key_summary_builder_init(struct key_summary_builder *builder,
                                       const struct bloom_settings *settings, uint64_t key_count,
                                       lochan_error *err) {
    *builder = (struct key_summary_builder){0};
    return bloom_builder_init(&builder->filter, key_count, rate_of(settings), settings->dynamic,
                              err);
}

/* `direction` is -1 for the least key and 1 for the greatest. */
static void widen(struct buffer *bound, bool is_set, struct bytes key, int direction) {
    if (is_set && utf8_compare_as_java(key, buffer_bytes(bound)) * direction <= 0) return;
    bound->size = 0;
    buffer_append_bytes(bound, key);
}

void key_summary_builder_add(struct key_summary_builder *builder, const struct column *keys,
                             size_t begin, size_t count) {
    if (count == 0) return;
    bloom_builder_add(&builder->filter, keys, begin, count);
    struct bytes least = column_bytes(keys, begin), greatest = least;
    for (size_t row = begin + 1; row < begin + count; row++) {
        struct bytes key = column_bytes(keys, row);
        if (utf8_compare_as_java(key, greatest) > 0)
            greatest = key;
        else if (utf8_compare_as_java(key, least) < 0)
            least = key;
    }
    widen(&builder->least, builder->has_keys, least, -1);
    widen(&builder->greatest, builder->has_keys, greatest, 1);
    builder->has_keys = true;
}

lochan_status key_summary_builder_finish(struct key_summary_builder *builder,
                                         struct key_summary *out, lochan_error *err) {
    bloom_builder_encode(&builder->filter, &builder->filter_text);
    if (builder->least.failed || builder->greatest.failed || builder->filter_text.failed)
        return error_no_memory(err);
    *out = (struct key_summary){
        .has_range = builder->has_keys,
        .least = buffer_bytes(&builder->least),
        .greatest = buffer_bytes(&builder->greatest),
        .has_filter = true,
        .filter = {builder->filter.shape, buffer_bytes(&builder->filter_text)},
    };
    return LOCHAN_OK;
}

void key_summary_builder_release(struct key_summary_builder *builder) {
    bloom_builder_release(&builder->filter);
    buffer_release(&builder->least);
    buffer_release(&builder->greatest);
    buffer_release(&builder->filter_text);
}
