#include "scan/past.h"

#include <stdlib.h>

#include "format/avro/schema.h"

static bool is_within(const char *time, struct time_range range) {
    if (!time) return !range.until;
    return (!range.after || strcmp(time, range.after) > 0) &&
           (!range.until || strcmp(time, range.until) <= 0);
}

static void keep_wanted(const struct instant *instants, size_t count, struct past_span span,
                        instant_filter wanted, struct instant_list *out) {
    for (size_t i = 0; i < count; i++)
        if (wanted(&instants[i]) && is_within(instants[i].time, span.requested) &&
            is_within(instants[i].completion, span.completed))
            out->instants[out->count++] = instants[i];
}

static int by_requested_time(const void *a, const void *b) {
    return strcmp(((const struct instant *)a)->time, ((const struct instant *)b)->time);
}

static int by_completion(const void *a, const void *b) {
    return strcmp(((const struct instant *)a)->completion, ((const struct instant *)b)->completion);
}

lochan_status past_list(struct storage *storage, const struct timeline *timeline,
                        struct past_span span, instant_filter wanted, struct arena *arena,
                        struct instant_list *out, lochan_error *err) {
    struct instant_list archived;
    *out = (struct instant_list){0};
    TRY(history_list(storage, timeline, span.requested, span.completed, arena, &archived, err));
    out->instants = arena_alloc(arena, archived.count + timeline->count, sizeof *out->instants);
    if (!out->instants) return error_no_memory(err);
    keep_wanted(archived.instants, archived.count, span, wanted, out);
    keep_wanted(timeline->instants, timeline->count, span, wanted, out);
    qsort(out->instants, out->count, sizeof *out->instants, by_requested_time);
    return LOCHAN_OK;
}

lochan_status past_has_old_archive(const struct table *table, bool *out, lochan_error *err) {
    *out = false;
    if (table->layout.version != 6) return LOCHAN_OK;
    const char *name = properties_get(&table->properties, "hoodie.archivelog.folder");
    struct arena scratch = {0};
    struct storage_listing listing;
    const char *folder = storage_join(&scratch, ".hoodie", name ? name : "archived");
    lochan_status status = folder
                               ? storage_list_names(table->storage, folder, &scratch, &listing, err)
                               : error_no_memory(err);
    for (size_t i = 0; status == LOCHAN_OK && i < listing.count; i++)
        *out |= strstr(listing.entries[i].name, ".archive") != NULL;
    arena_release(&scratch);
    return status;
}

/* Leaves `out` as it is if the write settles nothing: a service does not, and a delete may record
 * no schema. */
static lochan_status schema_of_write(const struct table *table, const struct instant *write,
                                     struct arena *scratch, struct arena *arena,
                                     const struct field **out, lochan_error *err) {
    struct commit_metadata commit;
    TRY(timeline_read_commit(table->storage, &table->timeline, write, scratch, &commit, err));
    if (!commit.schema || !strchr(commit.schema, '{') || commit_is_service(&commit))
        return LOCHAN_OK;
    const struct field *schema;
    const char *read_only;
    TRY(error_wrap(err, avro_schema_parse(bytes_of(commit.schema), arena, &schema, &read_only, err),
                   "the schema of commit %s", write->time));
    TRY(schema_with_meta_columns(schema, arena, &schema, err));
    if (schema->child_count > META_COLUMN_COUNT) *out = schema;
    return LOCHAN_OK;
}

lochan_status past_schema(const struct table *table, struct view_time time, struct arena *arena,
                          const struct field **out, lochan_error *err) {
    static const struct field no_columns = {.name = "", .type = TYPE_STRUCT};
    struct arena scratch = {0};
    struct instant_list writes = {0};
    lochan_status status = LOCHAN_OK;
    *out = NULL;
    if (view_time_bound(time)) {
        TRY_OR_DONE(past_list(table->storage, &table->timeline, past_until(time), instant_is_commit,
                              &scratch, &writes, err));
        qsort(writes.instants, writes.count, sizeof *writes.instants, by_completion);
    }
    while (!*out && writes.count)
        TRY_OR_DONE(
            schema_of_write(table, &writes.instants[--writes.count], &scratch, arena, out, err));
    if (!*out)
        status =
            schema_with_meta_columns(table->schema ? table->schema : &no_columns, arena, out, err);
done:
    arena_release(&scratch);
    return status;
}
