/* Entries wait in their shard, packed. When they fill half the memory, the thread that notices
 * takes those of the fullest shard and spills them as a sorted run, while others go on. The other
 * half is for runs that are being sorted. */
#include "metadata/sink.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/system.h"
#include "metadata/repeats.h"
#include "metadata/runs.h"
#include "metadata/shard_file.h"

enum {
    GROUP_KEYS = 512, /* are hashed before the mutex is taken */
    /* A value that so many keys have is kept once, as long as there is room for that. */
    LEAST_SHARING_KEYS = 8,
    SHARED_VALUES_BYTES = 4 << 20,
    LEAST_MEMORY_BYTES = 64 << 10,
};

struct shard {
    const char *file_id, *previous_instant;
    uint64_t turn; /* picks its parcel: those of a range have turns that follow each other */
    struct buffer packed;
    size_t packed_count;
    struct buffer runs; /* struct run */
    uint64_t entry_count;
    struct write_stat stat;
};

struct metadata_sink {
    const struct table *table;
    struct metadata_sink_options options;
    pthread_mutex_t mutex;
    pthread_cond_t spill_ended;
    struct arena arena;
    struct buffer shards; /* struct shard */
    struct shard_range first_range;
    struct name_set unpacked_ids; /* numbered as the shards */
    struct name_set shared_values;
    size_t shared_bytes;
    uint64_t waiting_bytes, spilling_bytes;
    int scratch;
    uint64_t scratch_bytes;
    bool has_lost_entries;
    const char *instant;
    struct arena *stats_arena;
};

static size_t shard_count(const struct metadata_sink *sink) {
    return BUFFER_COUNT(&sink->shards, struct shard);
}

static struct shard *shard_at(const struct metadata_sink *sink, size_t index) {
    return BUFFER_ITEMS(&sink->shards, struct shard) + index;
}

lochan_status metadata_sink_open(const struct table *table,
                                 const struct metadata_sink_options *options,
                                 struct metadata_sink **out, lochan_error *err) {
    struct metadata_sink *sink = *out = mem_alloc(sizeof *sink);
    if (!sink) return error_no_memory(err);
    *sink = (struct metadata_sink){table, *options, PTHREAD_MUTEX_INITIALIZER,
                                   PTHREAD_COND_INITIALIZER, .scratch = -1};
    uint64_t memory = options->memory_bytes;
    if (!memory) memory = table->settings.memory_bytes / 4;
    sink->options.memory_bytes = MIN(MAX(memory, LEAST_MEMORY_BYTES), UINT32_MAX);
    if ((sink->options.partition = arena_strdup(&sink->arena, options->partition)))
        return LOCHAN_OK;
    metadata_sink_close(sink);
    *out = NULL;
    return error_no_memory(err);
}

void metadata_sink_close(struct metadata_sink *sink) {
    if (!sink) return;
    for (size_t i = 0; i < shard_count(sink); i++) {
        buffer_release(&shard_at(sink, i)->packed);
        buffer_release(&shard_at(sink, i)->runs);
    }
    if (sink->scratch >= 0) (void)close(sink->scratch);
    buffer_release(&sink->shards);
    name_set_release(&sink->unpacked_ids);
    name_set_release(&sink->shared_values);
    arena_release(&sink->arena);
    pthread_cond_destroy(&sink->spill_ended);
    pthread_mutex_destroy(&sink->mutex);
    mem_free(sink);
}

static lochan_status add_shard(struct metadata_sink *sink, const struct file_slice *group,
                               uint64_t turn, lochan_error *err) {
    struct shard shard = {.file_id = arena_strdup(&sink->arena, group->file_id), .turn = turn};
    if (group->instant) shard.previous_instant = arena_strdup(&sink->arena, group->instant);
    if (!shard.file_id || (group->instant && !shard.previous_instant)) return error_no_memory(err);
    buffer_append(&sink->shards, &shard, sizeof shard);
    return buffer_status(&sink->shards, err);
}

lochan_status metadata_sink_add_shards(struct metadata_sink *sink, struct slice_list groups,
                                       struct shard_range *out, lochan_error *err) {
    pthread_mutex_lock(&sink->mutex);
    struct shard_range range = {shard_count(sink), groups.count};
    lochan_status status = LOCHAN_OK;
    uint64_t turn = groups.count ? hash_bytes(bytes_of(groups.files[0].file_id)) >> 1 : 0;
    for (size_t i = 0; i < groups.count && status == LOCHAN_OK; i++)
        status = add_shard(sink, &groups.files[i], turn + i, err);
    if (status == LOCHAN_OK && !range.first) sink->first_range = range;
    pthread_mutex_unlock(&sink->mutex);
    if (out) *out = range;
    return status;
}

