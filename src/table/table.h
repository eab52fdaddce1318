/* A table as one operation sees it: its layout, settings, schema and timeline. Nothing here changes
 * but through the functions below, so threads may share it. */
#ifndef LOCHAN_TABLE_TABLE_H
#define LOCHAN_TABLE_TABLE_H

#include "table/name_list.h"
#include "table/settings.h"
#include "table/timeline.h"

/* The meta columns, which lead every base file in this order. */
enum meta_column {
    META_COMMIT_TIME,
    META_COMMIT_SEQNO,
    META_RECORD_KEY,
    META_PARTITION_PATH,
    META_FILE_NAME,
    META_COLUMN_COUNT
};
extern const char *const meta_column_names[META_COLUMN_COUNT];

#define DELETE_MARKER_COLUMN "_hoodie_is_deleted"

enum table_type { TABLE_COPY_ON_WRITE, TABLE_MERGE_ON_READ };
enum merge_mode { MERGE_COMMIT_TIME, MERGE_EVENT_TIME };

/* How a timestamp appears in a key or a partition path. */
enum timestamp_spelling {
    TIMESTAMPS_RAW,    /* the stored number, as Spark's upsert has it */
    TIMESTAMPS_TEXT,   /* "2024-01-15 10:30:00.0", in the timeline's zone */
    TIMESTAMPS_MILLIS, /* milliseconds since 1970 */
};

/* The points on which Hudi's writers disagree. */
struct key_spelling {
    bool names_single_field; /* a key of one field is "id:7", not "7" */
    enum timestamp_spelling timestamps;
};

/* What makes a table what it is. Field names have dots where they reach into structs. Once the
 * table has a schema, they are spelled as it spells them. */
struct layout {
    const char *name;
    enum table_type table_type;
    int version; /* 6, 8 or 9; a table that is open for writing is not of version 6 */
    struct name_list key_fields; /* none if keys are generated */
    struct name_list partition_fields;
    /* For each partition field, whether its folder is a formatted time and not its value. */
    const bool *partition_is_time;
    /* Compared from left to right. With MERGE_COMMIT_TIME they rank no rows, even of one batch. */
    struct name_list ordering_fields;
    /* The only one, or NULL. A table with several cannot be opened for writing. */
    const char *ordering_field;
    enum merge_mode merge_mode;
    /* SIMPLE, COMPLEX, NON_PARTITION, TIMESTAMP or CUSTOM; else what the table calls it. */
    const char *key_generator;
    bool hive_style;  /* folders are named "field=value" */
    bool url_encoded; /* values in folders are escaped as Hive escapes them */
    struct key_spelling spelling;
    const char *timeline_folder;
    /* "UTC", an offset such as "+08:00" or an IANA name; NULL if unknown. */
    const char *timeline_zone;
    bool has_meta_fields;    /* else the meta columns are null, and keys come from the key fields */
    bool is_foreign;         /* another writer created it */
    bool has_metadata_table; /* its properties list a partition of one */
    bool is_metadata_table;
};

struct table {
    struct context *context; /* borrowed, as is the storage */
    struct storage *storage;
    struct arena arena;
    bool exists;
    bool is_locked_out; /* a wait for the lock ran out, so that retrying would only wait again */
    struct properties properties; /* hoodie.properties, with what table_save has yet to write */
    bool has_unsaved_properties;
    struct properties saved_properties; /* as they were last read or written */
    enum operation operation;
    const struct given_options *options;
    struct layout layout;
    struct settings settings;
    struct timeline timeline;
    struct timeline after_commit; /* see table_note_commit */
    const struct field *schema;   /* without the meta columns; NULL until it is known */
    const char *schema_json;
    /* For a reindex, `settings` are those of the new index and `properties` those of the old. These
     * are the differences, with an empty value for a property that goes. */
    bool reindexes;
    struct properties index_changes;
    struct checkpoint checkpoint; /* that an ingest wants its write to store */
    struct companion *companions; /* see commit/companion.h */
    struct file_lister *lister;   /* see file_view.h; NULL if folders are listed */
};

