/* The commands that look after a table's files. */
#include <inttypes.h>

#include "messages.h"
#include "render.h"
#include "run.h"
#include "signals.h"
#include "text.h"

static void summarize_reorganization(const struct arguments *arguments,
                                     const lochan_report *report) {
    int64_t groups = lochan_report_count(report, "file_groups"),
            logs = lochan_report_count(report, "log_files");
    int64_t files = lochan_report_count(report, "files_written");
    const char *instant = lochan_report_text(report, "instant"),
               *completion = lochan_report_text(report, "completion");
    if (!instant && groups == 0) {
        fprintf(stderr, "Nothing to %s\n", arguments->command->name);
        return;
    }
    if (instant)
        fprintf(stderr, "%s %s: ", completion ? "Committed" : "Scheduled", instant);
    else
        fputs("Dry run, nothing changed: ", stderr);
    fprintf(stderr, "%" PRId64 " file group%s", groups, plural(groups));
    if (logs) fprintf(stderr, " with %" PRId64 " log%s", logs, plural(logs));
    if (completion)
        fprintf(stderr, "; wrote %" PRId64 " file%s, %s", files, plural(files),
                text_of_size(lochan_report_count(report, "bytes_written")).text);
    fputc('\n', stderr);
}

static void summarize_reindex(const struct arguments *arguments, const lochan_report *report) {
    const char *index = lochan_report_text(report, "index"),
               *instant = lochan_report_text(report, "instant");
    int64_t groups = lochan_report_count(report, "file_groups");
    if (instant)
        fprintf(stderr, "Committed %s: the index is %s; rewrote", instant, index);
    else if (arguments_get(arguments, "dry-run"))
        fprintf(stderr, "Dry run, nothing changed: the index %s would rewrite", index);
    else
        fprintf(stderr, "The index is %s already; rewrote", index);
    fprintf(stderr, " %" PRId64 " file group%s\n", groups, plural(groups));
}

static void print_removal(const lochan_report *report, bool is_dry) {
    int64_t files = lochan_report_count(report, "files_deleted");
    fprintf(stderr, "%s %" PRId64 " file%s, %s", is_dry ? "would delete" : "deleted", files,
            plural(files), text_of_size(lochan_report_count(report, "bytes_deleted")).text);
}

static void summarize_clean(const struct arguments *arguments, const lochan_report *report) {
    bool is_dry = arguments_get(arguments, "dry-run");
    int64_t archived = lochan_report_count(report, "archived");
    if (!archived && !lochan_report_count(report, "files_deleted") &&
        !lochan_report_count(report, "resumed")) {
        fputs("Nothing to clean\n", stderr);
        return;
    }
    fputs(is_dry ? "Dry run, nothing changed: " : "Cleaned: ", stderr);
    print_removal(report, is_dry);
    if (archived)
        fprintf(stderr, "; %s %" PRId64 " instant%s", is_dry ? "would archive" : "archived",
                archived, plural(archived));
    fputc('\n', stderr);
}

static void summarize_savepoint(const struct arguments *arguments, const lochan_report *report) {
    int64_t files = lochan_report_count(report, "files");
    if (arguments_get(arguments, "dry-run"))
        fputs("Dry run, nothing changed\n", stderr);
    else if (arguments_get(arguments, "delete"))
        fprintf(stderr, "Deleted the savepoint %s\n", arguments->operands[1]);
    else
        fprintf(stderr, "The savepoint %s keeps %" PRId64 " file%s\n", arguments->operands[1],
                files, plural(files));
}

static void summarize_undo(const struct arguments *arguments, const lochan_report *report) {
    bool is_dry = arguments_get(arguments, "dry-run");
    int64_t instants = lochan_report_count(report, "instants_undone");
    fprintf(stderr, "%s %" PRId64 " instant%s and ",
            is_dry ? "Dry run, nothing changed: would undo" : "Undid", instants, plural(instants));
    print_removal(report, is_dry);
    fputc('\n', stderr);
}

/* It has one of the two functions. */
struct service {
    report_function *on_table;
    lochan_status (*on_instant)(lochan_table *table, const char *instant,
                                const lochan_options *options, lochan_report **report,
                                lochan_error *err);
    void (*summarize)(const struct arguments *arguments, const lochan_report *report);
};

static lochan_status serve(const struct arguments *arguments, struct service service,
                           const lochan_options *options, lochan_error *err) {
    lochan_table *table = NULL;
    lochan_report *report = NULL;
    if (service.on_table) signals_stop_gently();
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK)
        status = service.on_table
                     ? service.on_table(table, options, &report, err)
                     : service.on_instant(table, arguments->operands[1], options, &report, err);
    if (status == LOCHAN_OK) tell_result(arguments, report, service.summarize);
    if (status == LOCHAN_CANCELLED) fail(err, status, "interrupted; no row was changed");
    lochan_report_free(report);
    lochan_table_close(table);
    return status;
}

lochan_status run_compact(const struct arguments *arguments, lochan_options *options,
                          lochan_error *err) {
    return serve(arguments, (struct service){lochan_compact, NULL, summarize_reorganization},
                 options, err);
}

lochan_status run_cluster(const struct arguments *arguments, lochan_options *options,
                          lochan_error *err) {
    return serve(arguments, (struct service){lochan_cluster, NULL, summarize_reorganization},
                 options, err);
}

lochan_status run_reindex(const struct arguments *arguments, lochan_options *options,
                          lochan_error *err) {
    return serve(arguments, (struct service){lochan_reindex, NULL, summarize_reindex}, options,
                 err);
}

lochan_status run_clean(const struct arguments *arguments, lochan_options *options,
                        lochan_error *err) {
    return serve(arguments, (struct service){lochan_clean, NULL, summarize_clean}, options, err);
}

lochan_status run_savepoint(const struct arguments *arguments, lochan_options *options,
                            lochan_error *err) {
    struct service service = {
        NULL, arguments_get(arguments, "delete") ? lochan_delete_savepoint : lochan_savepoint,
        summarize_savepoint};
    return serve(arguments, service, options, err);
}

lochan_status run_restore(const struct arguments *arguments, lochan_options *options,
                          lochan_error *err) {
    return serve(arguments, (struct service){NULL, lochan_restore, summarize_undo}, options, err);
}

lochan_status run_rollback(const struct arguments *arguments, lochan_options *options,
                           lochan_error *err) {
    return serve(arguments, (struct service){NULL, lochan_rollback, summarize_undo}, options, err);
}
