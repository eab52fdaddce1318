/* The commands that print rows. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "destination.h"
#include "messages.h"
#include "render.h"
#include "run.h"

struct target {
    const char *path; /* NULL for standard output */
    const char *format;
};

/* Leaves `format` as it is for a name with no extension. */
static lochan_status format_from_name(const char *path, const char **format, lochan_error *err) {
    static const char *const extensions[][2] = {
        {".csv", "csv"},    {".jsonl", "jsonl"},     {".ndjson", "jsonl"},
        {".json", "jsonl"}, {".parquet", "parquet"}, {".txt", "table"},
    };
    const char *extension = strrchr(path, '.');
    if (!extension || strchr(extension, '/')) return LOCHAN_OK;
    for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++) {
        if (strcasecmp(extension, extensions[i][0]) != 0) continue;
        *format = extensions[i][1];
        return LOCHAN_OK;
    }
    return fail(err, LOCHAN_USAGE, "cannot tell a format from the name %s; give --format", path);
}

static lochan_status choose_target(const struct arguments *arguments, struct target *out,
                                   lochan_error *err) {
    const char *path = arguments_get(arguments, "output");
    const char *format = arguments_get(arguments, "format");
    bool json = arguments_get(arguments, "json");
    if (path && !*path) return fail(err, LOCHAN_USAGE, "-o needs a file's name");
    if (path && strcmp(path, "-") == 0) path = NULL;
    if (json && !path && format && strcmp(format, "jsonl") != 0)
        return fail(err, LOCHAN_USAGE, "--json prints JSON Lines; --format %s needs -o", format);

    const char *usual = json ? "jsonl" : !path && isatty(STDOUT_FILENO) ? "table" : "csv";
    *out = (struct target){path, format ? format : usual};
    return path && !format ? format_from_name(path, &out->format, err) : LOCHAN_OK;
}

static lochan_status tell_counts(const struct arguments *arguments, struct target target,
                                 const lochan_report *report, lochan_error *err) {
    if (target.path && arguments_get(arguments, "json"))
        return render_report(arguments, report, err);
    messages_clear_progress();
    /* It is a result, so --quiet does not hide it. */
    const char *resume_point = lochan_report_text(report, "resume_point");
    if (resume_point) fprintf(stderr, "resume with --since %s\n", resume_point);
    if (!messages_wanted(arguments)) return LOCHAN_OK;
    if (command_is(arguments->command, COMMAND_LOCATE)) {
        summarize_locate(report);
        return LOCHAN_OK;
    }
    int64_t rows = lochan_report_count(report, "rows");
    int64_t files = lochan_report_count(report, "files_considered");
    fprintf(stderr, "%" PRId64 " row%s from %" PRId64 " of %" PRId64 " file%s\n", rows,
            plural(rows), lochan_report_count(report, "files_read"), files, plural(files));
    return LOCHAN_OK;
}

/* What follows the rows is `funnel`, or if that is NULL their count. */
static lochan_status print_rows(const struct arguments *arguments, struct target target,
                                lochan_rows *rows, const lochan_report *funnel, lochan_error *err) {
    struct destination destination;
    lochan_report *report = NULL;
    lochan_status status = destination_open(target.path, &destination, err);
    if (status == LOCHAN_OK)
        status = lochan_rows_write(rows, target.format, destination.descriptor, &report, err);
    if (status == LOCHAN_OK) status = destination_keep(&destination, err);
    if (status == LOCHAN_OK)
        status = tell_counts(arguments, target, funnel ? funnel : report, err);
    else if (status == LOCHAN_IO && render_reader_left(destination.descriptor))
        status = LOCHAN_OK;
    destination_close(&destination);
    lochan_report_free(report);
    return status;
}

lochan_status run_scan(const struct arguments *arguments, lochan_options *options,
                       lochan_error *err) {
    struct target target = {0};
    lochan_table *table = NULL;
    lochan_rows *rows = NULL;
    lochan_status status = choose_target(arguments, &target, err);
    if (status == LOCHAN_OK) status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK)
        status = command_is(arguments->command, COMMAND_GET)
                     ? lochan_get(table, arguments->operands + 1, arguments->operand_count - 1,
                                  options, &rows, err)
                     : lochan_scan(table, options, &rows, err);
    if (status == LOCHAN_OK) status = print_rows(arguments, target, rows, NULL, err);
    lochan_rows_free(rows);
    lochan_table_close(table);
    return status;
}

lochan_status run_file_rows(const struct arguments *arguments, lochan_options *options,
                            lochan_error *err) {
    struct target target = {0};
    lochan_input *input = NULL;
    lochan_rows *rows = NULL;
    lochan_status status = choose_target(arguments, &target, err);
    if (status == LOCHAN_OK)
        status = input_of_files(arguments->operands, arguments->operand_count, &input, err);
    if (status == LOCHAN_OK) status = lochan_read(input, options, &rows, err);
    if (status == LOCHAN_OK) status = print_rows(arguments, target, rows, NULL, err);
    lochan_rows_free(rows);
    lochan_input_free(input);
    return status;
}

lochan_status run_locate(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    struct target target = {0};
    lochan_table *table = NULL;
    lochan_input *input = NULL;
    lochan_rows *rows = NULL;
    lochan_report *funnel = NULL;
    lochan_status status = choose_target(arguments, &target, err);
    if (status == LOCHAN_OK) status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK) status = input_of_files(arguments->operands + 1, 1, &input, err);
    if (status == LOCHAN_OK) status = lochan_locate(table, input, options, &rows, &funnel, err);
    if (status == LOCHAN_OK) status = print_rows(arguments, target, rows, funnel, err);
    lochan_report_free(funnel);
    lochan_rows_free(rows);
    lochan_input_free(input);
    lochan_table_close(table);
    return status;
}
