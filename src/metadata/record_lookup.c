/* Reading the record index, and what its writers share with its readers. */
#include <stdio.h>

#include "base/memory.h"
#include "metadata/losses.h"
#include "metadata/record_index.h"
#include "slice/base_reader.h"
#include "table/key_text.h"

static struct bytes *keys_of_column(const struct column *keys) {
    struct bytes *list = mem_resize(NULL, keys->length, sizeof *list);
    for (size_t i = 0; list && i < keys->length; i++) list[i] = column_bytes(keys, i);
    return list;
}

lochan_status sink_put_column(struct metadata_sink *sink, struct shard_range shards,
                              const struct column *keys, const struct metadata_record *record,
                              lochan_error *err) {
    struct bytes *list = keys_of_column(keys);
    if (!list) return error_no_memory(err);
    lochan_status status = metadata_sink_put_keys(sink, shards, list, keys->length, record, err);
    mem_free(list);
    return status;
}

lochan_status record_index_group_of(const struct metadata_location *location, struct arena *arena,
                                    struct file_group_id *out, lochan_error *err) {
    char room[METADATA_FILE_ID_BYTES];
    out->partition = arena_text(arena, location->partition);
    out->file_id = arena_text(arena, metadata_location_file_id(location, room));
    return out->partition && out->file_id ? LOCHAN_OK : error_no_memory(err);
}

/* Escaped as a folder's name is, and so are the characters that part a file's name. Hudi 1.1.1
 * leaves a dot as it is, and then cannot find its own file; it does read an escaped one. */
const char *record_index_group_prefix(struct arena *arena, const char *partition) {
    struct buffer text = {0};
    buffer_append_text(&text, "record-index-");
    for (const char *at = partition; *at; at++) {
        if (strchr("_-.", *at)) {
            buffer_printf(&text, "%%%02X", (unsigned)*at);
        } else {
            buffer_append(&text, at, 1);
            if (!text.failed) key_text_escape(&text, text.size - 1);
        }
    }
    const char *prefix = text.failed ? NULL : arena_text(arena, buffer_bytes(&text));
    buffer_release(&text);
    return prefix;
}

lochan_status record_index_open(const struct table *table, struct record_index *out,
                                lochan_error *err) {
    *out = (struct record_index){.table = table};
    if (!table->exists || !metadata_is_listed(&table->properties, RECORD_INDEX_PARTITION))
        return LOCHAN_OK;
    struct arena arena = {0};
    struct definitions definitions;
    lochan_status status;
    TRY_OR_DONE(definitions_read(table->storage, &table->properties, &arena, &definitions, err));
    out->is_partitioned = definitions_find(definitions, RECORD_INDEX_PARTITION).is_partitioned;
    status = metadata_reader_open(
        table, &(struct metadata_read_options){.partition = RECORD_INDEX_PARTITION}, &out->reader,
        err);
done:
    arena_release(&arena);
    return status;
}

void record_index_close(struct record_index *index) {
    metadata_reader_close(index->reader);
    index->reader = NULL;
}

/* Ids end in "-NNNN-0", or in old tables "-NNNN". Beyond four digits they sort otherwise. */
lochan_status shards_check_count(const struct metadata_reader *reader, const char *partition,
                                 struct shard_range shards, lochan_error *err) {
    enum { MOST_IN_ORDER = 10000 };
    if (shards.count > MOST_IN_ORDER) return LOCHAN_OK;
    if (shards.count) {
        const struct file_slice *last =
            &metadata_reader_slices(reader).files[shards.first + shards.count - 1];
        char number[32];
        size_t size = (size_t)snprintf(number, sizeof number, "-%04zu", shards.count - 1);
        size_t end = strlen(last->file_id);
        if (end > 2 && !strcmp(last->file_id + end - 2, "-0")) end -= 2;
        if (end > size && !memcmp(last->file_id + end - size, number, size)) return LOCHAN_OK;
    }
    return losses_of_groups(partition, err);
}

/* Without file groups, every key of the partition would be taken for a new one. */
static lochan_status check_has_no_rows(const struct table *table, const char *partition,
                                       struct arena *scratch, lochan_error *err) {
    struct slice_list slices;
    TRY(view_slices(table, partition, scratch, &slices, err));
    for (const struct file_slice *slice = slices.files; slice < slices.files + slices.count;
         slice++) {
        struct parquet_reader *base = NULL;
        if (!slice->log_count) TRY(base_open(table, slice, &base, err));
        bool is_empty = base && !parquet_footer(base)->row_count;
        parquet_close(base);
        if (!is_empty)
            return error_set(
                err, LOCHAN_CORRUPT,
                "the record index has lost the partition '%s'; " METADATA_REPAIR_ADVICE, partition);
    }
    return LOCHAN_OK;
}

lochan_status record_index_shards(struct record_index index, const char *partition,
                                  struct shard_range *out, lochan_error *err) {
    *out = (struct shard_range){0, metadata_reader_slices(index.reader).count};
    if (!index.is_partitioned)
        return shards_check_count(index.reader, RECORD_INDEX_PARTITION, *out, err);
    struct arena arena = {0};
    const char *prefix = record_index_group_prefix(&arena, partition);
    if (prefix) prefix = arena_printf(&arena, "%s-", prefix);
    lochan_status status;
    TRY_OR_DONE(prefix ? LOCHAN_OK : error_no_memory(err));
    *out = metadata_reader_shards(index.reader, prefix);
    status = out->count ? shards_check_count(index.reader, RECORD_INDEX_PARTITION, *out, err)
                        : check_has_no_rows(index.table, partition, &arena, err);
done:
    arena_release(&arena);
    return status;
}

lochan_status record_index_find(struct record_index index, const char *partition,
                                const struct column *keys, struct metadata_search search,
                                lochan_error *err) {
    TRY(record_index_shards(index, partition, &search.shards, err));
    if (!search.shards.count) return LOCHAN_OK;
    struct bytes *list = keys_of_column(keys);
    if (!list) return error_no_memory(err);
    lochan_status status = metadata_lookup(index.reader, list, keys->length, &search, err);
    mem_free(list);
    return status;
}
