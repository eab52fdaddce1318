/* The entries of a state, in RocksDB. An entry has no value, and its key is
 *
 *     [XXH32 of the partition, unless the index is global] record key, NUL, group number
 *
 * so that a key which two groups hold has two. The empty key holds the stamp. Changes arrive as one
 * sorted file, so the store has no memtable or log to replay when it is opened.
 *
 * Whatever RocksDB reports, and a stamp that differs, is LOCHAN_CORRUPT. */
#ifndef LOCHAN_INDEX_STATE_STORE_H
#define LOCHAN_INDEX_STATE_STORE_H

#include "column/key_set.h"
#include "column/sorter.h"
#include "index/state/catalogue.h"

#define STORE_FOLDER "rocksdb"

/* LOCHAN_UNSUPPORTED if RocksDB cannot be had. */
lochan_status store_check_library(lochan_error *err);

/* `partition` is NULL for a global index. */
void store_append_entry(struct buffer *out, const char *partition, struct bytes key,
                        uint32_t number);

/* ---- Reading ---- */

struct store;

/* It goes on showing this state, whatever is done to the folder. Close it also after a failure. */
lochan_status store_open(struct storage *folder, uint64_t stamp, struct store **out,
                         lochan_error *err);
void store_close(struct store *store);

struct numbered_key {
    struct bytes text;
    uint32_t number;
};

struct store_search {
    const char *partition;
    const struct numbered_key *keys; /* it is quickest if they ascend */
    size_t key_count;
    /* Called for each entry of each key. */
    void (*found)(void *argument, uint32_t key, uint32_t group);
    void *argument;
    uint64_t bytes_read;
};

/* Thread-safe. */
lochan_status store_search(const struct store *store, struct store_search *search,
                           lochan_error *err);

/* ---- Changing ---- */

/* The columns of the changes. */
enum { CHANGE_ENTRY, CHANGE_REMOVES };
extern const struct field store_change_schema;

struct store_update {
    struct storage *folder;
    uint64_t old_stamp;                /* 0 if there is no store yet */
    const struct catalogue *catalogue; /* the one to come; entries of no group may be dropped */
    struct sorter *changes;            /* by entry; of several for one, the last counts */
    bool purges;                       /* drops all such entries now */
    /* Called as soon as the changes and the new stamp are in, before files are merged. */
    lochan_status (*applied)(void *argument, lochan_error *err);
    void *argument;
};

/* For the holder of the folder's lock. The changes are made all or not at all. */
lochan_status store_update(const struct store_update *update, lochan_error *err);

#endif
