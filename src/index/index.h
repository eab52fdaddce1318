/* Finding the file groups of a batch of keys. Every kind of index is an index_ops, of one of three
 * shapes. An index only finds: what a write then does with a key is decided in write/. */
#ifndef LOCHAN_INDEX_INDEX_H
#define LOCHAN_INDEX_INDEX_H

#include <pthread.h>

#include "base/name_set.h"
#include "slice/base_reader.h"

enum index_shape {
    SHAPE_SEARCH,    /* looks for the keys in base files */
    SHAPE_DIRECTORY, /* keeps the partition and file id of each key */
    SHAPE_COMPUTED,  /* works the file group out from the key */
};

/* The funnel. Each count of files is at most the one before it. */
struct index_counts {
    uint64_t files_considered;
    uint64_t files_after_ranges;  /* whose key range takes in one of the keys */
    uint64_t files_after_filters; /* whose bloom filter lets one of those through */
    uint64_t files_read;          /* whose key column was searched */
    /* Pairs of key and file that a filter let through in vain. */
    uint64_t false_positives;
    uint64_t bytes_read; /* of base files, and of the index's own store */
    bool counts_false_positives;
};

void index_counts_add(struct index_counts *sum, const struct index_counts *part);

/* An open index. It holds no pointer to a table, so that it can serve one write after another. */
struct index {
    const struct index_ops *ops;
    enum index_kind kind;
    bool is_global; /* a key is unique in the table, and not just in its partition */
    void *state;    /* the kind's own */
};

/* ---- SHAPE_SEARCH ---- */

/* What a search found in one file. */
struct index_finding {
    struct buffer matches; /* struct base_match, by position */
    /* Set by a kind that has filters, where the file's range or filter ruled out every key. */
    bool out_of_range, filtered_out;
    bool was_read;
    uint64_t false_positives, bytes_read;
};

struct index_lookup {
    const struct table *table;
    const struct key_set *keys;
    struct slice_list files;        /* of any partitions */
    bool is_named;                  /* another index, or a scan, has already led to these files */
    struct index_finding *findings; /* one for each file, zeroed; the caller releases them */
};

/* Matches the keys in some ranges of a file. */
lochan_status index_search_rows(const struct key_set *keys, struct parquet_reader *reader,
                                const struct row_range *ranges, size_t range_count,
                                struct index_finding *finding, lochan_error *err);

/* ---- SHAPE_DIRECTORY ---- */

#define INDEX_NOWHERE UINT32_MAX

struct index_place {
    const char *partition, *file_id;
};

struct directory_lookup {
    const struct table *table;
    const struct key_set *keys;
    const char *partition; /* of all the keys; NULL if the index is global */
    uint32_t *place_of;    /* by key: the number of a place. INDEX_NOWHERE on entry. */
    uint64_t bytes_read;
    /* Filled by directory_add_place. */
    struct buffer places; /* struct index_place */
    struct name_set names;
    struct buffer name;
    struct arena arena;
    pthread_mutex_t mutex;
};

/* Release it in any case. */
lochan_status directory_lookup_init(struct directory_lookup *lookup, const struct table *table,
                                    const struct key_set *keys, const char *partition,
                                    lochan_error *err);
void directory_lookup_release(struct directory_lookup *lookup);

/* The number of a place, which is the same each time. Copies the texts. Thread-safe. */
lochan_status directory_add_place(struct directory_lookup *lookup, struct bytes partition,
                                  struct bytes file_id, uint32_t *out, lochan_error *err);

/* ---- SHAPE_COMPUTED ---- */

struct computed_lookup {
    const struct table *table;
    const struct key_set *keys;
    const char *partition;
    struct slice_list files; /* all of the partition's, as view_slices lists them; maybe none */
    /* By key: which of `files` is its group. INDEX_NOWHERE on entry, and where the group has yet to
     * be made. */
    uint32_t *file_of;
};

/* ---- The kinds ---- */

struct index_ops {
    enum index_shape shape;
    bool has_filters;
    bool sees_logs; /* it finds a key that only a log holds, so a new key may be written to one */

    /* All three are optional. `open` sets `state`, and `close` follows even if it fails. `sync`
     * comes before each round of lookups, and makes them answer for the table's snapshot. The table
     * may not exist yet. */
    lochan_status (*open)(struct index *index, const struct table *table, lochan_error *err);
    lochan_status (*sync)(struct index *index, const struct table *table, lochan_error *err);
    void (*close)(struct index *index);
    /* Optional: removes what the index keeps for a table that has moved to another. */
    lochan_status (*drop)(const struct table *table, lochan_error *err);

    /* A kind has the one for its shape. Several threads may call it at once, each for a partition,
     * and it may use the pool itself. Missing a key would write a duplicate. */

    /* Reports every base row that has one of the keys, so a key may match several. */
    lochan_status (*locate)(struct index_lookup *lookup, lochan_error *err);
    /* Places every key that the snapshot shows, and no key that it does not. If a place's file
     * group is gone, the caller searches that partition's files for the key. */
    lochan_status (*find)(struct index *index, struct directory_lookup *lookup, lochan_error *err);
    lochan_status (*compute)(struct index *index, struct computed_lookup *lookup,
                             lochan_error *err);
};

extern const struct index_ops bloom_index, simple_index, bucket_index, record_directory;

const struct index_ops *index_of_kind(enum index_kind kind);

/* Opens an index of any kind, not only the table's own. Close `out` in any case; closing a zeroed
 * index is safe. */
lochan_status index_open(const struct table *table, enum index_kind kind, struct index *out,
                         lochan_error *err);
lochan_status index_sync(struct index *index, const struct table *table, lochan_error *err);
void index_close(struct index *index);

#endif
