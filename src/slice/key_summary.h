/* What a base file's footer says about its record keys: their range, and a bloom filter.
 *
 * A summary that wrongly rules a key out would turn an update into a duplicate, and Parquet has no
 * checksum for its footer. So lochan adds one over the summary, and distrusts any that fails it. */
#ifndef LOCHAN_SLICE_KEY_SUMMARY_H
#define LOCHAN_SLICE_KEY_SUMMARY_H

#include "format/bloom/bloom.h"
#include "format/parquet/reader.h"
#include "table/settings.h"

/* Points into the reader's footer. */
struct key_summary {
    bool damaged; /* then it has neither range nor filter */
    bool has_checksum;
    bool has_range;
    struct bytes least, greatest; /* in Java's order, or by some writers in byte order */
    bool has_filter;
    struct bloom_filter filter;
};

struct key_summary key_summary_read(const struct parquet_reader *reader);

/* The filter that a file of `key_count` rows gets. */
struct bloom_shape key_summary_shape(const struct bloom_settings *settings, uint64_t key_count);

#define KEY_SUMMARY_MOST_ENTRIES 5

/* The footer entries of a summary. They point into it, and into this. */
struct key_summary_entries {
    struct parquet_key_value entries[KEY_SUMMARY_MOST_ENTRIES];
    size_t count;
    char checksum[17];
};

void key_summary_write(const struct key_summary *summary, struct key_summary_entries *out);

struct key_summary_builder {
    struct bloom_builder filter;
    bool has_keys;
    struct buffer least, greatest, filter_text;
};

/* Releasing is safe after a failure, and on a zeroed builder. */
lochan_status key_summary_builder_init(struct key_summary_builder *builder,
                                       const struct bloom_settings *settings, uint64_t key_count,
                                       lochan_error *err);
void key_summary_builder_add(struct key_summary_builder *builder, const struct column *keys,
                             size_t begin, size_t count);
/* The summary points into the builder. */
lochan_status key_summary_builder_finish(struct key_summary_builder *builder,
                                         struct key_summary *out, lochan_error *err);
void key_summary_builder_release(struct key_summary_builder *builder);

#endif
