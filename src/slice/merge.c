#include "slice/merge.h"

#include "base/memory.h"
#include "slice/base_reader.h"
#include "slice/reduction.h"

lochan_status merge_open(struct merge *merge, const struct slice_source *source,
                         lochan_error *err) {
    *merge = (struct merge){.source = *source};
    return log_set_open(&merge->logs, &merge->source, err);
}

lochan_status merge_open_base(struct merge *merge, lochan_error *err) {
    if (merge->base || !merge->source.slice->path) return LOCHAN_OK;
    return base_open(merge->source.table, merge->source.slice, &merge->base, err);
}

void merge_close(struct merge *merge) {
    log_set_close(&merge->logs);
    parquet_close(merge->base);
    buffer_release(&merge->fallbacks);
    merge->base = NULL;
}

lochan_status merge_check_record_count(const struct merge *merge, size_t more, lochan_error *err) {
    if (more < NO_RECORD - merge->record_count) return LOCHAN_OK;
    return error_set(err, LOCHAN_UNSUPPORTED, "the logs of file group %s hold over 4 billion rows",
                     merge->source.slice->file_id);
}

struct edited_key {
    bool is_edited;
    uint32_t record; /* NO_RECORD for a delete */
};

/* The work on one shard of the keys. */
struct decision {
    struct merge *merge;
    const struct key_edits *edits;
    struct reduction reduction;
    struct buffer matches; /* struct base_match */
    struct buffer edited;  /* struct edited_key, by key, up to the last that is edited */
    struct buffer *changes;
};

static lochan_status match_computed_keys(struct merge *merge, struct key_search *search,
                                         lochan_error *err) {
    struct projector projector = {0};
    struct projected_rows rows = {0};
    struct batch keys = {0};
    lochan_status status;
    TRY_OR_DONE(projector_init(&projector, &merge->source, &(size_t){META_RECORD_KEY}, 1, err));
    TRY_OR_DONE(batch_init(&keys, &projector.schema, err));
    TRY_OR_DONE(projected_rows_of_base(&rows, &projector, merge->base, NULL, err));
    do {
        TRY_OR_DONE(projected_rows_next(&rows, &keys, err));
        TRY_OR_DONE(base_match_keys(search, keys.columns, keys.origin.first_row, err));
    } while (keys.row_count);
done:
    projected_rows_close(&rows);
    batch_release(&keys);
    projector_release(&projector);
    return status;
}

static lochan_status find_base_rows(struct decision *decision, lochan_error *err) {
    struct merge *merge = decision->merge;
    struct key_search search = {.keys = decision->reduction.keys, .matches = &decision->matches};
    if (!merge->source.slice->path || key_set_count(search.keys) == 0) return LOCHAN_OK;
    TRY(merge_open_base(merge, err));
    TRY(key_sieve_make(search.keys, &search.sieve, err));
    struct row_range all = {0, parquet_footer(merge->base)->row_count};
    lochan_status status =
        merge->source.table->layout.has_meta_fields
            ? base_visit_keys(merge->base, &all, 1, base_match_keys, &search, err)
            : match_computed_keys(merge, &search, err);
    mem_free(search.sieve.bits);
    return status;
}

static lochan_status note_edits(struct decision *decision, const struct edit_chunk *chunk,
                                const struct column *keys, lochan_error *err) {
    uint32_t *numbers = mem_calloc(keys->length, sizeof *numbers);
    if (!numbers) return error_no_memory(err);
    lochan_status status;
    TRY_OR_DONE(reduction_add_keys(&decision->reduction, keys, numbers, err));
    size_t size = key_set_count(decision->reduction.keys) * sizeof(struct edited_key);
    buffer_fill(&decision->edited, 0, size - decision->edited.size);
    TRY_OR_DONE(buffer_status(&decision->edited, err));
    uint32_t first = decision->merge->record_count + chunk->first_row;
    for (uint32_t row = 0; row < keys->length; row++)
        if (numbers[row] != KEY_ABSENT) BUFFER_ITEMS(&decision->edited, struct edited_key)
    [numbers[row]] = (struct edited_key){true, chunk->rows.row_count ? first + row : NO_RECORD};
done:
    mem_free(numbers);
    return status;
}

static lochan_status add_edited_keys(struct decision *decision, lochan_error *err) {
    const struct key_edits *edits = decision->edits;
    struct batch_view keys = {0};
    lochan_status status;
    TRY_OR_DONE(merge_check_record_count(decision->merge, edits->row_count, err));
    for (size_t i = 0; i < key_edits_chunk_count(edits) && !decision->reduction.overflowed; i++) {
        const struct edit_chunk *chunk = key_edits_chunk(edits, i);
        TRY_OR_DONE(batch_store_get(edits->store, &chunk->keys, &edits->key_schema, &keys, err));
        TRY_OR_DONE(note_edits(decision, chunk, keys.batch.columns, err));
    }
done:
    batch_view_release(&keys);
    return status;
}

/* Sets `record` if the key is edited. */
static bool find_edit(const struct decision *decision, uint32_t key, uint32_t *record) {
    if (key >= BUFFER_COUNT(&decision->edited, struct edited_key)) return false;
    struct edited_key edit = BUFFER_ITEMS(&decision->edited, struct edited_key)[key];
    if (edit.is_edited) *record = edit.record;
    return edit.is_edited;
}