/* ---- Taking entries; a static function here is called with the mutex held ---- */

static uint64_t shard_bytes(const struct shard *shard) {
    return shard->packed.size + shard->packed_count * RUN_SORTING_BYTES;
}

/* Lets go of the mutex while it sorts and writes. */
static lochan_status spill_fullest(struct metadata_sink *sink, lochan_error *err) {
    if (sink->scratch < 0) TRY(system_scratch_file(&sink->scratch, err));
    struct shard *shard = shard_at(sink, 0);
    for (size_t i = 1; i < shard_count(sink); i++)
        if (shard_bytes(shard_at(sink, i)) > shard_bytes(shard)) shard = shard_at(sink, i);
    struct run run = {sink->scratch_bytes, shard->packed.size};
    buffer_append(&shard->runs, &run, sizeof run);
    TRY(buffer_status(&shard->runs, err));
    struct shard taken = *shard;
    shard->packed = (struct buffer){0};
    shard->packed_count = 0;
    sink->scratch_bytes += run.size_bytes;
    sink->waiting_bytes -= shard_bytes(&taken);
    sink->spilling_bytes += shard_bytes(&taken);
    int scratch = sink->scratch;
    pthread_mutex_unlock(&sink->mutex);

    lochan_status status =
        run_spill(buffer_bytes(&taken.packed), taken.packed_count, scratch, run.offset, err);
    uint64_t size = shard_bytes(&taken);
    buffer_release(&taken.packed);

    pthread_mutex_lock(&sink->mutex);
    sink->spilling_bytes -= size;
    pthread_cond_broadcast(&sink->spill_ended);
    return status;
}

static lochan_status make_room(struct metadata_sink *sink, lochan_error *err) {
    uint64_t half = sink->options.memory_bytes / 2;
    while (sink->waiting_bytes > half) {
        if (sink->spilling_bytes > half / 2)
            pthread_cond_wait(&sink->spill_ended, &sink->mutex);
        else
            TRY(spill_fullest(sink, err));
    }
    return LOCHAN_OK;
}

static lochan_status share_value(struct metadata_sink *sink, struct run_entry *entry,
                                 lochan_error *err) {
    entry->shared_number = name_set_find(&sink->shared_values, entry->value);
    if (entry->shared_number == NAME_ABSENT) {
        if (sink->shared_bytes + entry->value.size > SHARED_VALUES_BYTES) return LOCHAN_OK;
        TRY(name_set_add(&sink->shared_values, entry->value, &entry->shared_number, err));
        sink->shared_bytes += entry->value.size;
    }
    entry->is_shared = true;
    return LOCHAN_OK;
}

static lochan_status add_entry(struct metadata_sink *sink, struct shard *shard,
                               const struct run_entry *entry, lochan_error *err) {
    uint64_t before = shard_bytes(shard);
    run_append(&shard->packed, entry);
    TRY(buffer_status(&shard->packed, err));
    shard->packed_count++;
    shard->entry_count++;
    sink->waiting_bytes += shard_bytes(shard) - before;
    return LOCHAN_OK;
}

static lochan_status pack_keys(struct metadata_sink *sink, const struct bytes *keys,
                               const size_t *shards, size_t count, struct bytes value,
                               lochan_error *err) {
    struct run_entry entry = {.value = value};
    if (value.size && count >= LEAST_SHARING_KEYS) TRY(share_value(sink, &entry, err));
    for (size_t i = 0; i < count; i++) {
        entry.key = keys[i];
        TRY(add_entry(sink, shard_at(sink, shards[i]), &entry, err));
    }
    return make_room(sink, err);
}

/* ---- Taking entries ---- */

