/* Copies an HFile without compression, and with tiny blocks under several levels of index, which
 * makes a better seed for a fuzzer:  hfile_copy FOLDER FROM TO */
#include <stdio.h>

#include "format/hfile/reader.h"
#include "format/hfile/writer.h"

static lochan_status copy_cells(struct hfile_cursor *cursor, struct hfile_writer *writer,
                                lochan_error *err) {
    const struct hfile_cell *cell;
    TRY(hfile_seek(cursor, bytes_of(""), &cell, err));
    while (cell) {
        TRY(hfile_writer_add(writer, cell->key, cell->value, err));
        TRY(hfile_next(cursor, &cell, err));
    }
    return hfile_writer_finish(writer, err);
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    lochan_error error;
    struct arena arena = {0};
    struct storage *folder = NULL;
    struct storage_reader *file;
    struct hfile_reader *reader = NULL;
    struct hfile_cursor *cursor = NULL;
    struct hfile_writer *writer = NULL;
    struct hfile_write_options options = {
        .is_uncompressed = true, .block_bytes = 100, .leaf_bytes = 100};
    lochan_status status;
    TRY_OR_DONE(storage_open(arguments[1], &folder, &error));
    TRY_OR_DONE(storage_open_local_reader(arguments[2], &file, &error));
    TRY_OR_DONE(hfile_open(file, &reader, &error));
    TRY_OR_DONE(hfile_cursor_open(reader, &cursor, &error));
    options.schema = arena_text(&arena, hfile_info(reader, "schema"));
    TRY_OR_DONE(hfile_writer_open(NULL, &options, &writer, &error));
    TRY_OR_DONE(copy_cells(cursor, writer, &error));
    status =
        storage_put(folder, arguments[3], hfile_writer_content(writer), STORAGE_REPLACE, &error);
done:
    if (status != LOCHAN_OK) (void)fprintf(stderr, "%s\n", error.message);
    hfile_writer_close(writer);
    hfile_cursor_close(cursor);
    hfile_close(reader);
    storage_close(folder);
    arena_release(&arena);
    return status != LOCHAN_OK;
}
