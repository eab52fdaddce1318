#include "table/file_view.h"

#include <stdlib.h>

#include "table/partition.h"

bool base_file_parse_name(const char *name, struct base_file_name *out) {
    const char *token = strchr(name, '_'), *time = token ? strchr(token + 1, '_') : NULL;
    if (*name == '.' || token == name || !time++) return false;
    size_t length = strspn(time, "0123456789");
    if (!length || length >= INSTANT_TEXT_BYTES || time[length] != '.') return false;
    *out = (struct base_file_name){.file_id = {(const uint8_t *)name, (size_t)(token - name)},
                                   .format = time + length + 1};
    memcpy(out->instant, time, length);
    return !strchr(out->format, '.');
}

/* ".<file id>_<instant>.log.<version>_<write token>". A checksum, a macOS resource fork or a
 * change-capture log may have such a name with something added, and holds none of the rows. */
static bool is_log_file(const char *name) {
    const char *log = strstr(name, ".log.");
    if (name[0] != '.' || name[1] == '.' || name[1] == '_' || !log || !strchr(name, '_'))
        return false;
    return log[5] && log[5 + strspn(log + 5, "0123456789_-")] == '\0';
}

static bool is_other_base_format(const char *format) {
    return strcmp(format, "orc") == 0 || strcmp(format, "hfile") == 0 ||
           strcmp(format, "lance") == 0;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

lochan_status view_partitions(const struct table *table, struct arena *arena, struct name_list *out,
                              lochan_error *err) {
    *out = (struct name_list){0};
    struct buffer paths = {0};
    const char *root = "";
    lochan_status status = LOCHAN_OK;
    /* Older tables do not record their partition fields, so a marker has the last word. */
    bool is_flat = false;
    if (!table->layout.partition_fields.count)
        TRY_OR_DONE(partition_exists(table->storage, root, &is_flat, err));
    if (!is_flat) TRY_OR_DONE(partition_find_all(table->storage, root, arena, &paths, err));
    if (!paths.size && !table->layout.partition_fields.count)
        buffer_append(&paths, (const void *)&root, sizeof root);

    size_t count = BUFFER_COUNT(&paths, const char *);
    out->names = (const char **)arena_copy(arena, paths.data, count, sizeof root);
    TRY_OR_DONE(out->names ? buffer_status(&paths, err) : error_no_memory(err));
    out->count = count;
    qsort((void *)out->names, count, sizeof root, compare_paths);
done:
    buffer_release(&paths);
    return status;
}

/* The work of listing one partition. */
struct lister {
    const struct table *table;
    const char *partition;
    struct arena scratch;
    struct buffer versions; /* struct version */
    lochan_error *err;
};

struct version {
    const char *name;
    struct base_file_name parts;
};

/* By group, and in each the newest first. */
static int compare_versions(const void *left, const void *right) {
    const struct version *a = left, *b = right;
    int order = bytes_compare(a->parts.file_id, b->parts.file_id);
    if (!order) order = strcmp(b->parts.instant, a->parts.instant);
    return order ? order : strverscmp(b->name, a->name);
}

static lochan_status refuse_file(const struct lister *lister, const char *name, const char *why) {
    return error_set(lister->err, LOCHAN_UNSUPPORTED, "%s/%s%s%s %s",
                     storage_location(lister->table->storage), lister->partition,
                     *lister->partition ? "/" : "", name, why);
}

static lochan_status list_committed(struct lister *lister) {
    struct storage_listing listing;
    TRY(storage_list_names(lister->table->storage, lister->partition, &lister->scratch, &listing,
                           lister->err));
    for (size_t i = 0; i < listing.count; i++) {
        struct version version = {.name = listing.entries[i].name};
        if (listing.entries[i].is_folder) continue;
        if (is_log_file(version.name))
            return refuse_file(lister, version.name,
                               "is a log file, and merge-on-read is not supported");
        if (!base_file_parse_name(version.name, &version.parts) ||
            !timeline_is_committed(&lister->table->timeline, version.parts.instant))
            continue;
        if (is_other_base_format(version.parts.format))
            return refuse_file(lister, version.name, "is a base file, but not a Parquet one");
        if (strcmp(version.parts.format, "parquet") == 0)
            buffer_append(&lister->versions, &version, sizeof version);
    }
    return buffer_status(&lister->versions, lister->err);
}

/* A task that ran twice leaves two files of one group and instant; the commit names the right one.
 * If the commit is archived, the later attempt stays chosen. */
static lochan_status ask_commit(struct lister *lister, struct file_slice *file) {
    const struct table *table = lister->table;
    const struct instant *instant = timeline_find_write(&table->timeline, file->instant);
    if (!instant) return LOCHAN_OK;
    struct commit_metadata commit;
    TRY(timeline_read_commit(table->storage, &table->timeline, instant, &lister->scratch, &commit,
                             lister->err));
    for (size_t i = 0; i < commit.stat_count; i++) {
        const struct write_stat *stat = &commit.stats[i];
        if (strcmp(stat->file_id, file->file_id) == 0 &&
            strcmp(stat->partition, file->partition) == 0 && *stat->file_name)
            file->name = stat->file_name;
    }
    return LOCHAN_OK;
}

/* `versions` are those of one group. */
static lochan_status add_group(struct lister *lister, const struct version *versions, size_t count,
                               struct arena *arena, struct buffer *files) {
    struct file_slice file = {.partition = lister->partition,
                              .file_id = arena_text(arena, versions->parts.file_id),
                              .instant = arena_strdup(arena, versions->parts.instant),
                              .name = versions->name};
    if (!file.file_id || !file.instant) return error_no_memory(lister->err);
    if (group_set_has(&lister->table->timeline.replaced,
                      (struct file_group_id){file.partition, file.file_id}))
        return LOCHAN_OK;
    if (count > 1 && strcmp(versions[1].parts.instant, file.instant) == 0)
        TRY(ask_commit(lister, &file));

    file.path = storage_join(arena, file.partition, file.name);
    if (!file.path) return error_no_memory(lister->err);
    file.name = file.path + strlen(file.path) - strlen(file.name);
    struct storage_entry entry;
    TRY(storage_stat(lister->table->storage, file.path, &entry, lister->err));
    file.size_bytes = entry.size;
    buffer_append(files, &file, sizeof file);
    return LOCHAN_OK;
}

/* `partition` lives in `arena`. */
static lochan_status add_partition(const struct table *table, const char *partition,
                                   struct arena *arena, struct buffer *files, lochan_error *err) {
    struct lister lister = {.table = table, .partition = partition, .err = err};
    lochan_status status = list_committed(&lister);
    struct version *versions = BUFFER_ITEMS(&lister.versions, struct version);
    size_t count = BUFFER_COUNT(&lister.versions, struct version);
    if (count) qsort(versions, count, sizeof *versions, compare_versions);
    for (size_t first = 0, end = 0; status == LOCHAN_OK && first < count; first = end) {
        while (end < count &&
               bytes_equal(versions[end].parts.file_id, versions[first].parts.file_id))
            end++;
        status = add_group(&lister, versions + first, end - first, arena, files);
    }
    buffer_release(&lister.versions);
    arena_release(&lister.scratch);
    return status;
}

static lochan_status list_files(const struct table *table, struct name_list partitions,
                                struct arena *arena, struct slice_list *out, lochan_error *err) {
    struct buffer files = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < partitions.count; i++)
        TRY_OR_DONE(add_partition(table, partitions.names[i], arena, &files, err));
    size_t count = BUFFER_COUNT(&files, struct file_slice);
    out->files = arena_copy(arena, files.data, count, sizeof *out->files);
    TRY_OR_DONE(out->files ? buffer_status(&files, err) : error_no_memory(err));
    out->count = count;
done:
    buffer_release(&files);
    return status;
}

lochan_status view_slices(const struct table *table, const char *partition, struct arena *arena,
                          struct slice_list *out, lochan_error *err) {
    *out = (struct slice_list){0};
    const char *copy = arena_strdup(arena, partition);
    if (!copy) return error_no_memory(err);
    return list_files(table, (struct name_list){&copy, 1}, arena, out, err);
}

lochan_status view_all_slices(const struct table *table, struct arena *arena,
                              struct slice_list *out, lochan_error *err) {
    *out = (struct slice_list){0};
    struct name_list partitions;
    TRY(view_partitions(table, arena, &partitions, err));
    return list_files(table, partitions, arena, out, err);
}
