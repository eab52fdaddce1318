/* The steps by which a table is opened. A layout is always read from properties: for a new table
 * they are first made from the options. */
#ifndef LOCHAN_TABLE_LAYOUT_H
#define LOCHAN_TABLE_LAYOUT_H

#include "table/file_view.h"
#include "table/options.h"

#define PROPERTY_CREATE_SCHEMA "hoodie.table.create.schema"
/* Version 9's name for hoodie.table.precombine.field. */
#define PROPERTY_ORDERING_FIELDS "hoodie.table.ordering.fields"
#define PROPERTY_METADATA_PARTITIONS "hoodie.table.metadata.partitions"
#define PROPERTY_METADATA_UNFINISHED "hoodie.table.metadata.partitions.inflight"
#define PROPERTY_DEFINITIONS "hoodie.table.index.defs.path"
/* The metadata table's partitions that were dropped only to be built again. */
#define PROPERTY_METADATA_REBUILD "lochan.metadata.rebuild"
/* The last commit after which a partition of it was given other columns. */
#define PROPERTY_METADATA_REDEFINED "lochan.metadata.redefined"
/* Present if lochan created the table. */
#define PROPERTY_CREATOR "lochan.table.creator"
/* Present once another writer's files, and its stored keys, have been examined. */
#define PROPERTY_FILES_CHECKED "lochan.table.files.checked"
#define PROPERTY_KEYS_CHECKED "lochan.table.keys.checked"

static inline bool table_is_for_writing(const struct table *table) {
    return table->operation != OPERATION_READ && table->operation != OPERATION_CONFIG;
}

static inline bool table_takes_rows(const struct table *table) {
    return table_is_for_writing(table) && table->operation != OPERATION_SERVICE;
}

/* Changes a property, for table_save to record. A NULL value removes it. */
lochan_status table_set_property(struct table *table, const char *key, const char *value,
                                 lochan_error *err);

/* ---- layout.c ---- */

/* 6, 8 or 9; 0 for a version that lochan does not read. */
int layout_version(const struct properties *properties);

/* NULL if there is no memory. */
const char *layout_timeline_folder(const struct properties *properties, struct arena *arena);

/* Sets the layout from the properties. It takes what it cannot write, for features_check to judge.
 */
lochan_status layout_read(struct table *table, lochan_error *err);

/* Spells the layout's fields as the schema does. For a write, refuses those that cannot serve. */
lochan_status layout_bind(struct table *table, lochan_error *err);

/* The canonical value that the table has for an option, this run's options aside; or NULL. */
lochan_status layout_value(const struct table *table, enum option_id id, struct arena *arena,
                           const char **out, lochan_error *err);

/* Whether an option has any bearing on this table. */
bool layout_uses(const struct table *table, enum option_id id);

lochan_status layout_split_fields(const char *text, struct arena *arena, struct name_list *out,
                                  lochan_error *err);

/* ---- new_table.c ---- */

/* Makes the properties of a table that does not exist from the options, and reads its layout. */
lochan_status new_table_propose(struct table *table, lochan_error *err);

/* Adds the schema to them, and the fields' names as it spells them. */
lochan_status new_table_complete(struct table *table, lochan_error *err);

/* ---- configure.c ---- */

/* Refuses options that contradict the layout, and records those that fill a gap in it. If
 * `configuring`, what table_configure allows may change. */
lochan_status layout_reconcile(struct table *table, const struct given_options *given,
                               bool configuring, lochan_error *err);

/* ---- bucket_layout.c ---- */

enum index_kind layout_stored_index(const struct properties *properties);

lochan_status bucket_layout_same_fields(struct table *table, const char *given, const char *stored,
                                        bool *same, lochan_error *err);

/* Sets Hudi's own properties for the stored index if it has buckets, and else removes them. */
lochan_status bucket_layout_publish(struct table *table, lochan_error *err);
/* Takes those properties as given options. */
lochan_status bucket_layout_follow(struct table *table, lochan_error *err);

/* Refuses to change a table whose settings or files cannot serve its index. */
lochan_status bucket_layout_check(struct table *table, lochan_error *err);
/* Refuses non-blocking writers for a table that cannot have them. */
lochan_status bucket_layout_check_concurrency(const struct table *table,
                                              const struct settings *settings, lochan_error *err);
/* Refuses a command that replaces file groups, if writers are non-blocking. */
lochan_status bucket_layout_allow_replacing(const struct table *table, const char *command,
                                            lochan_error *err);
/* Refuses another writer's table whose files plainly have buckets that its index has not. */
lochan_status bucket_layout_recognize(const struct table *table, struct slice_list files,
                                      lochan_error *err);

/* Whether the table has Hudi 1.1's bucket counts by partition. */
lochan_status bucket_layout_has_rules(struct storage *storage, bool *out, lochan_error *err);
void bucket_layout_foresee_rules(struct storage *storage);

/* ---- index_change.c ---- */

/* Moves the options that define an index from `given` to `wanted`. */
void index_change_split(struct given_options *given, struct given_options *wanted);
/* Sets the table's `index_changes`, and its settings as they will be after them. */
lochan_status index_change_propose(struct table *table, const struct given_options *wanted,
                                   lochan_error *err);

/* ---- features.c ---- */

/* Refuses by name what would make a read wrong or, if `writing`, a write. */
lochan_status features_check(struct storage *storage, const struct properties *properties,
                             bool writing, lochan_error *err);
/* storage_foresee, for what that reads. */
void features_foresee(struct storage *storage, bool writing);

/* Before the first write to another writer's table, settles what Hudi does not record. */
lochan_status features_adopt(struct table *table, lochan_error *err);

/* ---- table_schema.c ---- */

/* Sets the schema and its JSON from the timeline, the properties or a base file, if any has one. */
lochan_status table_load_schema(struct table *table, lochan_error *err);

#endif
