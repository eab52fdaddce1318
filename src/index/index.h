/* Finding the stored rows of a batch of keys. Every kind of index is an index_ops. */
#ifndef LOCHAN_INDEX_INDEX_H
#define LOCHAN_INDEX_INDEX_H

#include "slice/base_reader.h"

struct index_counts {
    uint64_t files_considered;
    uint64_t files_read; /* whose key column was searched */
    /* Pairs of key and file that a filter let through in vain. */
    uint64_t false_positives;
    bool counts_false_positives;
};

/* What a lookup found in one file. */
struct index_finding {
    struct buffer matches; /* struct base_match, by position */
    bool was_read;
    uint64_t false_positives;
};

struct index_lookup {
    const struct table *table;
    const struct key_set *keys;
    struct slice_list files;        /* those of the keys' partition */
    struct index_finding *findings; /* one for each file, zeroed; the caller releases them */
};

struct index_ops {
    /* Reports every base row that has one of the keys, so a key may match several. Missing one
     * would write a duplicate. */
    lochan_status (*locate)(struct index_lookup *lookup, lochan_error *err);
    bool has_filters;
};

extern const struct index_ops bloom_index, simple_index;

const struct index_ops *index_of_kind(enum index_kind kind);

/* For the kinds: matches the keys in some ranges of a file. */
lochan_status index_search_rows(const struct key_set *keys, struct parquet_reader *reader,
                                const struct row_range *ranges, size_t range_count,
                                struct index_finding *finding, lochan_error *err);

#endif