/* Reads the table and checks `options` against it. Anything that `operation` cannot honour, in the
 * table or the options, is refused by name. A missing table is LOCHAN_NOT_FOUND, unless the
 * operation may create it: then `exists` is false and the layout comes from the options.
 * OPERATION_CREATE on a table that exists is LOCHAN_EXISTS. `options` is copied, and may be NULL.
 * Nothing is written. */
lochan_status table_open(struct context *context, struct storage *storage,
                         const struct properties *options, enum operation operation,
                         struct table **out, lochan_error *err);

/* What one process has made of a table, for another to work on the same snapshot. */
struct table_image {
    bool exists;
    struct properties properties; /* with the unsaved ones */
    struct timeline timeline;     /* for timeline_adopt */
    const struct field *schema;
    const char *schema_json;
};

/* As table_open, but reads nothing and does not check the table again. Borrows what `image` points
 * at. Such a table must not be saved, refreshed or committed to. */
lochan_status table_open_image(struct context *context, struct storage *storage,
                               const struct properties *options, enum operation operation,
                               const struct table_image *image, struct table **out,
                               lochan_error *err);
void table_close(struct table *table);

/* Gives a table that has no schema this one, which comes from schema_for_table, and checks the
 * layout's fields against it. Nothing is written. */
lochan_status table_adopt_schema(struct table *table, const struct field *schema,
                                 lochan_error *err);

/* Creates the table, or records its unsaved properties; the caller holds the table's lock. If
 * another writer got there first with the same layout and schema, that counts as success;
 * with others it is LOCHAN_CONFLICT. */
lochan_status table_save(struct table *table, lochan_error *err);

/* Reads the timeline again, for another attempt. LOCHAN_CONFLICT if the schema has changed, and a
 * refusal if the table has gained a feature that the operation cannot honour. */
lochan_status table_refresh(struct table *table, lochan_error *err);

/* The same, but takes on a new schema. The old one stays valid until the table is closed. */
lochan_status table_reload(struct table *table, lochan_error *err);

/* Moves `listing`, which was made under the lock in which the write `time` then completed. On
 * remote storage, table_reload_after_commit starts from it and spares three round trips. */
void table_note_commit(struct table *table, struct timeline *listing, const char *time,
                       const char *completion);
lochan_status table_reload_after_commit(struct table *table, lochan_error *err);

/* That refusal alone, from the properties as they are now. For use just before a commit. */
lochan_status table_check_still_writable(const struct table *table, lochan_error *err);

/* The same, and takes on what they say of the metadata table, as a refresh and a reload do. */
lochan_status table_reread_metadata_lists(struct table *table, lochan_error *err);

/* storage_foresee, for each of the above. */
void table_foresee_reread(const struct table *table);

/* Makes `changes` to the stored settings of a table opened for OPERATION_CONFIG; table_save records
 * them. An empty value restores a default. The layout cannot change, but for the zone of a LOCAL
 * timeline and between indexes that search the same files. After a failure the table can only be
 * closed. */
lochan_status table_configure(struct table *table, const struct properties *changes,
                              lochan_error *err);

/* Whether a row may lie in another folder than its values name. */
bool table_may_have_strays(const struct table *table);

struct setting_entry {
    const char *name, *value;
    const char *origin; /* "table", "option" (this run's) or "default" */
};

/* The layout, then every setting that can be stored and has a value. */
lochan_status table_list_settings(const struct table *table, struct arena *arena,
                                  const struct setting_entry **out, size_t *count,
                                  lochan_error *err);

/* Avro JSON for the table's schema, or for one with added or widened columns. What another
 * writer's JSON says of the existing fields (names, docs, defaults, union order) is kept. */
lochan_status table_schema_json(const struct table *table, const struct field *schema,
                                bool with_meta_columns, struct arena *arena, const char **out,
                                lochan_error *err);

/* The meta columns, then those of `schema`. */
lochan_status schema_with_meta_columns(const struct field *schema, struct arena *arena,
                                       const struct field **out, lochan_error *err);

#endif
