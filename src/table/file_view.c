#include "table/file_view.h"

#include <stdlib.h>

#include "storage/guard.h"
#include "table/file_group.h"
#include "table/history.h"
#include "table/layout.h"
#include "table/partition.h"
#include "table/shortlist.h"

/* A listing that holds this many files besides the current ones earns its partition a shortlist. */
enum { CROWDING_FILES = 128 };

static int compare_to_name(const void *partition, const void *name) {
    return strcmp(partition, *(const char *const *)name);
}

static lochan_status refuse_unmarked(const struct table *table, const char *partition,
                                     lochan_error *err) {
    return error_set(err, LOCHAN_CORRUPT,
                     "%s/%s holds rows, but the folder or its " PARTITION_MARKER
                     " is missing: it was lost, or cleaned away just now; run `lochan check`",
                     storage_location(table->storage), partition);
}

/* A partition that the search passed over would quietly take its rows with it. The metadata table's
 * are dropped without a commit. */
static lochan_status find_lost(const struct table *table, struct name_list found,
                               struct arena *arena, struct name_list *lost, lochan_error *err) {
    const struct timeline *timeline = &table->timeline;
    const struct listed_file *files = BUFFER_ITEMS(&timeline->listed_files, struct listed_file);
    size_t count = BUFFER_COUNT(&timeline->listed_files, struct listed_file);
    if (table->layout.is_metadata_table) return LOCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        struct file_group_id group = {files[i].partition, files[i].file_id};
        if (bsearch(group.partition, (const void *)found.names, found.count, sizeof *found.names,
                    compare_to_name) ||
            group_map_find(&timeline->replaced, group))
            continue;
        /* Hudi lists a value such as `a/` as it came, which is no folder's name. */
        if (guard_path(group.partition, NULL) != LOCHAN_OK) continue;
        if (!lost->names) lost->names = (const char **)arena_alloc(arena, count, sizeof(char *));
        if (!lost->names) return error_no_memory(err);
        lost->names[lost->count++] = group.partition;
    }
    return LOCHAN_OK;
}

lochan_status view_refuse_lost(const struct table *table, struct name_list lost,
                               lochan_error *err) {
    return lost.count ? refuse_unmarked(table, lost.names[0], err) : LOCHAN_OK;
}

lochan_status view_find_partitions(const struct table *table, struct arena *arena,
                                   struct name_list *out, struct name_list *lost,
                                   lochan_error *err) {
    *lost = (struct name_list){0};
    *out = (struct name_list){0};
    struct storage_listing listed = {0};
    if (table->lister) TRY(table->lister->partitions(table->lister, arena, &listed, err));
    struct buffer paths = {0};
    const char *root = "";
    lochan_status status = LOCHAN_OK;
    /* Older tables do not record their partition fields, so a marker has the last word. */
    bool is_flat = false;
    if (!listed.entries && !table->layout.partition_fields.count)
        TRY_OR_DONE(partition_exists(table->storage, root, &is_flat, err));
    for (size_t i = 0; listed.entries && i < listed.count; i++)
        buffer_append(&paths, (const void *)&listed.entries[i].name, sizeof root);
    if (!listed.entries && !is_flat)
        TRY_OR_DONE(partition_find_all(table->storage, root, arena, &paths, err));
    if (!paths.size && !table->layout.partition_fields.count)
        buffer_append(&paths, (const void *)&root, sizeof root);

    size_t count = BUFFER_COUNT(&paths, const char *);
    out->names = (const char **)arena_copy(arena, paths.data, count, sizeof root);
    TRY_OR_DONE(out->names ? buffer_status(&paths, err) : error_no_memory(err));
    out->count = count;
    name_list_sort(*out);
    if (!listed.entries) status = find_lost(table, *out, arena, lost, err);
done:
    buffer_release(&paths);
    return status;
}

lochan_status view_partitions(const struct table *table, struct arena *arena, struct name_list *out,
                              lochan_error *err) {
    struct name_list lost;
    TRY(view_find_partitions(table, arena, out, &lost, err));
    return view_refuse_lost(table, lost, err);
}

/* ---- A folder's files, by group ---- */

enum slices_wanted { CURRENT_SLICES, ALL_VERSIONS };

struct group_files {
    struct buffer bases, logs; /* struct group_file */
    /* For current slices: the time of the newest visible base file so far, or "". */
    char base_instant[INSTANT_TEXT_BYTES];
    /* It stands for the logs from before this time, which is "" until a log needs it. */
    char settled_before[INSTANT_TEXT_BYTES];
};

struct folder {
    struct lister *lister;
    enum slices_wanted wanted;
    struct name_set file_ids;
    struct buffer groups; /* struct group_files, by the number of their id */
    size_t entry_count;
    bool is_unmarked; /* the folder itself was listed, and has no partition's marker */
};

