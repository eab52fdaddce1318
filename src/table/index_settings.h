/* The kinds of index, and the settings that they share with the planning of a write. */
#ifndef LOCHAN_TABLE_INDEX_SETTINGS_H
#define LOCHAN_TABLE_INDEX_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "table/hbase_settings.h"

enum index_kind {
    INDEX_UNKNOWN,
    INDEX_BLOOM,
    INDEX_SIMPLE,
    INDEX_GLOBAL_BLOOM,
    INDEX_GLOBAL_SIMPLE,
    INDEX_BUCKET,
    INDEX_CONSISTENT_BUCKET,
    INDEX_RECORD,
    INDEX_PARTITIONED_RECORD,
    INDEX_STATE,
    INDEX_HBASE,
    INDEX_KIND_COUNT
};

struct index_settings {
    /* By kind, update.partition.path: a global index moves a row whose partition value changed. */
    bool moves_rows[INDEX_KIND_COUNT];
    bool appends_blindly; /* lochan.write.blind.append */
    /* lochan.scan.prune.folders, which a write turns off when it leaves a row in its old folder. */
    bool folder_pruning_is_chosen, prunes_folders;

    uint32_t bucket_count;   /* 0 if neither given nor stored */
    const char *hash_fields; /* with commas between them; NULL or empty for all of the key's */
    bool prunes_buckets;
    /* For resizing a ring. The first two multiply the target size of a file. */
    double split_factor, merge_factor;
    uint32_t least_buckets, most_buckets; /* 0 if not given */

    bool state_is_global;     /* index.global.enabled */
    const char *state_folder; /* lochan.index.state.path, or NULL */
    int64_t state_ttl_ms;     /* index.state.ttl; 0 for ever */

    struct hbase_settings hbase;
};

/* As --index spells it; NULL for INDEX_UNKNOWN. */
const char *index_kind_name(enum index_kind kind);

static inline bool index_settings_show_strays(const struct index_settings *settings) {
    return settings->folder_pruning_is_chosen && !settings->prunes_folders;
}

static inline bool index_kind_has_buckets(enum index_kind kind) {
    return kind == INDEX_BUCKET || kind == INDEX_CONSISTENT_BUCKET;
}

static inline bool index_kind_is_global(enum index_kind kind,
                                        const struct index_settings *settings) {
    return kind == INDEX_GLOBAL_BLOOM || kind == INDEX_GLOBAL_SIMPLE || kind == INDEX_RECORD ||
           kind == INDEX_HBASE || (kind == INDEX_STATE && settings->state_is_global);
}

#endif
