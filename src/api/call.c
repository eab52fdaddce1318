#include "api/call.h"

#include "base/memory.h"
#include "commit/companion.h"
#include "index/hbase/hbase.h"
#include "index/state/state.h"
#include "metadata/metadata_table.h"
#include "table/budget.h"
#include "table/lock.h"
#include "table/properties_file.h"

lochan_status call_take_options(struct call *call, const lochan_options *options,
                                lochan_error *err) {
    *call = (struct call){.context = CONTEXT_INIT};
    if (!options) return LOCHAN_OK;
    call->context.on_warning = options->on_warning;
    call->context.warning_user = options->warning_user;
    call->context.on_progress = options->on_progress;
    call->context.progress_user = options->progress_user;
    return properties_set_all(&call->options, &options->values, err);
}

lochan_status call_attach_companions(struct table *table, lochan_error *err) {
    TRY(metadata_attach(table, err));
    TRY(state_index_attach(table, err));
    return hbase_attach(table, err);
}

lochan_status call_start(struct call *call, const lochan_table *table,
                         const lochan_options *options, enum operation operation,
                         lochan_error *err) {
    TRY(call_take_options(call, options, err));
    TRY(storage_open(table->location, &call->storage, err));
    TRY(table_open(&call->context, call->storage, &call->options, operation, &call->table, err));
    call->settings = &call->table->settings;
    lock_foresee(call->table);
    TRY(call_attach_companions(call->table, err));
    return pool_open(budget_threads(call->settings), &call->context.pool, err);
}

lochan_status call_start_rehearsal(struct call *call, const lochan_table *table,
                                   const lochan_options *options, lochan_error *err) {
    lochan_status status = call_start(call, table, options, OPERATION_UPSERT, err);
    /* An upsert would have gone on to create it. */
    if (call->storage && (!call->table || !call->table->exists)) {
        struct properties found = {0};
        lochan_status read = properties_file_read(call->storage, &found, NULL);
        properties_release(&found);
        if (call->table || read == LOCHAN_NOT_FOUND)
            return error_set(err, LOCHAN_NOT_FOUND, "there is no table at %s", table->location);
    }
    if (status != LOCHAN_OK || !call->table) return status;
    call->table->settings.dry_run = true;
    call->table->settings.batch_id = NULL;
    return call_refuse_scan_options(call, err);
}

lochan_status call_start_without_table(struct call *call, const lochan_options *options,
                                       lochan_error *err) {
    TRY(call_take_options(call, options, err));
    struct settings *settings = arena_alloc(&call->arena, 1, sizeof *settings);
    if (!settings) return error_no_memory(err);
    TRY(settings_without_table(&call->context, &call->options, OPERATION_READ, &call->arena,
                               settings, err));
    call->settings = settings;
    return pool_open(budget_threads(settings), &call->context.pool, err);
}

void call_end(struct call *call) {
    companions_close(call->table);
    table_close(call->table);
    storage_close(call->storage);
    pool_close(call->context.pool);
    properties_release(&call->options);
    arena_release(&call->arena);
}

lochan_status call_refuse_scan_options(const struct call *call, lochan_error *err) {
    const struct settings *settings = call->settings;
    const struct query_settings *query = &settings->query;
    if (query->as_of || query->since || query->until)
        return error_set(err, LOCHAN_USAGE,
                         "the options as-of, since and until are only for a scan");
    if (!settings->columns && !settings->where && settings->limit == UINT64_MAX) return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE, "the options columns, where and limit are only for a scan");
}

lochan_status lochan_table_open(const char *location, lochan_table **out, lochan_error *err) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(location);
    if (!*location) return error_set(err, LOCHAN_USAGE, "the table's location is empty");

    /* The absolute location keeps its meaning if the program changes its folder. */
    struct storage *storage = NULL;
    TRY(storage_open(location, &storage, err));
    lochan_table *table = mem_calloc(1, sizeof *table);
    if (table) table->location = mem_strdup(storage_location(storage));
    storage_close(storage);
    if (!table || !table->location) {
        mem_free(table);
        return error_no_memory(err);
    }
    *out = table;
    return LOCHAN_OK;
}

const char *lochan_table_location(const lochan_table *table) {
    return table ? table->location : NULL;
}

void lochan_table_close(lochan_table *table) {
    if (!table) return;
    mem_free(table->location);
    mem_free(table);
}
