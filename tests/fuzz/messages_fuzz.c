/* Canal's and Debezium's messages, one on each line, on their way to rows of a table. The table is
 * never saved. */
#include "ingest/changes.h"
#include "ingest/source_table.h"
#include "support/harness.h"

struct stream {
    struct json_reader json;
    struct table_filter filter;
    struct target target;
    struct row_reader reader;
    struct buffer rows;
};

static lochan_status take(struct stream *stream, struct bytes line, lochan_error *err) {
    const struct json_token *value;
    struct change_event event;
    bool is_wanted, lacks = false;
    TRY(json_reader_parse(&stream->json, line, &value, err));
    TRY(event_read(INPUT_DETECT, value, NULL, &event, err));
    if (event.kind == CHANGE_NONE || event.kind == CHANGE_TRUNCATE) return LOCHAN_OK;
    TRY(table_filter_test(&stream->filter, &event, &is_wanted, err));
    if (!event.row_count) return LOCHAN_OK;
    TRY(row_reader_read(&stream->reader, &event, true, &lacks, err));
    const struct batch *rows = &stream->reader.rows;
    for (size_t row = 0; row < rows->row_count; row++) fuzz_spell_row(rows, row, &stream->rows);
    struct changes changes = {0};
    lochan_status status = changes_add(&changes, &stream->reader, &(struct message){.value = line},
                                       event.position, err);
    changes_release(&changes);
    return status;
}

/* A table without a schema takes its columns from the first message. */
static bool take_all(struct bytes input, struct storage *storage, const struct field *schema) {
    struct context context = CONTEXT_INIT;
    struct properties options = {0};
    struct stream stream = {0};
    struct table *table;
    MUST(properties_set(&options, "hoodie.datasource.write.recordkey.field", "id", &fuzz_error));
    MUST(properties_set(&options, "hoodie.datasource.write.partitionpath.field", "p", &fuzz_error));
    MUST(table_open(&context, storage, &options, OPERATION_UPSERT, &table, &fuzz_error));
    if (schema) MUST(table_adopt_schema(table, schema, &fuzz_error));
    stream.target.table = table;
    stream.reader.target = &stream.target;
    stream.reader.values.settings = &table->settings.ingest;
    MUST(target_start(&stream.target, &fuzz_error));
    bool is_sound = true;
    while (is_sound && input.size)
        is_sound = fuzz_accepts(take(&stream, fuzz_take_until(&input, '\n'), &fuzz_error));
    buffer_release(&stream.rows);
    row_reader_release(&stream.reader);
    target_release(&stream.target);
    table_filter_release(&stream.filter);
    json_reader_release(&stream.json);
    table_close(table);
    properties_release(&options);
    return is_sound;
}

bool fuzz_one(struct bytes input) {
    struct storage *storage;
    MUST(storage_open("/nonexistent/changes", &storage, &fuzz_error));
    bool fits_new_table = take_all(input, storage, NULL);
    bool fits_old_table = take_all(input, storage, &fuzz_schema);
    storage_close(storage);
    return fits_new_table || fits_old_table;
}
