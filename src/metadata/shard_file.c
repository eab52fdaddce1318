#include "metadata/shard_file.h"

#include "metadata/keys.h"
#include "metadata/shard_cursor.h"

/* A log block is held in memory until it is complete, here and by Hudi's readers. */
enum { LOG_BLOCK_BYTES = 8 << 20 };

static lochan_status start_hfile(struct shard_file *file, lochan_error *err) {
    struct hfile_write_options options = {.schema = file->schema,
                                          .has_filter = file->is_base,
                                          .expected_cells = file->expected_entries};
    return hfile_writer_open(file->is_base ? file->file : NULL, &options, &file->hfile, err);
}

static lochan_status create_with_token(struct shard_file *file, const char *token,
                                       lochan_error *err) {
    struct arena *arena = &file->arena;
    file->name = file->is_base
                     ? arena_printf(arena, "%s_%s_%s.hfile", file->file_id, token, file->instant)
                     : arena_printf(arena, ".%s_%s.log.1_%s", file->file_id, file->instant, token);
    if (!file->name) return error_no_memory(err);
    const char *path =
        arena_printf(arena, "%s/%s/%s", file->draft_folder ? file->draft_folder : METADATA_FOLDER,
                     file->partition, file->name);
    file->schema = metadata_schema_json(file->table->layout.version, true, arena);
    if (!path || !file->schema) return error_no_memory(err);
    TRY(storage_create(file->table->storage, path, &file->file, err));
    if (file->is_base) return start_hfile(file, err);
    struct log_write_options options = {file->instant, file->schema, file->partition,
                                        LOG_BLOCK_BYTES};
    return log_writer_open(file->file, &options, NULL, &file->log, err);
}

/* The write token differs from that of a group's first, empty log, which may have the same time. */
lochan_status shard_file_create(struct shard_file *file, lochan_error *err) {
    return create_with_token(file, "0-1-0", err);
}

void shard_file_close(struct shard_file *file) {
    hfile_writer_close(file->hfile);
    log_writer_close(file->log);
    storage_writer_close(file->file);
    arena_release(&file->arena);
}

static lochan_status end_hfile(struct shard_file *file, lochan_error *err) {
    TRY(hfile_writer_finish(file->hfile, err));
    if (file->log) TRY(log_writer_hfile(file->log, hfile_writer_content(file->hfile), err));
    hfile_writer_close(file->hfile);
    file->hfile = NULL;
    return LOCHAN_OK;
}

lochan_status shard_file_put(struct shard_file *file, struct bytes key, struct bytes value,
                             lochan_error *err) {
    if (!file->hfile) TRY(start_hfile(file, err));
    TRY(hfile_writer_add(file->hfile, key, value, err));
    file->put_count++;
    bool is_full = file->log && hfile_writer_size_bytes(file->hfile) >= LOG_BLOCK_BYTES;
    return is_full ? end_hfile(file, err) : LOCHAN_OK;
}

lochan_status shard_file_delete(struct shard_file *file, struct bytes key, lochan_error *err) {
    if (file->is_base) return LOCHAN_OK;
    file->delete_count++;
    return log_writer_delete_key(file->log, key, err);
}

lochan_status shard_file_finish(struct shard_file *file, struct write_stat *out,
                                lochan_error *err) {
    if (file->hfile) TRY(end_hfile(file, err));
    if (file->log)
        TRY(file->put_count || file->delete_count ? log_writer_finish(file->log, err)
                                                  : log_writer_empty_block(file->log, err));
    *out = (struct write_stat){.partition = file->partition,
                               .file_id = file->file_id,
                               .file_name = file->name,
                               .rows = file->put_count,
                               .inserts = file->is_base ? file->put_count : 0,
                               .updates = file->is_base ? 0 : file->put_count,
                               .deletes = file->delete_count,
                               .size_bytes = storage_writer_size(file->file)};
    if (file->is_base && out->size_bytes > INT32_MAX)
        context_warn(file->table->context,
                     "%s of the metadata table is larger than the 2 GiB that Hudi's reader can "
                     "address; build %s again with more file groups",
                     file->name, file->partition);
    return storage_finish(file->file, err);
}

lochan_status shard_file_keep_stat(struct write_stat *stat, struct arena *arena,
                                   lochan_error *err) {
    const char **texts[] = {&stat->partition, &stat->file_id, &stat->file_name,
                            &stat->previous_instant, &stat->previous_file_name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = arena_strdup(arena, *texts[i]))) return error_no_memory(err);
    return LOCHAN_OK;
}

lochan_status metadata_create_shard(const struct table *table, const char *partition,
                                    const char *file_id, const char *instant, lochan_error *err) {
    struct shard_file file = {
        .table = table, .partition = partition, .file_id = file_id, .instant = instant};
    lochan_status status = create_with_token(&file, SHARD_OPENING_TOKEN, err);
    if (status == LOCHAN_OK) status = shard_file_finish(&file, &(struct write_stat){0}, err);
    shard_file_close(&file);
    return status;
}

/* ---- Compaction ---- */

static lochan_status copy_entries(struct shard_cursor *from, struct shard_file *to,
                                  struct buffer *value, lochan_error *err) {
    TRY(shard_cursor_seek(from, (struct bytes){0}, err));
    while (shard_cursor_peek(from)) {
        struct bytes key;
        const struct metadata_record *record;
        TRY(shard_cursor_take(from, &key, &record, err));
        if (!record) continue;
        buffer_clear(value);
        metadata_record_encode(record, to->table->layout.version, value);
        TRY(buffer_status(value, err));
        TRY(shard_file_put(to, key, buffer_bytes(value), err));
    }
    return LOCHAN_OK;
}

lochan_status metadata_compact_shard(const struct table *table, const struct file_slice *slice,
                                     const char *instant, struct arena *arena,
                                     struct write_stat *out, lochan_error *err) {
    struct decoder_cache decoders = DECODER_CACHE_INIT;
    struct shard_cursor *cursor;
    struct buffer value = {0};
    struct shard_file file = {.table = table,
                              .partition = slice->partition,
                              .file_id = slice->file_id,
                              .instant = instant,
                              .is_base = true};
    lochan_status status;
    TRY_OR_DONE(shard_cursor_open(table, slice, &decoders, NULL, 0, &cursor, err));
    file.expected_entries = shard_cursor_most_entries(cursor);
    TRY_OR_DONE(shard_file_create(&file, err));
    TRY_OR_DONE(copy_entries(cursor, &file, &value, err));
    TRY_OR_DONE(shard_file_finish(&file, out, err));
    out->previous_instant = slice->instant;
    out->previous_file_name = slice->name;
    status = shard_file_keep_stat(out, arena, err);
done:
    shard_file_close(&file);
    buffer_release(&value);
    shard_cursor_close(cursor);
    decoder_cache_release(&decoders);
    return status;
}
