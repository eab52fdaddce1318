/* lochan: Apache Hudi tables, written and read from C.
 *
 * A function that can fail returns a lochan_status and takes a lochan_error last, which may be
 * NULL. Pointer arguments are borrowed for the call unless a comment says that they are moved.
 * Closing or freeing NULL does nothing. A handle serves one thread at a time; separate handles, on
 * the same table too, may be used at once. The library never prints, exits or aborts. */
#ifndef LOCHAN_H
#define LOCHAN_H

#include <stddef.h>
#include <stdint.h>

#include "lochan/arrow.h"

#define LOCHAN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

/* A write that returns anything but LOCHAN_OK or LOCHAN_UNCERTAIN has changed no row. */
typedef enum lochan_status {
    LOCHAN_OK = 0,
    LOCHAN_IO = 1,          /* the storage failed */
    LOCHAN_NO_MEMORY = 2,   /* an allocation failed */
    LOCHAN_USAGE = 3,       /* an argument or option makes no sense */
    LOCHAN_REFUSED = 4,     /* the rows are bad, or they or an option contradict the table */
    LOCHAN_UNSUPPORTED = 5, /* a named feature of the table or file is beyond this release */
    LOCHAN_CORRUPT = 6,     /* a file of the table is damaged */
    LOCHAN_NOT_FOUND = 7,   /* no such table or file */
    LOCHAN_EXISTS = 8,      /* the table or file is already there */
    LOCHAN_CONFLICT = 9,    /* other writers won on every attempt */
    LOCHAN_UNCERTAIN = 10,  /* the commit may have landed: look at the timeline */
    LOCHAN_CANCELLED = 11   /* the progress callback asked to stop */
} lochan_status;

typedef struct lochan_error {
    lochan_status status;
    char message[1020]; /* NUL-terminated UTF-8 */
} lochan_error;

/* The release, such as "0.1.0". */
LOCHAN_API const char *lochan_version(void);

/* ---- Options ---- */

/* Named settings. A name is a flag of the command without its dashes ("key", "order-by", "bulk"),
 * or one of Hudi's own option names. Wherever options are taken, NULL means the defaults. */
typedef struct lochan_options lochan_options;

/* Callbacks come from any of the library's threads, but never two at once. */
typedef void (*lochan_warning_fn)(void *user, const char *message);
/* `total` is 0 while it is unknown. A nonzero result cancels the operation. */
typedef int (*lochan_progress_fn)(void *user, const char *stage, uint64_t done, uint64_t total);

LOCHAN_API lochan_status lochan_options_new(lochan_options **out, lochan_error *err);
/* A switch takes "true" or "false". Setting a name again replaces its value. */
LOCHAN_API lochan_status lochan_options_set(lochan_options *options, const char *name,
                                            const char *value, lochan_error *err);
/* Sets every entry of a Java properties file. */
LOCHAN_API lochan_status lochan_options_load(lochan_options *options, const char *path,
                                             lochan_error *err);
LOCHAN_API void lochan_options_on_warning(lochan_options *options, lochan_warning_fn callback,
                                          void *user);
LOCHAN_API void lochan_options_on_progress(lochan_options *options, lochan_progress_fn callback,
                                           void *user);
LOCHAN_API void lochan_options_free(lochan_options *options);

/* ---- Reports ---- */

/* What an operation did or found: the JSON object that the command prints with --json. A call that
 * fails gives a NULL report, and so does a write that committed and then ran out of memory; NULL
 * reads as an empty object. */
typedef struct lochan_report lochan_report;

/* Valid until the report is freed. */
LOCHAN_API const char *lochan_report_json(const lochan_report *report);
/* `path` names a member, with dots for depth: "updated", "index.files_read", "files.0.path". The
 * result is NULL, or -1, where the member is absent, null or of another type. A boolean counts as
 * 0 or 1. */
LOCHAN_API const char *lochan_report_text(const lochan_report *report, const char *path);
LOCHAN_API int64_t lochan_report_count(const lochan_report *report, const char *path);
LOCHAN_API void lochan_report_free(lochan_report *report);

/* A job that runs on gives its report so far after each commit, and about once a second. */
typedef void (*lochan_report_fn)(void *user, const lochan_report *report);
LOCHAN_API void lochan_options_on_report(lochan_options *options, lochan_report_fn callback,
                                         void *user);

/* ---- Input ---- */

/* The rows of one write, in the order in which they were added. A write uses its input up. */
typedef struct lochan_input lochan_input;

