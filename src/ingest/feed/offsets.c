#include "ingest/feed/offsets.h"

#include "base/limits.h"
#include "column/value_text.h"

static bool take_number(const char **text, int64_t *out) {
    struct bytes digits = {(const uint8_t *)*text, strspn(*text, "0123456789")};
    *text += digits.size;
    return digits.size && parse_int64(digits, out);
}

static bool parse_list(const char *text, struct buffer *offsets) {
    do {
        int64_t partition, offset, unknown = OFFSET_UNKNOWN;
        if (!take_number(&text, &partition) || *text++ != ':' || !take_number(&text, &offset) ||
            partition >= LIMIT_KAFKA_PARTITIONS)
            return false;
        while (!offsets->failed && BUFFER_COUNT(offsets, int64_t) <= (size_t)partition)
            buffer_append(offsets, &unknown, sizeof unknown);
        if (!offsets->failed) BUFFER_ITEMS(offsets, int64_t)[partition] = offset;
    } while (*text && *text++ == ',' && *text);
    return !*text;
}

lochan_status kafka_start_parse(const char *text, const char *topic, struct kafka_start *out,
                                lochan_error *err) {
    size_t topic_size = strlen(topic);
    const char *list =
        !strncmp(text, topic, topic_size) && text[topic_size] == ',' ? text + topic_size + 1 : text;
    buffer_clear(&out->offsets);
    if (!strcmp(text, "earliest"))
        out->kind = START_EARLIEST;
    else if (!strcmp(text, "latest"))
        out->kind = START_LATEST;
    else if (parse_int64(bytes_of(text), &out->number) && out->number >= 0)
        out->kind = START_OFFSET;
    else if (parse_timestamp(bytes_of(text), UNIT_MILLIS, &out->number, NULL))
        out->kind = START_TIME;
    else if (parse_list(list, &out->offsets))
        out->kind = START_LISTED;
    else
        return error_set(err, LOCHAN_USAGE,
                         "'%s' is no place in a topic; give earliest, latest, a time in ISO 8601, "
                         "an offset, or one for each partition as in 0:120,1:95",
                         text);
    return buffer_status(&out->offsets, err);
}
