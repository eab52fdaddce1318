#include "support/text.h"

#include <stdio.h>
#include <unistd.h>

static bool read_rows(const char *path, const struct input_options *options,
                      const struct field *schema, struct buffer *out) {
    struct context context = CONTEXT_INIT;
    struct row_source *source;
    if (!fuzz_accepts(input_open_files(&context, &path, 1, options, schema, &source, &fuzz_error)))
        return false;
    field_append_type(source->schema, out);
    return fuzz_spell_source(source, out);
}

static bool read_both_ways(const char *path, struct input_options options,
                           const struct field *schema) {
    struct buffer in_pieces = {0}, whole = {0};
    bool is_sound_in_pieces = read_rows(path, &options, schema, &in_pieces);
    options.block_bytes = 0;
    bool is_sound = read_rows(path, &options, schema, &whole);
    REQUIRE(is_sound == is_sound_in_pieces);
    REQUIRE(!is_sound || bytes_equal(buffer_bytes(&whole), buffer_bytes(&in_pieces)));
    buffer_release(&in_pieces);
    buffer_release(&whole);
    return is_sound;
}

bool fuzz_text(struct bytes input, enum input_format format) {
    int descriptor = fuzz_descriptor(input);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    struct input_options options = {.format = format, .block_bytes = 1 + input.size / 4};
    bool is_inferred = read_both_ways(path, options, NULL);
    bool is_typed = read_both_ways(path, options, &fuzz_schema);
    close(descriptor);
    return is_inferred && is_typed;
}
