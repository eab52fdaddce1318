/* Java's properties files. What is read must survive being written and read again. */
#include "support/harness.h"
#include "table/properties.h"

static void check_round_trip(const struct properties *first) {
    struct properties second = {0};
    struct buffer text = {0};
    properties_format(first, &text);
    MUST(properties_parse(&second, buffer_bytes(&text), &fuzz_error));
    REQUIRE(properties_count(&second) == properties_count(first));
    for (size_t i = 0; i < properties_count(first); i++) {
        struct property property = properties_at(first, i);
        const char *value = properties_get(&second, property.key);
        REQUIRE(value && strcmp(value, property.value) == 0);
    }
    properties_release(&second);
    buffer_release(&text);
}

bool fuzz_one(struct bytes input) {
    struct properties properties = {0};
    bool is_sound = fuzz_accepts(properties_parse(&properties, input, &fuzz_error));
    if (is_sound) check_round_trip(&properties);
    properties_release(&properties);
    return is_sound;
}