static lochan_status put_group(struct metadata_sink *sink, struct shard_range range,
                               const struct bytes *keys, size_t count, struct bytes value,
                               lochan_error *err) {
    size_t shards[GROUP_KEYS];
    for (size_t i = 0; i < count; i++) {
        if (!keys[i].size || keys[i].size > LIMIT_INDEX_KEY_BYTES)
            return error_set(err, LOCHAN_REFUSED,
                             "key '%.*s' has %zu bytes, and the metadata table's %s takes 1 to %d",
                             BYTES_QUOTED(keys[i]), keys[i].size, sink->options.partition,
                             LIMIT_INDEX_KEY_BYTES);
        shards[i] = range.first + metadata_shard_of(keys[i], sink->options.sharding, range.count);
    }
    pthread_mutex_lock(&sink->mutex);
    lochan_status status = pack_keys(sink, keys, shards, count, value, err);
    sink->has_lost_entries |= status != LOCHAN_OK;
    pthread_mutex_unlock(&sink->mutex);
    return status;
}

static lochan_status resolve_range(struct metadata_sink *sink, struct shard_range *range,
                                   lochan_error *err) {
    pthread_mutex_lock(&sink->mutex);
    if (!range->first && !range->count) *range = sink->first_range;
    bool exists = range->count && range->first < shard_count(sink) &&
                  range->count <= shard_count(sink) - range->first;
    pthread_mutex_unlock(&sink->mutex);
    return exists ? LOCHAN_OK
                  : error_set(err, LOCHAN_CORRUPT, "the metadata table's %s has no file groups",
                              sink->options.partition);
}

lochan_status metadata_sink_put_keys(struct metadata_sink *sink, struct shard_range shards,
                                     const struct bytes *keys, size_t count,
                                     const struct metadata_record *record, lochan_error *err) {
    if (!count || (!record && sink->options.writes_base_files)) return LOCHAN_OK;
    TRY(resolve_range(sink, &shards, err));
    struct buffer value = {0};
    if (record) metadata_record_encode(record, sink->table->layout.version, &value);
    lochan_status status = buffer_status(&value, err);
    if (value.size > LIMIT_HFILE_VALUE_BYTES)
        status = error_set(err, LOCHAN_REFUSED, "the metadata of key '%.*s' is too large",
                           BYTES_QUOTED(*keys));
    for (size_t at = 0; at < count && status == LOCHAN_OK; at += GROUP_KEYS)
        status = put_group(sink, shards, keys + at, MIN(count - at, GROUP_KEYS),
                           buffer_bytes(&value), err);
    buffer_release(&value);
    return status;
}

lochan_status metadata_sink_put(struct metadata_sink *sink, struct shard_range shards,
                                struct bytes key, const struct metadata_record *record,
                                lochan_error *err) {
    return metadata_sink_put_keys(sink, shards, &key, 1, record, err);
}

/* ---- Writing ---- */

/* One shard's sorted entries on their way into its file or a section, with those of one key made
 * one. */
struct outflow {
    const struct metadata_sink *sink;
    struct shard_file file;
    struct run_merge *merge;
    struct buffer key, value; /* no value if the key is only deleted */
    const struct metadata_decoder *decoder;
    struct buffer section;
    struct name_set section_values;
};

/* An empty value deletes the key. */
typedef lochan_status outlet(struct outflow *flow, struct bytes key, struct bytes value,
                             lochan_error *err);

static void outflow_release(struct outflow *flow) {
    run_merge_close(flow->merge);
    shard_file_close(&flow->file);
    buffer_release(&flow->key);
    buffer_release(&flow->value);
    buffer_release(&flow->section);
    name_set_release(&flow->section_values);
}

static lochan_status merge_value(struct outflow *flow, struct bytes value, lochan_error *err) {
    struct arena scratch = {0};
    struct buffer merged = {0};
    struct metadata_record record, newer;
    lochan_status status;
    if (!flow->decoder)
        TRY(metadata_decoder_make(bytes_of(flow->file.schema), &flow->file.arena, &flow->decoder,
                                  err));
    TRY_OR_DONE(
        metadata_record_decode(flow->decoder, buffer_bytes(&flow->value), &scratch, &record, err));
    TRY_OR_DONE(metadata_record_decode(flow->decoder, value, &scratch, &newer, err));
    if (record.type == METADATA_RECORD_LOCATION)
        TRY_OR_DONE(repeat_refuse(buffer_bytes(&flow->key), record.location.partition,
                                  newer.location.partition, err));
    TRY_OR_DONE(metadata_record_merge(&record, &newer, &scratch, err));
    metadata_record_encode(&record, flow->sink->table->layout.version, &merged);
    buffer_release(&flow->value);
    flow->value = merged;
done:
    arena_release(&scratch);
    return status;
}

