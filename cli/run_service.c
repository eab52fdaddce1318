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

static lochan_status reorganize(const struct arguments *arguments, report_function *service,
                                const lochan_options *options, lochan_error *err) {
    lochan_table *table = NULL;
    lochan_report *report = NULL;
    signals_stop_gently();
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK) status = service(table, options, &report, err);
    if (status == LOCHAN_OK) tell_result(arguments, report, summarize_reorganization);
    if (status == LOCHAN_CANCELLED) fail(err, status, "interrupted; no row was changed");
    lochan_report_free(report);
    lochan_table_close(table);
    return status;
}

lochan_status run_compact(const struct arguments *arguments, const lochan_options *options,
                          lochan_error *err) {
    return reorganize(arguments, lochan_compact, options, err);
}

lochan_status run_cluster(const struct arguments *arguments, const lochan_options *options,
                          lochan_error *err) {
    return reorganize(arguments, lochan_cluster, options, err);
}