/* What the base file holds of a key, once the logs have been merged into it. */
enum base_presence { BASE_ABSENT, BASE_DELETED, BASE_LIVE };

static void change_base_rows(struct decision *decision, uint8_t *presence) {
    const struct base_match *matches = BUFFER_ITEMS(&decision->matches, struct base_match);
    for (size_t i = 0; i < BUFFER_COUNT(&decision->matches, struct base_match); i++) {
        uint32_t key = matches[i].key;
        const struct outcome *outcome = outcome_of(&decision->reduction, key);
        struct change change = {matches[i].position, outcome->record};
        bool changed = reduction_beats_base(&decision->reduction, key, i);
        bool deleted = changed && outcome->kind == LOG_DELETE;
        if (!deleted) changed |= find_edit(decision, key, &change.record);
        presence[key] = MAX(presence[key], deleted ? BASE_DELETED : BASE_LIVE);
        if (changed) buffer_append(decision->changes, &change, sizeof change);
    }
}

static lochan_status list_changes(struct decision *decision, lochan_error *err) {
    size_t key_count = key_set_count(decision->reduction.keys);
    uint8_t *presence = mem_calloc(key_count, 1);
    if (!presence) return error_no_memory(err);
    change_base_rows(decision, presence);
    for (uint32_t key = 0; key < key_count; key++) {
        if (presence[key] == BASE_LIVE) continue;
        struct change change = {NO_POSITION, outcome_of(&decision->reduction, key)->record};
        find_edit(decision, key, &change.record);
        if (change.record != NO_RECORD) buffer_append(decision->changes, &change, sizeof change);
    }
    mem_free(presence);
    return buffer_status(decision->changes, err);
}

static lochan_status decide_reduced(struct decision *decision, lochan_error *err) {
    struct reduction *reduction = &decision->reduction;
    TRY(find_base_rows(decision, err));
    TRY(reduction_meet_base(reduction, BUFFER_ITEMS(&decision->matches, struct base_match),
                            BUFFER_COUNT(&decision->matches, struct base_match), NEED_WINNER, err));
    return list_changes(decision, err);
}

/* A shard whose keys outgrow the memory budget is given up, and done as two halves. */
static lochan_status decide_shard(struct merge *merge, const struct key_edits *edits,
                                  struct hash_shard shard, struct buffer *changes,
                                  lochan_error *err) {
    struct decision decision = {.merge = merge, .edits = edits, .changes = changes};
    lochan_status status = reduce_shard(&decision.reduction, merge, shard, err);
    size_t logged_keys = key_set_count(&decision.reduction.found);
    if (status == LOCHAN_OK && edits) status = add_edited_keys(&decision, err);
    bool overflowed = decision.reduction.overflowed;
    if (!overflowed) merge->logs.counts.keys += logged_keys;
    if (status == LOCHAN_OK && !overflowed) status = decide_reduced(&decision, err);
    reduction_release(&decision.reduction);
    buffer_release(&decision.matches);
    buffer_release(&decision.edited);
    if (status != LOCHAN_OK || !overflowed) return status;
    struct hash_shard half = {shard.index, 2 * shard.count};
    TRY(decide_shard(merge, edits, half, changes, err));
    half.index += shard.count;
    TRY(decide_shard(merge, edits, half, changes, err));
    if (shard.count == 1) mem_give_back();
    return LOCHAN_OK;
}

static bool comes_before(struct change a, struct change b) {
    return a.position != b.position ? a.position < b.position : a.record < b.record;
}

static bool is_sorted(const struct change *changes, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (comes_before(changes[i], changes[i - 1])) return false;
    return true;
}

/* A quicksort, because the C library's sort takes a second copy. The pivots are scattered, since
 * the changes come in sorted runs. */
static void sort_changes(struct change *changes, size_t count) {
    while (!is_sorted(changes, count)) {
        struct change pivot = changes[(count * 0x9e3779b97f4a7c15 >> 16) % (count - 1)];
        size_t low = 0, high = count - 1;
        for (;; low++, high--) {
            while (comes_before(changes[low], pivot)) low++;
            while (comes_before(pivot, changes[high])) high--;
            if (low >= high) break;
            struct change lower = changes[high];
            changes[high] = changes[low];
            changes[low] = lower;
        }
        size_t left = high + 1;
        if (left < count - left) {
            sort_changes(changes, left);
            changes += left;
            count -= left;
        } else {
            sort_changes(changes + left, count - left);
            count = left;
        }
    }
}

lochan_status merge_decide(struct merge *merge, const struct key_edits *edits,
                           struct buffer *changes, lochan_error *err) {
    if (!edits && log_set_count(&merge->logs) == 0) return LOCHAN_OK;
    TRY(decide_shard(merge, edits, (struct hash_shard){0, 1}, changes, err));
    sort_changes(BUFFER_ITEMS(changes, struct change), BUFFER_COUNT(changes, struct change));
    /* The changes are held from here on, and the rows make do with the rest. */
    uint64_t *budget = &merge->source.memory_bytes;
    *budget -= MIN(changes->size, *budget / 2);
    return LOCHAN_OK;
}