static lochan_status add_value(struct outflow *flow, const struct run_entry *entry,
                               lochan_error *err) {
    struct bytes value = entry->is_shared
                             ? name_set_get(&flow->sink->shared_values, entry->shared_number)
                             : entry->value;
    if (value.size && flow->value.size)
        TRY(merge_value(flow, value, err));
    else
        buffer_append_bytes(&flow->value, value);
    return buffer_status(&flow->value, err);
}

static lochan_status drain(struct outflow *flow, const struct shard *shard, outlet *put,
                           lochan_error *err) {
    const struct run_entry *entry;
    TRY(run_merge_open(flow->sink->scratch, BUFFER_ITEMS(&shard->runs, struct run),
                       BUFFER_COUNT(&shard->runs, struct run), buffer_bytes(&shard->packed),
                       shard->packed_count, &flow->merge, err));
    TRY(run_merge_next(flow->merge, &entry, err));
    while (entry) {
        flow->key.size = flow->value.size = 0;
        buffer_append_bytes(&flow->key, entry->key);
        TRY(buffer_status(&flow->key, err));
        struct bytes key = buffer_bytes(&flow->key);
        do {
            TRY(add_value(flow, entry, err));
            TRY(run_merge_next(flow->merge, &entry, err));
        } while (entry && bytes_equal(entry->key, key));
        TRY(put(flow, key, buffer_bytes(&flow->value), err));
    }
    return LOCHAN_OK;
}

static lochan_status put_in_file(struct outflow *flow, struct bytes key, struct bytes value,
                                 lochan_error *err) {
    return value.size ? shard_file_put(&flow->file, key, value, err)
                      : shard_file_delete(&flow->file, key, err);
}

static lochan_status write_shard(void *argument, size_t index, lochan_error *err) {
    struct metadata_sink *sink = argument;
    struct shard *shard = shard_at(sink, index);
    if (!shard->entry_count) return LOCHAN_OK;
    struct outflow flow = {sink,
                           {.table = sink->table,
                            .partition = sink->options.partition,
                            .file_id = shard->file_id,
                            .instant = sink->instant,
                            .draft_folder = sink->options.draft_folder,
                            .is_base = sink->options.writes_base_files,
                            .expected_entries = shard->entry_count},
                           .merge = NULL};
    lochan_status status;
    TRY_OR_DONE(shard_file_create(&flow.file, err));
    TRY_OR_DONE(drain(&flow, shard, put_in_file, err));
    TRY_OR_DONE(shard_file_finish(&flow.file, &shard->stat, err));
    shard->stat.previous_instant = shard->previous_instant;
    pthread_mutex_lock(&sink->mutex);
    status = shard_file_keep_stat(&shard->stat, sink->stats_arena, err);
    pthread_mutex_unlock(&sink->mutex);
done:
    outflow_release(&flow);
    buffer_release(&shard->packed);
    return status;
}

lochan_status metadata_sink_finish(struct metadata_sink *sink, const char *instant,
                                   struct arena *arena, struct buffer *stats, lochan_error *err) {
    if (sink->has_lost_entries || sink->instant)
        return error_set(err, LOCHAN_USAGE, "the entries for %s are incomplete or written already",
                         sink->options.partition);
    sink->instant = instant;
    sink->stats_arena = arena;
    TRY(pool_run(sink->table->context->pool, shard_count(sink), write_shard, sink, err));
    for (size_t i = 0; i < shard_count(sink); i++)
        if (shard_at(sink, i)->entry_count)
            buffer_append(stats, &shard_at(sink, i)->stat, sizeof(struct write_stat));
    return buffer_status(stats, err);
}

/* ---- Sections ----
 *
 * A section is its four members, each after its size. An entry is its key, likewise, and the number
 * of its value among those of the section; the value itself follows its first mention. */

static void append_sized(struct buffer *out, struct bytes bytes) {
    buffer_append_varint(out, bytes.size);
    buffer_append_bytes(out, bytes);
}

static struct bytes take_sized(struct cursor *in) { return cursor_take(in, cursor_varint(in)); }