static bool is_base_format(const char *format) {
    return strcmp(format, "parquet") == 0 || strcmp(format, "orc") == 0 ||
           strcmp(format, "hfile") == 0 || strcmp(format, "lance") == 0;
}

static lochan_status find_group(struct folder *folder, struct bytes file_id,
                                struct group_files **out) {
    lochan_error *err = folder->lister->err;
    uint32_t number;
    TRY(name_set_add(&folder->file_ids, file_id, &number, err));
    if (number == BUFFER_COUNT(&folder->groups, struct group_files))
        buffer_fill(&folder->groups, 0, sizeof(struct group_files));
    TRY(buffer_status(&folder->groups, err));
    *out = BUFFER_ITEMS(&folder->groups, struct group_files) + number;
    return LOCHAN_OK;
}

/* A folder can hold a day's versions, thousands of files. Most are dropped here, as they are
 * listed, because a base file that has been seen already stands for them. */
static lochan_status is_superseded(struct lister *lister, struct group_files *group, bool is_log,
                                   const char *instant, bool *out) {
    *out = strcmp(instant, group->base_instant) < 0;
    if (!is_log && !*out) {
        bool visible;
        TRY(lister_sees(lister, instant, &visible));
        if (!visible) return LOCHAN_OK;
        memcpy(group->base_instant, instant, strlen(instant) + 1);
        group->settled_before[0] = '\0';
    }
    if (!is_log || !*out) return LOCHAN_OK;
    /* A log may have completed after a base file that was begun after it. */
    if (!group->settled_before[0]) {
        const char *time;
        TRY(history_settled_before(lister->table->storage, &lister->table->timeline,
                                   group->base_instant, &time, lister->err));
        memcpy(group->settled_before, time, strlen(time) + 1);
    }
    *out = strcmp(instant, group->settled_before) < 0;
    return LOCHAN_OK;
}

static lochan_status add_file(void *argument, const struct storage_entry *entry) {
    struct folder *folder = argument;
    struct base_file_name base;
    struct log_file_name log;
    if (entry->is_folder) return LOCHAN_OK;
    folder->entry_count++;
    folder->is_unmarked = folder->is_unmarked && !partition_is_marker(entry->name);
    bool is_log = log_file_parse_name(entry->name, &log);
    if (is_log ? log.is_change_capture && folder->wanted == CURRENT_SLICES
               : !base_file_parse_name(entry->name, &base) || !is_base_format(base.format))
        return LOCHAN_OK;
    const char *instant = is_log ? log.instant : base.instant;
    struct group_files *group;
    bool superseded = false;
    TRY(find_group(folder, is_log ? log.file_id : base.file_id, &group));
    if (folder->wanted == CURRENT_SLICES)
        TRY(is_superseded(folder->lister, group, is_log, instant, &superseded));
    if (superseded) return LOCHAN_OK;

    struct group_file file = {.name = arena_strdup(&folder->lister->scratch, entry->name),
                              .size_bytes = entry->size};
    if (!file.name) return error_no_memory(folder->lister->err);
    memcpy(file.instant, instant, strlen(instant));
    if (is_log) {
        file.log_version = log.version;
        file.is_spare = log.is_change_capture;
        if (log.write_token.size)
            file.write_token = (struct bytes){
                (const uint8_t *)file.name + (log.write_token.data - (const uint8_t *)entry->name),
                log.write_token.size};
    }
    struct buffer *files = is_log ? &group->logs : &group->bases;
    buffer_append(files, &file, sizeof file);
    return buffer_status(files, folder->lister->err);
}

static struct file_group group_at(const struct folder *folder, size_t number) {
    const struct group_files *files = BUFFER_ITEMS(&folder->groups, struct group_files) + number;
    return (struct file_group){
        .file_id = (const char *)name_set_get(&folder->file_ids, number).data,
        .bases = BUFFER_ITEMS(&files->bases, struct group_file),
        .base_count = BUFFER_COUNT(&files->bases, struct group_file),
        .logs = BUFFER_ITEMS(&files->logs, struct group_file),
        .log_count = BUFFER_COUNT(&files->logs, struct group_file),
    };
}

static void folder_release(struct folder *folder) {
    struct group_files *groups = BUFFER_ITEMS(&folder->groups, struct group_files);
    for (size_t i = 0; i < BUFFER_COUNT(&folder->groups, struct group_files); i++) {
        buffer_release(&groups[i].bases);
        buffer_release(&groups[i].logs);
    }
    buffer_release(&folder->groups);
    name_set_release(&folder->file_ids);
}

static lochan_status is_replaced(struct lister *lister, const char *file_id, bool *out) {
    const struct instant *replacer = group_map_find(
        &lister->table->timeline.replaced, (struct file_group_id){lister->partition, file_id});
    *out = false;
    return replacer ? lister_sees(lister, replacer->time, out) : LOCHAN_OK;
}

