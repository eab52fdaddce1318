/* Avro container files, as the timeline has them. An input without the magic is a schema in JSON,
 * which a NUL and one record may follow. */
#include "format/avro/container.h"
#include "format/avro/datum.h"
#include "format/avro/schema.h"
#include "support/harness.h"

static bool read_container(struct bytes input) {
    json_t *records = NULL;
    (void)avro_container_may_hold(input, "commit");
    bool is_sound = fuzz_accepts(avro_container_read(input, &records, &fuzz_error));
    json_decref(records);
    return is_sound;
}

static bool read_schema(struct bytes input) {
    struct arena arena = {0};
    const struct field *schema;
    const char *read_only, *json, *text = arena_text(&arena, input);
    REQUIRE(text);
    bool is_sound =
        fuzz_accepts(avro_schema_parse(input, &arena, &schema, &read_only, &fuzz_error));
    if (is_sound) {
        (void)fuzz_accepts(avro_schema_format(schema, "hoodie.row", &arena, &json, &fuzz_error));
        (void)fuzz_accepts(avro_schema_revise(text, schema, &arena, &json, &fuzz_error));
    }
    arena_release(&arena);
    return is_sound;
}

static bool read_record(struct bytes schema, struct bytes record) {
    enum { SYNC_BYTES = 16 };
    struct buffer file = {0};
    buffer_append_text(&file, "Obj\1");
    buffer_append_zigzag(&file, 1);
    avro_append_bytes(&file, bytes_of("avro.schema"));
    avro_append_bytes(&file, schema);
    buffer_fill(&file, 0, 1 + SYNC_BYTES);
    buffer_append_zigzag(&file, 1);
    avro_append_bytes(&file, record);
    buffer_fill(&file, 0, SYNC_BYTES);
    bool is_sound = read_container(buffer_bytes(&file));
    buffer_release(&file);
    return is_sound;
}

bool fuzz_one(struct bytes input) {
    if (avro_is_container(input)) return read_container(input);
    struct bytes schema = fuzz_take_until(&input, '\0');
    bool is_sound = read_schema(schema);
    return input.size ? read_record(schema, input) : is_sound;
}
