/* Parquet in its standard shape, for any reader. */
#include "format/output/output.h"

#include "column/cast.h"
#include "format/parquet/writer.h"

/* No file stores TYPE_NULL, so such fields become strings. `field` is a private deep copy. Returns
 * whether there were any. */
static bool replace_null_types(struct field *field) {
    bool replaced = field->type == TYPE_NULL;
    if (replaced) field->type = TYPE_STRING;
    for (size_t i = 0; i < field->child_count; i++)
        replaced |= replace_null_types((struct field *)&field->children[i]);
    return replaced;
}

/* Rows pass through `converted` unless it is NULL. */
static lochan_status copy_rows(struct output *output, struct parquet_writer *writer,
                               struct parquet_input *inputs, struct batch *converted,
                               lochan_error *err) {
    struct row_cursor cursor = {.source = output->source};
    struct batch read = {0};
    const struct batch *rows = converted ? converted : &read;
    lochan_status status;
    TRY_OR_DONE(batch_init(&read, output->source->schema, err));
    for (;;) {
        TRY_OR_DONE(row_cursor_next(&cursor, &read, err));
        if (read.row_count == 0) break;
        if (converted) TRY_OR_DONE(batch_conform(&read, converted, CONFORM_INPUT, err));
        for (size_t i = 0; i < rows->schema->child_count; i++) inputs[i].column = &rows->columns[i];
        TRY_OR_DONE(parquet_writer_append(writer, inputs, 0, rows->row_count, err));
        TRY_OR_DONE(output_count_rows(output, rows->row_count, err));
    }
done:
    row_part_close(cursor.part);
    batch_release(&read);
    return status;
}

lochan_status output_parquet(struct output *output, lochan_error *err) {
    static const struct parquet_write_options options = {
        .codec = PARQUET_ZSTD, .codec_level = 1, .root_name = "schema"};
    if (output->is_terminal)
        return error_set(err, LOCHAN_USAGE, "Parquet is not for a terminal: name a file with -o");

    struct arena arena = {0};
    struct field schema;
    struct batch converted = {0};
    struct parquet_writer *writer = NULL;
    struct parquet_input *inputs =
        arena_alloc(&arena, output->source->schema->child_count, sizeof *inputs);
    lochan_status status;
    TRY_OR_DONE(inputs ? field_copy(output->source->schema, &arena, &schema, err)
                       : error_no_memory(err));
    bool converts = replace_null_types(&schema);
    if (converts) TRY_OR_DONE(batch_init(&converted, &schema, err));
    TRY_OR_DONE(
        parquet_writer_open(output->file, &schema, &options, output->context->pool, &writer, err));
    TRY_OR_DONE(copy_rows(output, writer, inputs, converts ? &converted : NULL, err));
    status = parquet_writer_finish(writer, NULL, 0, err);
done:
    parquet_writer_close(writer);
    batch_release(&converted);
    arena_release(&arena);
    return status;
}