LOCHAN_API lochan_status lochan_input_new(lochan_input **out, lochan_error *err);
/* A CSV, JSON Lines or Parquet file; "-" is standard input. The write opens it. */
LOCHAN_API lochan_status lochan_input_add_file(lochan_input *input, const char *path,
                                               lochan_error *err);
/* Moves `stream`, also on failure. It is read from any thread, one call at a time. */
LOCHAN_API lochan_status lochan_input_add_stream(lochan_input *input,
                                                 struct ArrowArrayStream *stream,
                                                 lochan_error *err);
LOCHAN_API void lochan_input_free(lochan_input *input);

/* ---- Tables ---- */

typedef struct lochan_table lochan_table;

/* Names a table, which need not exist yet. Each operation reads the table's state afresh. */
LOCHAN_API lochan_status lochan_table_open(const char *location, lochan_table **out,
                                           lochan_error *err);
/* The absolute path or the URL. Valid until the table is closed. */
LOCHAN_API const char *lochan_table_location(const lochan_table *table);
LOCHAN_API void lochan_table_close(lochan_table *table);

/* Creates an empty table with the columns of `like`, or, if that is NULL, of the Avro schema file
 * that the option "schema" names. A table that is there already is LOCHAN_EXISTS, unless its layout
 * and columns agree. In this and every later call, `report` may be NULL. */
LOCHAN_API lochan_status lochan_create(lochan_table *table, lochan_input *like,
                                       const lochan_options *options, lochan_report **report,
                                       lochan_error *err);

/* Each write is one atomic commit. The first three create a missing table. */
LOCHAN_API lochan_status lochan_upsert(lochan_table *table, lochan_input *rows,
                                       const lochan_options *options, lochan_report **report,
                                       lochan_error *err);
LOCHAN_API lochan_status lochan_insert(lochan_table *table, lochan_input *rows,
                                       const lochan_options *options, lochan_report **report,
                                       lochan_error *err);
/* Replaces the partitions that `rows` fall in, or with the option "all" the whole table. */
LOCHAN_API lochan_status lochan_overwrite(lochan_table *table, lochan_input *rows,
                                          const lochan_options *options, lochan_report **report,
                                          lochan_error *err);
/* `keys` holds the key and partition columns, and may hold the ordering column. */
LOCHAN_API lochan_status lochan_delete(lochan_table *table, lochan_input *keys,
                                       const lochan_options *options, lochan_report **report,
                                       lochan_error *err);
LOCHAN_API lochan_status lochan_delete_where(lochan_table *table, const char *condition,
                                             const lochan_options *options, lochan_report **report,
                                             lochan_error *err);

/* Applies changes from `source`, each exactly once, in one commit after another. The source is a
 * file, "-", "kafka://HOST:PORT/TOPIC" or "table:PATH". It returns when a pipe ends, with the
 * option "once" when what was there at the start is applied, and when the progress callback asks to
 * stop: then what has been read is committed, and the result is LOCHAN_OK. Unlike a write it may
 * fail after it has changed rows; the next run takes up after its last commit. */
LOCHAN_API lochan_status lochan_ingest(lochan_table *table, const char *source,
                                       const lochan_options *options, lochan_report **report,
                                       lochan_error *err);

/* Neither changes a row. Each first finishes the pending plans of its kind that nobody is running.
 * The first merges logs into base files; the second merges small files, or sorts by "sort-by". */
LOCHAN_API lochan_status lochan_compact(lochan_table *table, const lochan_options *options,
                                        lochan_report **report, lochan_error *err);
LOCHAN_API lochan_status lochan_cluster(lochan_table *table, const lochan_options *options,
                                        lochan_report **report, lochan_error *err);

/* Moves the table to the index that the options "index" and "buckets" describe, in one commit. No
 * row changes. LOCHAN_REFUSED if the index cannot hold the table's rows. */
LOCHAN_API lochan_status lochan_reindex(lochan_table *table, const lochan_options *options,
                                        lochan_report **report, lochan_error *err);

/* Deletes the files that the table's retention no longer covers, then archives old instants. */
LOCHAN_API lochan_status lochan_clean(lochan_table *table, const lochan_options *options,
                                      lochan_report **report, lochan_error *err);

/* `instant` is a requested time, as lochan_timeline and a write's report give it. A savepoint keeps
 * the table as it was at a commit from being cleaned. A restore undoes all that came after a
 * savepoint. A rollback undoes a pending write or plan, or the latest commit. */
LOCHAN_API lochan_status lochan_savepoint(lochan_table *table, const char *instant,
                                          const lochan_options *options, lochan_report **report,
                                          lochan_error *err);
LOCHAN_API lochan_status lochan_delete_savepoint(lochan_table *table, const char *instant,
                                                 const lochan_options *options,
                                                 lochan_report **report, lochan_error *err);
