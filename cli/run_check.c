/* The command that looks for damage. */
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "messages.h"
#include "render.h"
#include "run.h"
#include "signals.h"
#include "text.h"

/* A thousand lost files must not hide a finding of another kind. */
enum { MOST_SHOWN_OF_A_KIND = 20 };

static const char *text_of(const json_t *object, const char *member) {
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

static const char *words_for(const char *repair) {
    static const char *const words[][2] = {
        {"mark_partition", "write the partition's marker"},
        {"set_aside", "move the file into .hoodie/.aux/lochan_orphans"},
        {"roll_back", "roll it back"},
        {"stop_folder_pruning", "store lochan.scan.prune.folders=false"},
        {"rebuild_metadata", "build the metadata table afresh"},
    };
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (!strcmp(words[i][0], repair)) return words[i][1];
    return repair;
}

static void print_finding(FILE *to, const json_t *finding) {
    const char *place = text_of(finding, "place"), *repair = text_of(finding, "repair");
    int64_t others = json_integer_value(json_object_get(finding, "count")) - 1;
    fprintf(to, "%s: ", text_of(finding, "kind"));
    text_print(to, *place ? place : ".", SIZE_MAX);
    fputs("\n  ", to);
    text_print(to, text_of(finding, "message"), SIZE_MAX);
    if (others > 0) fprintf(to, " (and %" PRId64 " more)", others);
    if (*repair)
        fprintf(to, "\n  --repair will %s.\n", words_for(repair));
    else
        fprintf(to, "\n  %s\n", text_of(finding, "advice"));
}

static void print_findings(FILE *to, const json_t *findings) {
    size_t count = json_array_size(findings);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *kind = text_of(json_array_get(findings, first), "kind");
        for (; end < count && !strcmp(text_of(json_array_get(findings, end), "kind"), kind); end++)
            if (end - first < MOST_SHOWN_OF_A_KIND)
                print_finding(to, json_array_get(findings, end));
        if (end - first > MOST_SHOWN_OF_A_KIND)
            fprintf(to, "%s: %zu more, which --json lists\n", kind,
                    end - first - MOST_SHOWN_OF_A_KIND);
    }
}

static void show_plan(void *user, const lochan_report *report) {
    (void)user;
    json_t *all = json_loads(lochan_report_json(report), 0, NULL);
    messages_clear_progress();
    print_findings(stderr, json_object_get(all, "findings"));
    fputs("Repairing, and checking again\n", stderr);
    json_decref(all);
}

static void summarize(const json_t *all, const lochan_report *report) {
    int64_t files = lochan_report_count(report, "files"),
            rows = lochan_report_count(report, "rows");
    size_t left = json_array_size(json_object_get(all, "findings"));
    size_t repaired = json_array_size(json_object_get(all, "repaired"));
    const json_t *unchecked = json_object_get(all, "unchecked");
    for (size_t i = 0; i < json_array_size(unchecked); i++) {
        fputs("Not checked: ", stderr);
        text_print(stderr, json_string_value(json_array_get(unchecked, i)), SIZE_MAX);
        fputc('\n', stderr);
    }
    fprintf(stderr, "Checked %" PRId64 " row%s in %" PRId64 " file%s: ", rows, plural(rows), files,
            plural(files));
    if (repaired) fprintf(stderr, "%zu repaired, ", repaired);
    if (left)
        fprintf(stderr, "%zu finding%s", left, plural((int64_t)left));
    else
        fputs("no damage", stderr);
    fputs(repaired ? " left\n" : "\n", stderr);
}

static lochan_status print_result(const struct arguments *arguments, const lochan_report *report,
                                  lochan_error *err) {
    messages_clear_progress();
    if (arguments_get(arguments, "json")) return render_report(arguments, report, err);
    json_t *all = json_loads(lochan_report_json(report), 0, NULL);
    if (!all) return fail(err, LOCHAN_NO_MEMORY, "out of memory");
    print_findings(stdout, json_object_get(all, "findings"));
    lochan_status status = render_flush(err);
    if (messages_wanted(arguments)) summarize(all, report);
    json_decref(all);
    return status;
}

lochan_status run_check(const struct arguments *arguments, lochan_options *options,
                        lochan_error *err) {
    lochan_table *table = NULL;
    lochan_report *report = NULL;
    signals_stop_gently();
    if (messages_wanted(arguments)) lochan_options_on_report(options, show_plan, NULL);
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK) status = lochan_check(table, options, &report, err);
    if (status == LOCHAN_OK) status = print_result(arguments, report, err);
    if (status == LOCHAN_OK && lochan_report_count(report, "damaged"))
        status = fail_quietly(err, LOCHAN_CORRUPT);
    lochan_report_free(report);
    lochan_table_close(table);
    return status;
}
