/* The public functions that change a table's properties: create and config. */
#include "api/describe.h"
#include "api/input.h"
#include "api/report.h"
#include "column/schema.h"
#include "commit/transaction.h"
#include "format/avro/schema.h"
#include "metadata/metadata_table.h"
#include "write/write.h"

static lochan_status check_one_schema(const struct call *call, const lochan_input *like,
                                      lochan_error *err) {
    if ((like != NULL) != (call->settings->schema_file != NULL)) return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE, "create needs either --like FILE or --schema FILE.avsc");
}

/* Gives the call's table, which must have none, the schema that the caller asks for. */
static lochan_status adopt_schema(struct call *call, const struct source_list *like,
                                  lochan_error *err) {
    if (like->count) return write_adopt_schema(call->table, like->sources, like->count, err);
    const struct field *schema = NULL;
    TRY(avro_schema_read_file(call->settings->schema_file, &call->table->arena, &schema, err));
    return table_adopt_schema(call->table, schema, err);
}

static lochan_status create_new(struct call *call, const struct source_list *like,
                                lochan_error *err) {
    TRY(adopt_schema(call, like, err));
    TRY(metadata_check_missing(call->table, err));
    if (call->settings->dry_run) return LOCHAN_OK;
    TRY(context_progress(&call->context, "creating", 0, 1, err));
    lochan_status status = commit_save_table(call->table, err);
    if (status == LOCHAN_OK) metadata_catch_up(call->table);
    return status == LOCHAN_CONFLICT ? error_wrap(err, LOCHAN_EXISTS, "the table exists") : status;
}

/* The columns that the caller asks for, typed as a new table would type them. */
static lochan_status wanted_schema(struct call *call, const struct source_list *like,
                                   const struct field **out, lochan_error *err) {
    if (like->count == 0)
        return avro_schema_read_file(call->settings->schema_file, &call->arena, out, err);
    const struct field *input = like->sources[0]->schema;
    for (size_t i = 1; i < like->count; i++)
        TRY(schema_unify(input, like->sources[i]->schema, &call->arena, &input, err));
    struct context silent = CONTEXT_INIT;
    return schema_for_table(&silent, input, &call->arena, out, err);
}

static lochan_status compare_with_existing(struct call *call, const struct source_list *like,
                                           lochan_error *err) {
    const struct field *wanted = NULL, *stored = call->table->schema;
    TRY(wanted_schema(call, like, &wanted, err));
    if (!stored) return error_set(err, LOCHAN_EXISTS, "the table exists, and has no columns yet");

    /* The marker is no column, unless the table made it one. */
    size_t matched = 0;
    for (size_t i = 0; i < wanted->child_count; i++) {
        const struct field *column = &wanted->children[i];
        size_t index = field_match(stored, column->name);
        if (index == FIELD_ABSENT && strcmp(column->name, DELETE_MARKER_COLUMN) == 0) continue;
        if (index == FIELD_ABSENT)
            return error_set(err, LOCHAN_EXISTS, "the table exists, and has no column %s",
                             column->name);
        if (!field_same_type(column, &stored->children[index]))
            return error_set(err, LOCHAN_EXISTS,
                             "the table exists, and its column %s is %s, not %s", column->name,
                             field_type_name(&stored->children[index]).text,
                             field_type_name(column).text);
        matched++;
    }
    if (matched == stored->child_count) return LOCHAN_OK;
    return error_set(err, LOCHAN_EXISTS, "the table exists, and has more columns");
}

/* Opens the table to create it, or if it is there checks the layout against it. */
static lochan_status start_create(struct call *call, const lochan_table *table,
                                  const lochan_options *options, lochan_error *err) {
    lochan_status status = call_start(call, table, options, OPERATION_CREATE, err);
    if (status != LOCHAN_EXISTS) return status;
    call_end(call);
    lochan_options already_warned = options ? *options : (lochan_options){0};
    already_warned.on_warning = NULL;
    status = call_start(call, table, &already_warned, OPERATION_CONFIG, err);
    if (status == LOCHAN_OK && call->table->has_unsaved_properties)
        return error_set(err, LOCHAN_EXISTS,
                         "the table exists, with another index or timeline zone");
    bool differs = status == LOCHAN_REFUSED || status == LOCHAN_UNSUPPORTED;
    return differs ? error_wrap(err, LOCHAN_EXISTS, "the table exists") : status;
}

lochan_status lochan_create(lochan_table *table, lochan_input *like, const lochan_options *options,
                            lochan_report **report, lochan_error *err) {
    if (report) *report = NULL;
    REQUIRE(table);
    struct call call;
    struct source_list input = {0};
    lochan_status status;
    TRY_OR_DONE(start_create(&call, table, options, err));
    TRY_OR_DONE(check_one_schema(&call, like, err));
    if (like) TRY_OR_DONE(source_list_open(&call, like, &input, err));
    bool existed = call.table->exists;
    TRY_OR_DONE((existed ? compare_with_existing : create_new)(&call, &input, err));
    json_t *outcome = json_pack("{sb}", "created", !existed && !call.settings->dry_run);
    report_after_change(&call.context, report_join(outcome, describe_layout(call.table)), report);
done:
    source_list_close(&input);
    call_end(&call);
    return status;
}

/* NULL for want of memory. */
static json_t *report_settings(struct call *call) {
    const struct setting_entry *entries = NULL;
    size_t count = 0;
    if (table_list_settings(call->table, &call->arena, &entries, &count, NULL) != LOCHAN_OK)
        return NULL;
    json_t *settings = json_array();
    for (size_t i = 0; i < count; i++)
        report_append(&settings,
                      json_pack("{so so ss}", "name", report_text(entries[i].name), "value",
                                report_text(entries[i].value), "origin", entries[i].origin));
    return json_pack("{so}", "settings", settings);
}

lochan_status lochan_config(lochan_table *table, const lochan_options *changes,
                            const lochan_options *options, lochan_report **report,
                            lochan_error *err) {
    if (report) *report = NULL;
    REQUIRE(table);
    struct call call;
    lochan_status status;
    TRY_OR_DONE(call_start(&call, table, options, OPERATION_CONFIG, err));
    if (changes && changes->values.entries.size) {
        TRY_OR_DONE(table_configure(call.table, &changes->values, err));
        /* Dropping a partition also resets the settings that asked for it. */
        TRY_OR_DONE(metadata_configure(call.table, &changes->values, err));
        report_after_change(&call.context, report_settings(&call), report);
    } else {
        status = report_finish(report_settings(&call), report, err);
    }
done:
    call_end(&call);
    return status;
}