LOCHAN_API lochan_status lochan_restore(lochan_table *table, const char *instant,
                                        const lochan_options *options, lochan_report **report,
                                        lochan_error *err);
LOCHAN_API lochan_status lochan_rollback(lochan_table *table, const char *instant,
                                         const lochan_options *options, lochan_report **report,
                                         lochan_error *err);

/* Reads the whole table and looks for damage. Finding some is no failure: the report then has
 * "damaged" and "findings". With the option "repair" it passes that report to the report callback,
 * mends what is safe to mend, and reports what a second check finds. */
LOCHAN_API lochan_status lochan_check(lochan_table *table, const lochan_options *options,
                                      lochan_report **report, lochan_error *err);

LOCHAN_API lochan_status lochan_describe(lochan_table *table, const lochan_options *options,
                                         lochan_report **report, lochan_error *err);
LOCHAN_API lochan_status lochan_timeline(lochan_table *table, const lochan_options *options,
                                         lochan_report **report, lochan_error *err);
LOCHAN_API lochan_status lochan_files(lochan_table *table, const lochan_options *options,
                                      lochan_report **report, lochan_error *err);
/* Stores `changes`, which may be NULL, with the table, then reports its settings. */
LOCHAN_API lochan_status lochan_config(lochan_table *table, const lochan_options *changes,
                                       const lochan_options *options, lochan_report **report,
                                       lochan_error *err);
/* Describes a Parquet, log or instant file, or an HFile. */
LOCHAN_API lochan_status lochan_inspect(const char *path, const lochan_options *options,
                                        lochan_report **report, lochan_error *err);

/* ---- Reading ---- */

/* Rows that can be read once. They may outlive their table handle and options, and go on calling
 * those options' callbacks. */
typedef struct lochan_rows lochan_rows;

/* The newest snapshot, or what the options "read-optimized", "as-of", "since", "until" and
 * "deletes" ask for; narrowed by "columns", "where", "limit" and "meta". */
LOCHAN_API lochan_status lochan_scan(lochan_table *table, const lochan_options *options,
                                     lochan_rows **out, lochan_error *err);
/* The same for the rows with these record keys, spelled as _hoodie_record_key spells them. Rows
 * come in no particular order; a key that the table lacks gives none. */
LOCHAN_API lochan_status lochan_get(lochan_table *table, const char *const *keys, size_t key_count,
                                    const lochan_options *options, lochan_rows **out,
                                    lochan_error *err);
/* The "since" of the scan that takes up where this one ends. It is known before any row is read,
 * and valid until `rows` is freed or moved. NULL for a scan without "since" or "until", or with
 * "limit". */
LOCHAN_API const char *lochan_rows_resume_point(const lochan_rows *rows);
/* The rows of `input` as a write would read them, before it fits them to a table: under their own
 * names and with their own or inferred types. Uses `input` up. */
LOCHAN_API lochan_status lochan_read(lochan_input *input, const lochan_options *options,
                                     lochan_rows **out, lochan_error *err);
/* Moves `rows` into `out`, also on failure. The stream's arrays may outlive the stream.
 * From the first get_next on, a scan reads ahead on its threads, within its memory. */
LOCHAN_API lochan_status lochan_rows_to_arrow(lochan_rows *rows, struct ArrowArrayStream *out,
                                              lochan_error *err);
/* `format` is "table", "csv", "jsonl" or "parquet". The descriptor stays open. The report counts
 * the rows, and the files that were considered and read. Free `rows` afterwards. */
LOCHAN_API lochan_status lochan_rows_write(lochan_rows *rows, const char *format, int descriptor,
                                           lochan_report **report, lochan_error *err);
LOCHAN_API void lochan_rows_free(lochan_rows *rows);

/* ---- Choosing an index: neither changes the table ---- */

/* A row for each key of `rows`, in no set order, with what an upsert would do with it. The report
 * counts those verdicts, and the files that were left at each step of the lookup. */
LOCHAN_API lochan_status lochan_locate(lochan_table *table, lochan_input *rows,
                                       const lochan_options *options, lochan_rows **out,
                                       lochan_report **report, lochan_error *err);
/* Tries the indexes and recommends one. Each file or stream of `batches` is one upsert. With the
 * option "replay" they are written into scratch tables that hold "sample" percent of the keys. */
LOCHAN_API lochan_status lochan_advise(lochan_table *table, lochan_input *batches,
                                       const lochan_options *options, lochan_report **report,
                                       lochan_error *err);

#ifdef __cplusplus
}
#endif

#endif
