/* What each command does. */
#ifndef LOCHAN_CLI_RUN_H
#define LOCHAN_CLI_RUN_H

#include "arguments.h"

/* A command may replace the callbacks of `options`. */
typedef lochan_status command_function(const struct arguments *arguments, lochan_options *options,
                                       lochan_error *err);

command_function run_create, run_upsert, run_insert, run_overwrite, run_delete, run_ingest;
command_function run_scan, run_file_rows;
command_function run_describe, run_config, run_timeline, run_files, run_inspect;
command_function run_compact, run_cluster, run_reindex, run_clean, run_savepoint, run_restore,
    run_rollback;
command_function run_locate, run_advise, run_check;
command_function run_help;

typedef lochan_status report_function(lochan_table *table, const lochan_options *options,
                                      lochan_report **report, lochan_error *err);

/* Prints the report of a change as JSON, or has `summarize` put it in a line. */
void tell_result(const struct arguments *arguments, const lochan_report *report,
                 void (*summarize)(const struct arguments *, const lochan_report *));

/* The verdicts and the funnel, on standard error. */
void summarize_locate(const lochan_report *report);

/* The help of one command, or with NULL the overview. */
lochan_status print_help(const struct command *command, lochan_error *err);

/* An input of these files. Free it also after a failure. */
lochan_status input_of_files(const char *const *paths, size_t count, lochan_input **out,
                             lochan_error *err);

static inline const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

#endif
