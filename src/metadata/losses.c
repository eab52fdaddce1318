#include "metadata/losses.h"

#include <stdlib.h>

#include "metadata/definitions.h"
#include "metadata/shard_file.h"
#include "metadata/store.h"
#include "table/partition.h"

lochan_status losses_of_groups(const char *partition, lochan_error *err) {
    return error_set(err, LOCHAN_CORRUPT,
                     "the metadata table's %s has lost file groups; " METADATA_REPAIR_ADVICE,
                     partition);
}

/* ---- The last file groups, which leave no gap in the numbers ---- */

/* In the other partitions a missing entry rules nothing out, or there is only one group. */
static bool is_counted(const char *partition) {
    return !strcmp(partition, RECORD_INDEX_PARTITION) || metadata_is_secondary(partition);
}

void losses_foresee(const struct table *metadata, const char *partition) {
    if (!is_counted(partition)) return;
    struct arena scratch = {0};
    storage_foresee(metadata->storage, STORAGE_CONTENT,
                    storage_join(&scratch, partition, PARTITION_MARKER));
    arena_release(&scratch);
}

static lochan_status check_count(const struct table *metadata, const char *partition, size_t count,
                                 struct arena *scratch, lochan_error *err) {
    const char *path = storage_join(scratch, partition, PARTITION_MARKER);
    if (!path) return error_no_memory(err);
    struct bytes file;
    lochan_status status = storage_read_all(metadata->storage, path, scratch, &file, err);
    if (status != LOCHAN_OK) return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
    struct properties marker = {0};
    status = properties_parse(&marker, file, err);
    const char *built = properties_get(&marker, STORE_GROUP_COUNT);
    if (status == LOCHAN_OK && built && strtoull(built, NULL, 10) > count)
        status = losses_of_groups(partition, err);
    properties_release(&marker);
    return status;
}

/* ---- Base files ----
 * A group begins with an empty log, and with a base file if the commit that builds the partition
 * has entries for it. Every later slice begins with a base file. If that is lost while the slice
 * before it is still there, that one takes the later logs, and nothing is missing. */

static bool opens_group(const char *name, struct log_file_name *parts) {
    return log_file_parse_name(name, parts) && bytes_is(parts->write_token, SHARD_OPENING_TOKEN);
}

static const struct log_file *opening_log(const struct file_slice *slice) {
    struct log_file_name parts;
    for (size_t i = 0; i < slice->log_count; i++)
        if (opens_group(slice->logs[i].name, &parts)) return &slice->logs[i];
    return NULL;
}

static lochan_status refuse_group(const struct file_slice *slice, lochan_error *err) {
    return error_set(
        err, LOCHAN_CORRUPT,
        "the metadata table's %s has lost the base file of its group %s; " METADATA_REPAIR_ADVICE,
        slice->partition, slice->file_id);
}

static int compare_to_slice(const void *file_id, const void *slice) {
    return strcmp(file_id, ((const struct file_slice *)slice)->file_id);
}

static lochan_status check_build(const struct table *metadata, const char *time,
                                 struct slice_list slices, struct arena *scratch,
                                 lochan_error *err) {
    const struct instant *build = timeline_find_write(&metadata->timeline, time);
    if (!build) return LOCHAN_OK;
    struct commit_metadata commit;
    TRY(timeline_read_commit(metadata->storage, &metadata->timeline, build, scratch, &commit, err));
    for (size_t i = 0; i < commit.stat_count; i++) {
        const struct write_stat *stat = &commit.stats[i];
        if (write_stat_is_log(stat) || strcmp(stat->partition, slices.files->partition) != 0)
            continue;
        const struct file_slice *slice =
            bsearch(stat->file_id, slices.files, slices.count, sizeof *slice, compare_to_slice);
        if (slice && !slice->name) return refuse_group(slice, err);
    }
    return LOCHAN_OK;
}

/* A slice leaves out the empty log if the write that added the group has a log for it as well. */
static lochan_status check_opened(const struct table *metadata, struct slice_list slices,
                                  struct arena *scratch, lochan_error *err) {
    struct storage_listing listing;
    TRY(storage_list_names(metadata->storage, slices.files->partition, scratch, &listing, err));
    struct name_set opened = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < listing.count && status == LOCHAN_OK; i++) {
        struct log_file_name parts;
        if (opens_group(listing.entries[i].name, &parts))
            status = name_set_add(&opened, parts.file_id, &(uint32_t){0}, err);
    }
    for (size_t i = 0; i < slices.count && status == LOCHAN_OK; i++)
        if (!slices.files[i].name &&
            name_set_find(&opened, bytes_of(slices.files[i].file_id)) == NAME_ABSENT)
            status = refuse_group(&slices.files[i], err);
    name_set_release(&opened);
    return status;
}

/* Only the earliest commit that opened a group can be the build, and have written base files. */
static lochan_status check_bases(const struct table *metadata, struct slice_list slices,
                                 struct arena *scratch, lochan_error *err) {
    const char *earliest = NULL;
    bool all_are_opened = true;
    for (size_t i = 0; i < slices.count; i++) {
        if (slices.files[i].name) continue;
        const struct log_file *log = opening_log(&slices.files[i]);
        all_are_opened &= log != NULL;
        if (log && (!earliest || strcmp(log->instant, earliest) < 0)) earliest = log->instant;
    }
    if (!all_are_opened) TRY(check_opened(metadata, slices, scratch, err));
    return earliest ? check_build(metadata, earliest, slices, scratch, err) : LOCHAN_OK;
}

lochan_status losses_check(const struct table *metadata, const char *partition,
                           struct slice_list slices, lochan_error *err) {
    struct arena scratch = {0};
    lochan_status status = LOCHAN_OK;
    if (is_counted(partition))
        status = check_count(metadata, partition, slices.count, &scratch, err);
    if (status == LOCHAN_OK) status = check_bases(metadata, slices, &scratch, err);
    arena_release(&scratch);
    return status;
}
