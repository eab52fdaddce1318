/* The commands that create a table or commit to it. */
#include <inttypes.h>

#include "messages.h"
#include "render.h"
#include "run.h"
#include "signals.h"
#include "text.h"

typedef lochan_status write_function(lochan_table *table, lochan_input *rows,
                                     const lochan_options *options, lochan_report **report,
                                     lochan_error *err);

lochan_status input_of_files(const char *const *paths, size_t count, lochan_input **out,
                             lochan_error *err) {
    lochan_status status = lochan_input_new(out, err);
    for (size_t i = 0; i < count && status == LOCHAN_OK; i++)
        status = lochan_input_add_file(*out, paths[i], err);
    return status;
}

static void print_counts(const lochan_report *report) {
    static const char *const counts[][2] = {
        {"inserted", "inserted"},        {"updated", "updated"}, {"moved", "of them moved"},
        {"deleted", "deleted"},          {"ignored", "ignored"}, {"not_found", "not found"},
        {"appended", "appended to logs"}};
    bool printed = false;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        int64_t count = lochan_report_count(report, counts[i][0]);
        if (count <= 0) continue;
        fprintf(stderr, "%s%" PRId64 " %s", printed ? ", " : "", count, counts[i][1]);
        printed = true;
    }
    if (!printed) fputs("no rows", stderr);
    const char *opening = " (unknown: ";
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        if (lochan_report_count(report, counts[i][0]) >= 0) continue;
        fprintf(stderr, "%s%s", opening, counts[i][1]);
        opening = ", ";
    }
    if (*opening == ',') fputc(')', stderr);
}

static void summarize_write(const lochan_report *report) {
    const char *instant = lochan_report_text(report, "instant");
    if (lochan_report_count(report, "repeated") == 1) {
        fprintf(stderr, "Nothing to do: this batch was committed at %s\n", instant);
    } else if (instant) {
        int64_t files = lochan_report_count(report, "files_written");
        fprintf(stderr, "Committed %s: ", instant);
        print_counts(report);
        fprintf(stderr, "; wrote %" PRId64 " file%s, %s\n", files, plural(files),
                text_of_size(lochan_report_count(report, "bytes_written")).text);
    } else {
        bool dry_run = lochan_report_count(report, "dry_run") == 1;
        fputs(dry_run ? "Dry run, nothing changed: " : "Nothing to commit: ", stderr);
        print_counts(report);
        fputc('\n', stderr);
    }
}

static void summarize_create(const lochan_report *report) {
    bool created = lochan_report_count(report, "created") == 1;
    fputs(created ? "Created " : "Nothing to do: the same table is already at ", stderr);
    text_print(stderr, lochan_report_text(report, "location"), SIZE_MAX);
    fputc('\n', stderr);
}

static void summarize_change(const struct arguments *arguments, const lochan_report *report) {
    (command_is(arguments->command, COMMAND_CREATE) ? summarize_create : summarize_write)(report);
}

/* The table has changed, so a result that cannot be printed is no failure. */
void tell_result(const struct arguments *arguments, const lochan_report *report,
                 void (*summarize)(const struct arguments *, const lochan_report *)) {
    lochan_error unprinted;
    messages_clear_progress();
    if (arguments_get(arguments, "json")) {
        if (render_report(arguments, report, &unprinted) != LOCHAN_OK)
            messages_warn(unprinted.message);
    } else if (report && messages_wanted(arguments)) {
        summarize(arguments, report);
    }
}

static lochan_status change_table(const struct arguments *arguments, write_function *write,
                                  const char *const *paths, size_t path_count,
                                  const lochan_options *options, lochan_error *err) {
    const char *condition = arguments_get(arguments, "where");
    lochan_table *table = NULL;
    lochan_input *input = NULL;
    lochan_report *report = NULL;
    signals_stop_gently();
    lochan_status status = lochan_table_open(arguments->operands[0], &table, err);
    if (status == LOCHAN_OK && path_count) status = input_of_files(paths, path_count, &input, err);
    if (status == LOCHAN_OK)
        status = condition ? lochan_delete_where(table, condition, options, &report, err)
                           : write(table, input, options, &report, err);
    if (status == LOCHAN_OK) tell_result(arguments, report, summarize_change);
    if (status == LOCHAN_CANCELLED) fail(err, status, "interrupted; no row was changed");
    lochan_report_free(report);
    lochan_input_free(input);
    lochan_table_close(table);
    return status;
}

static lochan_status write_files(const struct arguments *arguments, write_function *write,
                                 const lochan_options *options, lochan_error *err) {
    return change_table(arguments, write, arguments->operands + 1, arguments->operand_count - 1,
                        options, err);
}

lochan_status run_create(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    const char *like = arguments_get(arguments, "like");
    return change_table(arguments, lochan_create, &like, like != NULL, options, err);
}

lochan_status run_upsert(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    return write_files(arguments, lochan_upsert, options, err);
}

lochan_status run_insert(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    return write_files(arguments, lochan_insert, options, err);
}

lochan_status run_overwrite(const struct arguments *arguments, lochan_options *options,
                            lochan_error *err) {
    return write_files(arguments, lochan_overwrite, options, err);
}

lochan_status run_delete(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err) {
    if ((arguments->operand_count > 1) == (arguments_get(arguments, "where") != NULL))
        return fail(err, LOCHAN_USAGE, "delete needs either files of keys or --where");
    return write_files(arguments, lochan_delete, options, err);
}
