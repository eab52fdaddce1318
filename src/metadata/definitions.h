/* What a table says of its metadata table: the lists of partitions in hoodie.properties, and the
 * index definitions of index.json. */
#ifndef LOCHAN_METADATA_DEFINITIONS_H
#define LOCHAN_METADATA_DEFINITIONS_H

#include "table/layout.h"

#define DEFINITIONS_PATH ".hoodie/.index_defs/index.json"

#define RECORD_INDEX_PARTITION "record_index"
#define SECONDARY_PREFIX "secondary_index_"

struct index_definition {
    const char *name; /* of the partition */
    /* indexType and indexFunction. `type` is NULL for a partition that has no definition. */
    const char *type, *function;
    struct name_list source_fields;
    int version;         /* 1 or 2, or 0 if unknown; it is stored from table version 9 on */
    bool is_partitioned; /* a record index's option isPartitioned */
};

static inline bool metadata_is_secondary(const char *partition) {
    return !strncmp(partition, SECONDARY_PREFIX, strlen(SECONDARY_PREFIX));
}

/* Whether the table's properties list the partition as finished, so that readers may trust it. */
bool metadata_is_listed(const struct properties *properties, const char *partition);

/* The finished partitions, sorted. With `unfinished`, also those that are being built. */
lochan_status metadata_list(const struct properties *properties, bool unfinished,
                            struct arena *arena, struct name_list *out, lochan_error *err);

/* A zeroed set is empty. */
struct definitions {
    const struct index_definition *items;
    size_t count;
};

/* A table without the file has none. */
lochan_status definitions_read(struct storage *storage, const struct properties *properties,
                               struct arena *arena, struct definitions *out, lochan_error *err);

/* The partition's definition, or else one of version 1 that has only the name. */
struct index_definition definitions_find(struct definitions definitions, const char *partition);

/* Records a definition, or removes that of its name if its `type` is NULL. Others stay as they
 * are. The caller holds the table's lock, and names the file in the table's properties. */
lochan_status definitions_store(const struct table *table, const struct properties *properties,
                                const struct index_definition *definition, lochan_error *err);

#endif
