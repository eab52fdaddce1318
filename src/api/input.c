#include "api/input.h"

#include <stdio.h>

#include "base/memory.h"
#include "column/arrow.h"
#include "write/promotion.h"

/* A file or a stream. */
struct entry {
    const char *path;
    struct row_source *stream;
};

struct lochan_input {
    struct arena text;
    struct buffer entries; /* struct entry */
    size_t stream_count;
    bool has_standard_input;
    bool used;
};

static lochan_status check_unused(const lochan_input *input, lochan_error *err) {
    return input->used ? error_set(err, LOCHAN_USAGE, "the input has been used up") : LOCHAN_OK;
}

static lochan_status add_entry(lochan_input *input, struct entry entry, lochan_error *err) {
    buffer_append(&input->entries, &entry, sizeof entry);
    return buffer_status(&input->entries, err);
}

lochan_status lochan_input_new(lochan_input **out, lochan_error *err) {
    REQUIRE(out);
    *out = mem_calloc(1, sizeof **out);
    return *out ? LOCHAN_OK : error_no_memory(err);
}

lochan_status lochan_input_add_file(lochan_input *input, const char *path, lochan_error *err) {
    REQUIRE(input);
    REQUIRE(path);
    TRY(check_unused(input, err));
    if (strcmp(path, "-") == 0) {
        if (input->has_standard_input)
            return error_set(err, LOCHAN_USAGE, "standard input (-) can be read only once");
        input->has_standard_input = true;
    }
    const char *copy = arena_strdup(&input->text, path);
    return copy ? add_entry(input, (struct entry){.path = copy}, err) : error_no_memory(err);
}

lochan_status lochan_input_add_stream(lochan_input *input, struct ArrowArrayStream *stream,
                                      lochan_error *err) {
    REQUIRE(stream);
    REQUIRE(stream->release);
    if (!input || input->used) stream->release(stream);
    REQUIRE(input);
    TRY(check_unused(input, err));

    char name[32];
    (void)snprintf(name, sizeof name, "stream %zu", ++input->stream_count);
    struct entry entry = {0};
    TRY(blame_input(arrow_import(stream, name, &entry.stream, err), err));
    lochan_status status = add_entry(input, entry, err);
    if (status != LOCHAN_OK) row_source_close(entry.stream);
    return status;
}

void lochan_input_free(lochan_input *input) {
    if (!input) return;
    for (size_t i = 0; i < BUFFER_COUNT(&input->entries, struct entry); i++)
        row_source_close(BUFFER_ITEMS(&input->entries, struct entry)[i].stream);
    buffer_release(&input->entries);
    arena_release(&input->text);
    mem_free(input);
}

/* All files are opened together, because their types are inferred together. */
static lochan_status open_entries(struct call *call, struct entry *entries, size_t count,
                                  struct row_source **sources, lochan_error *err) {
    const char **paths = arena_alloc(&call->arena, count, sizeof *paths);
    struct row_source **files = arena_alloc(&call->arena, count, sizeof *files);
    if (!paths || !files) return error_no_memory(err);
    size_t file_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!entries[i].path) continue;
        paths[file_count] = arena_strdup(&call->arena, entries[i].path);
        if (!paths[file_count++]) return error_no_memory(err);
    }
    const struct field *types = NULL;
    if (call->table) TRY(promotion_text_schema(call->table, &call->arena, &types, err));
    if (file_count)
        TRY(input_open_files(&call->context, paths, file_count, &call->settings->input, types,
                             files, err));
    for (size_t i = 0; i < count; i++) {
        sources[i] = entries[i].path ? *files++ : entries[i].stream;
        entries[i].stream = NULL;
    }
    return LOCHAN_OK;
}

lochan_status source_list_open(struct call *call, lochan_input *input, struct source_list *out,
                               lochan_error *err) {
    *out = (struct source_list){0};
    TRY(check_unused(input, err));
    TRY(buffer_status(&input->entries, err));
    size_t count = BUFFER_COUNT(&input->entries, struct entry);
    if (count == 0) return error_set(err, LOCHAN_USAGE, "the input has no file or stream");
    input->used = true;

    out->sources = arena_alloc(&call->arena, count, sizeof *out->sources);
    if (!out->sources) return error_no_memory(err);
    out->count = count;
    struct entry *entries = BUFFER_ITEMS(&input->entries, struct entry);
    TRY(blame_input(open_entries(call, entries, count, out->sources, err), err));
    for (size_t i = 0; i < count; i++)
        TRY(source_chain(&out->sources[i], 1, &out->sources[i], err));
    return LOCHAN_OK;
}

void source_list_close(struct source_list *list) {
    for (size_t i = 0; i < list->count; i++) row_source_close(list->sources[i]);
    *list = (struct source_list){0};
}
