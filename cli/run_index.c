/* The commands that show how the indexes do on a batch. */
#include "advice.h"
#include "chart.h"
#include "messages.h"
#include "render.h"
#include "run.h"
#include "signals.h"

static void print_step(const lochan_report *report, const char *path, const char *words) {
    int64_t count = lochan_report_count(report, path);
    if (count >= 0) fprintf(stderr, "%9s %s\n", text_of_count(count).text, words);
}

void summarize_locate(const lochan_report *report) {
    static const char *const verdicts[][2] = {
        {"verdicts.insert", "to insert"}, {"verdicts.update", "to update"},
        {"verdicts.move", "to move"},     {"verdicts.delete", "to delete"},
        {"verdicts.ignored", "ignored"},  {"verdicts.not_found", "not found"}};
    int64_t keys = lochan_report_count(report, "keys");
    const char *separator = ": ";
    fprintf(stderr, "%s key%s", text_of_count(keys).text, plural(keys));
    for (size_t i = 0; i < sizeof verdicts / sizeof *verdicts; i++) {
        int64_t count = lochan_report_count(report, verdicts[i][0]);
        if (count <= 0) continue;
        fprintf(stderr, "%s%s %s", separator, text_of_count(count).text, verdicts[i][1]);
        separator = ", ";
    }
    json_t *object = json_loads(lochan_report_json(report), 0, NULL);
    const json_t *seconds = json_object_get(json_object_get(object, "index"), "seconds");
    fprintf(stderr, "\nThe %s index took %s and read %s\n",
            lochan_report_text(report, "index.kind"),
            text_of_seconds(json_number_value(seconds)).text,
            text_of_size(lochan_report_count(report, "index.bytes_read")).text);
    json_decref(object);
    print_step(report, "index.files_considered", "files considered");
    print_step(report, "index.files_after_ranges", "left after key ranges");
    print_step(report, "index.files_after_filters", "left after bloom filters");
    print_step(report, "index.files_read", "read");
    print_step(report, "index.false_positives", "false positives");
}

static lochan_status print_advice(const lochan_report *report, lochan_error *err) {
    json_t *object = json_loads(lochan_report_json(report), JSON_ALLOW_NUL, NULL);
    if (!object) return fail(err, LOCHAN_NO_MEMORY, "out of memory");
    messages_clear_progress();
    advice_print(object);
    json_decref(object);
    return render_flush(err);
}

lochan_status run_advise(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    if (arguments_get(arguments, "sample") && !arguments_get(arguments, "replay"))
        return fail(err, LOCHAN_USAGE, "--sample needs --replay");
    lochan_table *table = NULL;
    lochan_input *input = NULL;
    lochan_report *report = NULL;
    /* So that an interrupted run removes its scratch folder. */
    signals_stop_gently();
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK)
        status = input_of_files(arguments->operands + 1, arguments->operand_count - 1, &input, err);
    if (status == LOCHAN_OK) status = lochan_advise(table, input, options, &report, err);
    if (status == LOCHAN_OK)
        status = arguments_get(arguments, "json") ? render_report(arguments, report, err)
                                                  : print_advice(report, err);
    lochan_report_free(report);
    lochan_input_free(input);
    lochan_table_close(table);
    return status;
}