/* ---- Against what the latest commits list ---- */

static int compare_to_file_id(const void *file_id, const void *slice) {
    return strcmp(file_id, ((const struct file_slice *)slice)->file_id);
}

/* What is wrong with a group's current slice, which may be NULL, given a file that it must hold
 * unless a later base file has taken its place. */
static const char *find_fault(const struct listed_file *listed, const struct file_slice *slice) {
    const char *const missing =
        "is missing, though a commit lists it: it was lost, or cleaned away";
    bool is_log = *listed->name == '.';
    if (!slice) return missing;
    if (slice->name &&
        strcmp(slice->instant, is_log ? listed->write->completion : listed->write->time) > 0)
        return NULL;
    if (!is_log)
        return slice->name && !strcmp(slice->instant, listed->write->time) ? NULL : missing;
    for (size_t i = 0; i < slice->log_count; i++)
        if (strcmp(slice->logs[i].name, listed->name) == 0)
            return slice->logs[i].size_bytes < listed->size_bytes
                       ? "is shorter than its commit says"
                       : NULL;
    return missing;
}

/* Without its newest file a group would quietly show older rows. A base file that is cut short
 * fails by itself, when its footer is read. */
static lochan_status check_listed_files(struct lister *lister, const struct file_slice *slices,
                                        size_t count) {
    size_t listed_count;
    const struct listed_file *files =
        timeline_listed_files(&lister->table->timeline, lister->partition, &listed_count);
    for (size_t i = 0; i < listed_count; i++) {
        const struct listed_file *listed = &files[i];
        bool visible, replaced;
        TRY(lister_sees(lister, listed->write->time, &visible));
        TRY(is_replaced(lister, listed->file_id, &replaced));
        if (!visible || replaced) continue;
        const char *fault = find_fault(listed, count ? bsearch(listed->file_id, slices, count,
                                                               sizeof *slices, compare_to_file_id)
                                                     : NULL);
        if (fault) return lister_refuse(lister, LOCHAN_CORRUPT, listed->name, fault);
    }
    return LOCHAN_OK;
}

/* ---- Listing ---- */

static int by_file_id(const void *a, const void *b) {
    return strcmp(((const struct file_group *)a)->file_id, ((const struct file_group *)b)->file_id);
}

static lochan_status add_groups(struct lister *lister, const struct folder *folder,
                                enum slices_wanted wanted) {
    size_t count = name_set_count(&folder->file_ids);
    struct file_group *groups = arena_alloc(&lister->scratch, count, sizeof *groups);
    if (!groups) return error_no_memory(lister->err);
    for (size_t i = 0; i < count; i++) groups[i] = group_at(folder, i);
    qsort(groups, count, sizeof *groups, by_file_id);
    for (size_t i = 0; i < count; i++) {
        bool replaced;
        TRY(is_replaced(lister, groups[i].file_id, &replaced));
        if (wanted == ALL_VERSIONS)
            TRY(file_group_add_versions(lister, &groups[i]));
        else if (!replaced)
            TRY(file_group_add_current(lister, &groups[i]));
    }
    return LOCHAN_OK;
}

static lochan_status visit_shortlist(const struct shortlist *shortlist, struct folder *folder) {
    for (size_t i = 0; i < name_set_count(&shortlist->names); i++)
        TRY(add_file(folder, &(struct storage_entry){
                                 .name = (const char *)name_set_get(&shortlist->names, i).data}));
    return LOCHAN_OK;
}

static bool wants_newest(const struct lister *lister, enum slices_wanted wanted) {
    return wanted == CURRENT_SLICES && !lister->time.requested && !lister->time.completed;
}

/* A request lists a thousand names with their sizes, which no shortlist beats. */
static bool keeps_shortlist(const struct lister *lister, enum slices_wanted wanted) {
    return wants_newest(lister, wanted) && !storage_is_remote(lister->table->storage);
}

static lochan_status visit_folder(struct folder *folder) {
    struct lister *lister = folder->lister;
    struct file_lister *stand_in = lister->table->lister;
    struct storage_listing listed = {0};
    if (stand_in && wants_newest(lister, folder->wanted))
        TRY(stand_in->files(stand_in, lister->partition, &lister->scratch, &listed, lister->err));
    for (size_t i = 0; i < listed.count; i++) TRY(add_file(folder, &listed.entries[i]));
    if (listed.entries) return LOCHAN_OK;
    folder->is_unmarked = *lister->partition && !lister->table->layout.is_metadata_table;
    return storage_visit_names(lister->table->storage, lister->partition, add_file, folder,
                               lister->err);
}

