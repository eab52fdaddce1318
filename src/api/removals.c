/* The public functions that delete a table's files, or keep them from being deleted. */
#include "api/call.h"
#include "api/report.h"
#include "metadata/metadata_table.h"
#include "service/archive.h"
#include "service/clean.h"
#include "service/undo.h"

static json_t *report_names(const struct name_set *set) {
    json_t *names = json_array();
    for (size_t i = 0; i < name_set_count(set); i++)
        report_append(&names, report_bytes(name_set_get(set, i)));
    return names;
}

/* Moves `own`, the fields of the one kind of operation. */
static json_t *report_removal(const struct table *table, const char *instant,
                              const char *completion, const struct removal *removal, json_t *own) {
    // clang-format off
    json_t *report = json_pack("{so so so so so sb}",
                               "instant", report_time(instant),
                               "completion", report_time(completion),
                               "files_deleted", report_count(name_set_count(&removal->paths)),
                               "bytes_deleted", report_count(removal->bytes),
                               "paths", report_names(&removal->paths),
                               "dry_run", table->settings.dry_run);
    // clang-format on
    return report_join(report, own);
}

static lochan_status start(struct call *call, const lochan_table *table,
                           const lochan_options *options, lochan_error *err) {
    TRY(call_start(call, table, options, OPERATION_SERVICE, err));
    return call_refuse_scan_options(call, err);
}

lochan_status lochan_clean(lochan_table *table, const lochan_options *options,
                           lochan_report **report, lochan_error *err) {
    if (report) *report = NULL;
    REQUIRE(table);
    struct call call;
    struct clean_result result = {0};
    struct archive_outcome archival;
    lochan_status status;
    TRY_OR_DONE(start(&call, table, options, err));
    TRY_OR_DONE(clean_table(call.table, &result, err));
    TRY_OR_DONE(archive_run(call.table, call.settings->dry_run, &archival, err));
    if (*archival.blocker) context_warn(&call.context, "archival stops at %s", archival.blocker);
    json_t *own = json_pack("{so so}", "resumed", report_count(result.resumed), "archived",
                            report_count(archival.instants));
    report_after_change(
        &call.context,
        report_removal(call.table, result.instant, result.completion, &result.removal, own),
        report);
done:
    removal_release(&result.removal);
    call_end(&call);
    return status;
}

static json_t *report_undo(const struct table *table, const struct undo_result *result) {
    return report_removal(table, result->instant, result->completion, &result->removal,
                          json_pack("{so so}", "instants_undone",
                                    report_count(name_set_count(&result->undone)), "undone",
                                    report_names(&result->undone)));
}

static json_t *report_savepoint(const struct table *table, const struct undo_result *result) {
    return json_pack("{so so so sb}", "instant", report_time(result->instant), "completion",
                     report_time(result->completion), "files", report_count(result->saved_files),
                     "dry_run", table->settings.dry_run);
}

static lochan_status run_on_instant(lochan_table *table, undo_function *operation,
                                    json_t *(*describe)(const struct table *,
                                                        const struct undo_result *),
                                    const char *instant, const lochan_options *options,
                                    lochan_report **report, lochan_error *err) {
    if (report) *report = NULL;
    REQUIRE(table);
    REQUIRE(instant);
    struct call call;
    struct undo_result result = {0};
    lochan_status status = start(&call, table, options, err);
    if (status == LOCHAN_OK) status = operation(call.table, instant, &result, err);
    if (status == LOCHAN_OK && name_set_count(&result.undone)) metadata_catch_up(call.table);
    if (status == LOCHAN_OK)
        report_after_change(&call.context, describe(call.table, &result), report);
    undo_result_release(&result);
    call_end(&call);
    return status;
}

lochan_status lochan_savepoint(lochan_table *table, const char *instant,
                               const lochan_options *options, lochan_report **report,
                               lochan_error *err) {
    return run_on_instant(table, savepoint_create, report_savepoint, instant, options, report, err);
}

lochan_status lochan_delete_savepoint(lochan_table *table, const char *instant,
                                      const lochan_options *options, lochan_report **report,
                                      lochan_error *err) {
    return run_on_instant(table, savepoint_delete, report_savepoint, instant, options, report, err);
}

lochan_status lochan_restore(lochan_table *table, const char *instant,
                             const lochan_options *options, lochan_report **report,
                             lochan_error *err) {
    return run_on_instant(table, restore_table, report_undo, instant, options, report, err);
}

lochan_status lochan_rollback(lochan_table *table, const char *instant,
                              const lochan_options *options, lochan_report **report,
                              lochan_error *err) {
    return run_on_instant(table, rollback_instant, report_undo, instant, options, report, err);
}
