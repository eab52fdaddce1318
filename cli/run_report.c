/* The commands that print a report. */
#include "messages.h"
#include "render.h"
#include "run.h"

static lochan_status print_report(const struct arguments *arguments, report_function *make,
                                  const lochan_options *options, lochan_error *err) {
    lochan_table *table = NULL;
    lochan_report *report = NULL;
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK) status = make(table, options, &report, err);
    if (status == LOCHAN_OK) status = render_report(arguments, report, err);
    lochan_report_free(report);
    lochan_table_close(table);
    return status;
}

lochan_status run_describe(const struct arguments *arguments, lochan_options *options,
                           lochan_error *err) {
    return print_report(arguments, lochan_describe, options, err);
}

lochan_status run_timeline(const struct arguments *arguments, lochan_options *options,
                           lochan_error *err) {
    return print_report(arguments, lochan_timeline, options, err);
}

lochan_status run_files(const struct arguments *arguments, lochan_options *options,
                        lochan_error *err) {
    return print_report(arguments, lochan_files, options, err);
}

lochan_status run_config(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    lochan_table *table = NULL;
    lochan_options *changes = NULL;
    lochan_report *report = NULL;
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK && arguments->operand_count > 1)
        status = lochan_options_new(&changes, err);
    for (size_t i = 1; i < arguments->operand_count && status == LOCHAN_OK; i++)
        status = options_assign(changes, arguments->operands[i], err);
    if (status == LOCHAN_OK) status = lochan_config(table, changes, options, &report, err);
    if (status == LOCHAN_OK && render_report(arguments, report, err) != LOCHAN_OK) {
        if (changes)
            messages_warn(err->message);
        else
            status = err->status;
    }
    lochan_report_free(report);
    lochan_options_free(changes);
    lochan_table_close(table);
    return status;
}

lochan_status run_inspect(const struct arguments *arguments, lochan_options *options,
                          lochan_error *err) {
    if (arguments_get(arguments, "rows")) return run_file_rows(arguments, options, err);
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct flag *flag = arguments->flags[i].flag;
        if (!command_takes(&commands[COMMAND_DESCRIBE], flag))
            return fail(err, LOCHAN_USAGE, "inspect takes --%s only with --rows", flag->name);
    }
    if (arguments->operand_count > 1)
        return fail(err, LOCHAN_USAGE, "inspect takes several files only with --rows");

    lochan_report *report = NULL;
    lochan_status status = lochan_inspect(arguments->operands[0], options, &report, err);
    if (status == LOCHAN_OK) status = render_report(arguments, report, err);
    lochan_report_free(report);
    return status;
}