static bool is_crowded(const struct folder *folder, struct slice_list slices) {
    size_t current = slices.count;
    for (size_t i = 0; i < slices.count; i++) current += slices.files[i].log_count;
    return folder->entry_count >= current + CROWDING_FILES;
}

/* Takes the names from `shortlist`, or if that is NULL from the folder. */
static lochan_status add_partition_from(struct lister *lister, enum slices_wanted wanted,
                                        const struct shortlist *shortlist) {
    struct folder folder = {.lister = lister, .wanted = wanted};
    size_t first = BUFFER_COUNT(lister->slices, struct file_slice);
    lochan_status status;
    TRY_OR_DONE(shortlist ? visit_shortlist(shortlist, &folder) : visit_folder(&folder));
    TRY_OR_DONE(add_groups(lister, &folder, wanted));
    struct slice_list added = {.count = BUFFER_COUNT(lister->slices, struct file_slice) - first};
    if (added.count) added.files = BUFFER_ITEMS(lister->slices, struct file_slice) + first;
    if (wanted == CURRENT_SLICES) TRY_OR_DONE(check_listed_files(lister, added.files, added.count));
    /* A write comes here by its rows' values, and no scan would find what it wrote. */
    if (folder.is_unmarked && added.count && table_takes_rows(lister->table))
        TRY_OR_DONE(refuse_unmarked(lister->table, lister->partition, lister->err));
    if (keeps_shortlist(lister, wanted) &&
        (shortlist ? shortlist->is_ageing : is_crowded(&folder, added)))
        shortlist_save(lister->table, lister->partition, added);
done:
    folder_release(&folder);
    arena_release(&lister->scratch);
    lister->asked = NULL;
    return status;
}

static lochan_status add_partition(struct lister *lister, enum slices_wanted wanted) {
    struct shortlist shortlist = {0};
    size_t size_before = lister->slices->size;
    if (keeps_shortlist(lister, wanted) && !lister->table->lister)
        shortlist_load(lister->table, lister->partition, &shortlist);
    bool is_done =
        shortlist.is_usable && add_partition_from(lister, wanted, &shortlist) == LOCHAN_OK;
    shortlist_release(&shortlist);
    if (is_done) return LOCHAN_OK;
    /* Whatever went wrong with a shortlist, the folder has the last word. */
    lister->slices->size = size_before;
    return add_partition_from(lister, wanted, NULL);
}

static lochan_status list_slices(const struct table *table, struct name_list partitions,
                                 struct view_time time, enum slices_wanted wanted,
                                 struct arena *arena, struct slice_list *out, lochan_error *err) {
    *out = (struct slice_list){0};
    struct buffer slices = {0};
    lochan_status status = LOCHAN_OK;
    bool foresees = !table->lister && partitions.count > 1;
    for (size_t i = 0, ahead = 0; i < partitions.count; i++) {
        while (foresees && ahead < MIN(i + STORAGE_FORESIGHT, partitions.count))
            storage_foresee(table->storage, STORAGE_LISTING, partitions.names[ahead++]);
        struct lister lister = {
            table, arena_strdup(arena, partitions.names[i]), time, arena, &slices, .err = err};
        TRY_OR_DONE(lister.partition ? add_partition(&lister, wanted) : error_no_memory(err));
    }
    size_t count = BUFFER_COUNT(&slices, struct file_slice);
    out->files = arena_copy(arena, slices.data, count, sizeof *out->files);
    TRY_OR_DONE(out->files ? LOCHAN_OK : error_no_memory(err));
    out->count = count;
done:
    if (foresees) storage_forget_foreseen(table->storage);
    buffer_release(&slices);
    return status;
}

lochan_status view_slices_at(const struct table *table, const char *partition,
                             struct view_time time, struct arena *arena, struct slice_list *out,
                             lochan_error *err) {
    return list_slices(table, (struct name_list){&partition, 1}, time, CURRENT_SLICES, arena, out,
                       err);
}

lochan_status view_all_slices(const struct table *table, struct arena *arena,
                              struct slice_list *out, lochan_error *err) {
    *out = (struct slice_list){0};
    struct name_list partitions;
    TRY(view_partitions(table, arena, &partitions, err));
    return list_slices(table, partitions, (struct view_time){0}, CURRENT_SLICES, arena, out, err);
}

lochan_status view_slices(const struct table *table, const char *partition, struct arena *arena,
                          struct slice_list *out, lochan_error *err) {
    return view_slices_at(table, partition, (struct view_time){0}, arena, out, err);
}

lochan_status view_versions(const struct table *table, const char *partition, struct arena *arena,
                            struct slice_list *out, lochan_error *err) {
    return list_slices(table, (struct name_list){&partition, 1}, (struct view_time){0},
                       ALL_VERSIONS, arena, out, err);
}
