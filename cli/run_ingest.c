/* The command that applies a stream of changes. */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "messages.h"
#include "run.h"
#include "signals.h"

/* How often a status is logged where there is no terminal to redraw it on. */
enum { LOG_PAUSE_SECONDS = 10 };

static double commit_seconds(const lochan_report *report) {
    json_t *all = json_loads(lochan_report_json(report), 0, NULL);
    double seconds =
        json_number_value(json_object_get(json_object_get(all, "commit_seconds"), "last"));
    json_decref(all);
    return seconds;
}

static void show_status(void *user, const lochan_report *report) {
    time_t *logged_at = user;
    bool redraws = isatty(STDERR_FILENO);
    if (!redraws && time(NULL) - *logged_at < LOG_PAUSE_SECONDS) return;
    *logged_at = time(NULL);
    char lag[32] = "", line[160];
    if (lochan_report_count(report, "lag") >= 0)
        snprintf(lag, sizeof lag, ", lag %" PRId64, lochan_report_count(report, "lag"));
    snprintf(line, sizeof line,
             "%" PRId64 " changes/s%s, %" PRId64 " commits (last %.0f ms), %" PRId64 " uncompacted",
             lochan_report_count(report, "changes_per_second"), lag,
             lochan_report_count(report, "commits"), commit_seconds(report) * 1000,
             lochan_report_count(report, "compaction.delta_commits"));
    if (redraws)
        messages_show_line(line);
    else
        fprintf(stderr, "%s\n", line);
}

static int ask_for_signal(void *user, const char *stage, uint64_t done, uint64_t total) {
    (void)user, (void)stage, (void)done, (void)total;
    return signals_want_stop();
}

static void summarize(const struct arguments *arguments, const lochan_report *report) {
    static const char *const asides[][2] = {{"skipped", "skipped"}, {"dead_letters", "set aside"}};
    int64_t changes = lochan_report_count(report, "changes"),
            commits = lochan_report_count(report, "commits");
    if (arguments_get(arguments, "reset")) {
        fputs("The next ingest begins at the new position\n", stderr);
        return;
    }
    fprintf(stderr, "Applied %" PRId64 " change%s in %" PRId64 " commit%s", changes,
            plural(changes), commits, plural(commits));
    for (size_t i = 0; i < sizeof asides / sizeof *asides; i++) {
        int64_t count = lochan_report_count(report, asides[i][0]);
        if (count > 0)
            fprintf(stderr, "; %" PRId64 " message%s %s", count, plural(count), asides[i][1]);
    }
    fputc('\n', stderr);
}

lochan_status run_ingest(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    if (!arguments_get(arguments, "from"))
        return fail(err, LOCHAN_USAGE, "ingest needs --from SOURCE");
    time_t logged_at = time(NULL);
    lochan_table *table = NULL;
    lochan_report *report = NULL;
    lochan_options_on_progress(options, ask_for_signal, NULL);
    if (messages_wanted(arguments)) lochan_options_on_report(options, show_status, &logged_at);
    signals_stop_gently();
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK)
        status = lochan_ingest(table, arguments_get(arguments, "from"), options, &report, err);
    if (status == LOCHAN_OK) tell_result(arguments, report, summarize);
    lochan_report_free(report);
    lochan_table_close(table);
    return status;
}
