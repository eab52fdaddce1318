/* The blind append. Where an index names a key's file group, its row can go to the group's log
 * without a look at the slice, because the merge will weigh it just as the write would have. This
 * file knows when that is not so, for lochan's merge or for Hudi's. */
#include "write/scope.h"

static bool write_may_append(const struct scope *scope) {
    return scope->request->may_append && scope->table->layout.table_type == TABLE_MERGE_ON_READ &&
           shape_can_append(scope->plan->shape);
}

/* New rows fill a partition's smallest file, as in Hudi. A log would keep it small for good. */
static bool awaits_filling(const struct scope *scope, const struct candidate *candidate) {
    const struct partition_plan *partition = &scope->plan->partitions[candidate->partition];
    const struct file_plan *file = candidate->file;
    if (!partition->expects_new_rows || !plan_can_fill(scope->table, file, true)) return false;
    for (const struct file_plan *other = partition->files;
         other < partition->files + partition->file_count; other++)
        if (plan_can_fill(scope->table, other, true) &&
            (other->file.size_bytes < file->file.size_bytes ||
             (other->file.size_bytes == file->file.size_bytes && other < file)))
            return false;
    return true;
}

/* Hudi lets a stale delete win if its ordering value comes back as another class than a row's. */
static bool hudi_weighs_deletes_by(enum type type) {
    return type == TYPE_INT32 || type == TYPE_INT64 || type == TYPE_DOUBLE ||
           type == TYPE_TIMESTAMP;
}

static bool merge_can_weigh(const struct scope *scope, const struct candidate *candidate,
                            const struct winner *winner) {
    /* The merge would let such a row lose; and only a row that has won may move. */
    if (!winner->is_delete)
        return !winner->unconditional && !scope_moves_out(scope, candidate, winner);
    const struct column *ordering = &scope->winners.ordering;
    struct log_deletes deletes = {.ordering = &ordering, .ordering_count = 1};
    return winner->unconditional || (hudi_weighs_deletes_by(ordering->field->type) &&
                                     log_can_carry_delete(&deletes, winner->ordering_row));
}

/* A row must not follow an unconditional delete of its key. A directory names only live keys. */
static bool may_follow_erasure(const struct scope *scope, const struct file_slice *slice) {
    for (size_t i = 0; scope_shape(scope) == SHAPE_COMPUTED && i < slice->log_count; i++)
        if (delta_kind_of(&slice->logs[i]) != DELTA_ALL_ORDERED) return true;
    return false;
}

/* Only another writer stores a null ordering value. */
static lochan_status may_meet_null(const struct scope *scope, const struct file_slice *slice,
                                   bool *out, lochan_error *err) {
    const struct write_shape *shape = scope->plan->shape;
    *out = scope->table->layout.is_foreign && slice->path;
    if (!*out || shape->ordering.depth > 1) return LOCHAN_OK;
    struct parquet_reader *reader = NULL;
    struct zone_map map = {0};
    TRY(base_open(scope->table, slice, &reader, err));
    size_t column = field_find(parquet_schema(reader), scope->table->layout.ordering_field);
    *out = column == FIELD_ABSENT;
    lochan_status status = *out ? LOCHAN_OK : parquet_zones(reader, column, false, &map, err);
    for (size_t i = 0; i < BUFFER_COUNT(&map.zones, struct zone); i++)
        *out |= BUFFER_ITEMS(&map.zones, struct zone)[i].null_count != 0;
    zone_map_release(&map);
    parquet_close(reader);
    return status;
}

static bool merge_can_weigh_all(const struct scope *scope, const struct candidate *candidate) {
    for (size_t i = 0; scope->plan->shape->ranks_rows && i < named_count(candidate); i++)
        if (!merge_can_weigh(scope, candidate, winner_of(&scope->winners, named_key(candidate, i))))
            return false;
    return true;
}

static bool may_append(const struct scope *scope, const struct candidate *candidate) {
    return write_may_append(scope) && !candidate->file->needs_base &&
           !awaits_filling(scope, candidate) && merge_can_weigh_all(scope, candidate);
}

static lochan_status presume_meetings(struct candidate *candidate, lochan_error *err) {
    size_t count = named_count(candidate);
    buffer_clear(&candidate->meetings);
    struct meeting *meetings = buffer_extend(&candidate->meetings, count * sizeof *meetings);
    if (!meetings) return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        meetings[i] = (struct meeting){NO_POSITION, named_key(candidate, i), 1, true, true, false};
    candidate->is_blind = true;
    return LOCHAN_OK;
}

lochan_status blind_try(const struct scope *scope, struct candidate *candidate, lochan_error *err) {
    if (!may_append(scope, candidate)) return LOCHAN_OK;
    const struct file_slice *slice = &candidate->file->file;
    bool ranks = scope->plan->shape->ranks_rows;
    bool must_look = ranks && may_follow_erasure(scope, slice);
    if (ranks && !must_look) TRY(may_meet_null(scope, slice, &must_look, err));
    return must_look ? LOCHAN_OK : presume_meetings(candidate, err);
}

lochan_status blind_try_after_looking(const struct scope *scope, struct candidate *candidate,
                                      lochan_error *err) {
    if (!scope->table->settings.is_non_blocking || !may_append(scope, candidate)) return LOCHAN_OK;
    const struct meeting *meetings = BUFFER_ITEMS(&candidate->meetings, struct meeting);
    for (size_t i = 0; i < BUFFER_COUNT(&candidate->meetings, struct meeting); i++) {
        bool is_erasure = winner_of(&scope->winners, meetings[i].key)->unconditional;
        if (meetings[i].is_repeated || (meetings[i].wins != meetings[i].wins_in_log && !is_erasure))
            return LOCHAN_OK;
    }
    return presume_meetings(candidate, err);
}
