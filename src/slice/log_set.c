#include "slice/log_set.h"

#include "slice/log_damage.h"

/* A slice can have thousands of logs. Those beyond this many are open one at a time. */
enum { FILES_KEPT_OPEN = 8 };

static lochan_status open_file(struct log_set *set, size_t file, lochan_error *err) {
    if (set->readers[file]) return LOCHAN_OK;
    if (set->last_opened >= FILES_KEPT_OPEN) {
        log_close(set->readers[set->last_opened]);
        set->readers[set->last_opened] = NULL;
    }
    set->last_opened = file;
    struct storage_reader *bytes = NULL;
    lochan_status status = storage_open_reader(set->source->table->storage,
                                               set->source->slice->logs[file].path, &bytes, err);
    if (status == LOCHAN_NOT_FOUND)
        return error_wrap(err, LOCHAN_IO, "a log file of the table is gone");
    TRY(status);
    return log_open(bytes, &set->readers[file], err);
}

static bool is_listed(const char *list, const char *instant) {
    size_t size = strlen(instant);
    for (const char *item = list;; item++) {
        size_t item_size = strcspn(item, ",");
        if (item_size == size && memcmp(item, instant, size) == 0) return true;
        item += item_size;
        if (*item == '\0') return false;
    }
}

/* Removes the blocks of the listed instants. Returns the place that the last of them leaves, or
 * SIZE_MAX if there was none. */
static size_t remove_blocks(struct log_set *set, const char *instants) {
    size_t kept = 0, place = SIZE_MAX;
    for (size_t i = 0; i < log_set_count(set); i++) {
        if (is_listed(instants, log_set_block(set, i)->instant))
            place = kept;
        else
            *log_set_block(set, kept++) = *log_set_block(set, i);
    }
    set->blocks.size = kept * sizeof(struct counted_block);
    return place;
}

/* The first block of a log compaction takes the place of those that it stands for, and its other
 * blocks follow it there. */
static size_t make_place(struct log_set *set, const struct log_block *block) {
    if (!block->compacted_instants) return log_set_count(set);
    size_t place = remove_blocks(set, block->compacted_instants);
    for (size_t i = log_set_count(set); i > 0; i--)
        if (strcmp(log_set_block(set, i - 1)->instant, block->instant) == 0) return i;
    return MIN(place, log_set_count(set));
}

static bool is_later(const struct slice_source *source, const char *instant) {
    return source->until && strcmp(instant, source->until) > 0;
}

/* From version 8 on a log is named after the write that made it, and the view has judged that. */
static bool is_visible(const struct slice_source *source, const struct log_file *file,
                       const char *instant) {
    if (is_later(source, instant)) return false;
    if (source->table->layout.version >= 8 && strcmp(instant, file->instant) == 0) return true;
    return timeline_is_committed(&source->table->timeline, instant);
}

static lochan_status add_block(struct log_set *set, size_t file, size_t index, lochan_error *err) {
    const struct log_block *block = log_block_at(set->readers[file], index);
    if (block->type == LOG_BLOCK_CHANGES ||
        !is_visible(set->source, &set->source->slice->logs[file], block->instant))
        return LOCHAN_OK;
    struct counted_block counted = {.file = file,
                                    .index = index,
                                    .instant = arena_strdup(&set->arena, block->instant),
                                    .type = block->type,
                                    .partial = block->partial && log_block_has_rows(block),
                                    .content_bytes = block->content_bytes};
    size_t place = make_place(set, block), after = log_set_count(set) - place;
    if (!counted.instant || !buffer_extend(&set->blocks, sizeof counted))
        return error_no_memory(err);
    memmove(log_set_block(set, place + 1), log_set_block(set, place), after * sizeof counted);
    *log_set_block(set, place) = counted;
    set->has_partial_blocks |= counted.partial;
    return LOCHAN_OK;
}

static lochan_status add_file(struct log_set *set, size_t file, lochan_error *err) {
    TRY(open_file(set, file, err));
    const struct log_reader *reader = set->readers[file];
    TRY(log_check_damage(set->source->table, &set->source->slice->logs[file], reader, err));
    set->counts.files++;
    for (size_t i = 0; i < log_block_count(reader); i++) {
        const struct log_block *block = log_block_at(reader, i);
        set->counts.blocks++;
        set->counts.size_bytes += block->size_bytes;
        if (block->type == LOG_BLOCK_DAMAGED) {
            set->counts.corrupt_blocks++;
        } else if (block->type == LOG_BLOCK_ROLLBACK) {
            set->counts.rollback_blocks++;
            remove_blocks(set, block->target_instant);
        } else {
            TRY(add_block(set, file, i, err));
        }
    }
    return LOCHAN_OK;
}

lochan_status log_set_open(struct log_set *set, const struct slice_source *source,
                           lochan_error *err) {
    *set = (struct log_set){.source = source};
    const struct file_slice *slice = source->slice;
    if (slice->log_count == 0) return LOCHAN_OK;
    set->readers = arena_alloc(&set->arena, slice->log_count, sizeof *set->readers);
    if (!set->readers) return error_no_memory(err);
    TRY(log_schemas_open(&set->schemas, err));
    for (size_t file = 0; file < slice->log_count; file++)
        if (!is_later(source, slice->logs[file].instant)) TRY(add_file(set, file, err));
    return LOCHAN_OK;
}

void log_set_close(struct log_set *set) {
    for (size_t i = 0; set->readers && i < set->source->slice->log_count; i++)
        log_close(set->readers[i]);
    log_schemas_close(set->schemas);
    buffer_release(&set->blocks);
    arena_release(&set->arena);
    *set = (struct log_set){0};
}

static lochan_status find_block(struct log_set *set, const struct counted_block *counted,
                                const struct log_block **out, lochan_error *err) {
    TRY(open_file(set, counted->file, err));
    const struct log_reader *reader = set->readers[counted->file];
    *out = counted->index < log_block_count(reader) ? log_block_at(reader, counted->index) : NULL;
    if (*out && (*out)->type == counted->type && (*out)->content_bytes == counted->content_bytes)
        return LOCHAN_OK;
    return error_set(err, LOCHAN_CORRUPT, "%s changed while it was read", log_name(reader));
}

lochan_status log_set_rows(struct log_set *set, const struct counted_block *block,
                           struct projector *projector, struct projected_rows *out,
                           lochan_error *err) {
    const struct log_block *stored;
    struct row_source *source;
    TRY(find_block(set, block, &stored, err));
    TRY(log_block_rows(set->readers[block->file], stored, set->schemas, &projector->read, &source,
                       err));
    return projected_rows_open(out, projector, source, err);
}

lochan_status log_set_deletes(struct log_set *set, const struct counted_block *block,
                              const struct field *ordering, struct row_source **out,
                              lochan_error *err) {
    const struct log_block *stored;
    TRY(find_block(set, block, &stored, err));
    return log_block_deletes(set->readers[block->file], stored, ordering, out, err);
}