static lochan_status put_in_section(struct outflow *flow, struct bytes key, struct bytes value,
                                    lochan_error *err) {
    size_t known = name_set_count(&flow->section_values);
    uint32_t number;
    TRY(name_set_add(&flow->section_values, value, &number, err));
    append_sized(&flow->section, key);
    buffer_append_varint(&flow->section, number);
    if (number == known) append_sized(&flow->section, value);
    return buffer_status(&flow->section, err);
}

static lochan_status pack_shard(const struct metadata_sink *sink, struct shard *shard,
                                struct buffer *parcel, lochan_error *err) {
    struct outflow flow = {.sink = sink};
    flow.file.schema = metadata_schema_json(sink->table->layout.version, true, &flow.file.arena);
    lochan_status status =
        flow.file.schema ? drain(&flow, shard, put_in_section, err) : error_no_memory(err);
    append_sized(parcel, bytes_of(sink->options.partition));
    append_sized(parcel, bytes_of(shard->file_id));
    append_sized(parcel, bytes_of(shard->previous_instant ? shard->previous_instant : ""));
    append_sized(parcel, buffer_bytes(&flow.section));
    outflow_release(&flow);
    buffer_release(&shard->packed);
    return status;
}

lochan_status metadata_sink_pack(struct metadata_sink *sink, struct sink_parcels parcels,
                                 lochan_error *err) {
    for (size_t i = 0; i < shard_count(sink); i++) {
        struct shard *shard = shard_at(sink, i);
        if (shard->entry_count)
            TRY(pack_shard(sink, shard, &parcels.items[shard->turn % parcels.count], err));
    }
    return LOCHAN_OK;
}

static lochan_status bad_section(lochan_error *err) {
    return error_set(err, LOCHAN_USAGE, "a parcel holds no entries of the metadata table");
}

lochan_status sink_section_take(struct cursor *parcel, struct sink_section *out,
                                lochan_error *err) {
    out->partition = take_sized(parcel);
    out->file_id = take_sized(parcel);
    out->previous_instant = take_sized(parcel);
    out->entries = take_sized(parcel);
    return parcel->failed ? bad_section(err) : LOCHAN_OK;
}

static lochan_status find_shard(struct metadata_sink *sink, const struct sink_section *section,
                                uint32_t *number, lochan_error *err) {
    TRY(name_set_add(&sink->unpacked_ids, section->file_id, number, err));
    if (*number < shard_count(sink)) return LOCHAN_OK;
    const char *previous = arena_text(&sink->arena, section->previous_instant);
    if (!previous) return error_no_memory(err);
    struct file_slice group = {.file_id =
                                   (const char *)name_set_get(&sink->unpacked_ids, *number).data,
                               .instant = *previous ? previous : NULL};
    return add_shard(sink, &group, 0, err);
}

/* `values` gets a struct run_entry for each value of the section. The mutex is held. */
static lochan_status unpack_entry(struct metadata_sink *sink, struct shard *shard,
                                  struct cursor *in, struct buffer *values, lochan_error *err) {
    struct bytes key = take_sized(in);
    uint64_t number = cursor_varint(in), known = BUFFER_COUNT(values, struct run_entry);
    struct run_entry entry = {.value = number == known ? take_sized(in) : (struct bytes){0}};
    if (in->failed || number > known || !key.size || key.size > LIMIT_INDEX_KEY_BYTES ||
        entry.value.size > LIMIT_HFILE_VALUE_BYTES)
        return bad_section(err);
    if (number == known) {
        if (entry.value.size) TRY(share_value(sink, &entry, err));
        buffer_append(values, &entry, sizeof entry);
        TRY(buffer_status(values, err));
    }
    entry = BUFFER_ITEMS(values, struct run_entry)[number];
    entry.key = key;
    TRY(add_entry(sink, shard, &entry, err));
    return make_room(sink, err);
}

lochan_status metadata_sink_unpack(struct metadata_sink *sink, const struct sink_section *section,
                                   lochan_error *err) {
    struct buffer values = {0};
    uint32_t number;
    pthread_mutex_lock(&sink->mutex);
    lochan_status status = find_shard(sink, section, &number, err);
    for (struct cursor in = cursor_over(section->entries); in.left && status == LOCHAN_OK;)
        status = unpack_entry(sink, shard_at(sink, number), &in, &values, err);
    sink->has_lost_entries |= status != LOCHAN_OK;
    pthread_mutex_unlock(&sink->mutex);
    buffer_release(&values);
    return status;
}
