#include "split/plan_message.h"

#define FILE_MARKS(file)                                                                           \
    {                                                                                              \
        &(file)->holds_keys, &(file)->needs_base, &(file)->revives, &(file)->by_key,               \
            &(file)->adds_keys, &(file)->is_blind                                                  \
    }

void file_marks_put(struct buffer *out, const struct file_plan *file) {
    const bool *marks[] = FILE_MARKS(file);
    uint64_t bits = file->funnel_depth;
    for (size_t i = 0; i < COUNT_OF(marks); i++) bits = bits << 1 | *marks[i];
    message_put_number(out, bits << 1 | plan_changes_file(file));
}

void file_marks_take(struct cursor *in, struct file_plan *file) {
    bool *marks[] = FILE_MARKS(file);
    uint64_t bits = message_take_number(in);
    file->has_edits_elsewhere |= bits & 1;
    for (size_t i = COUNT_OF(marks); i--;) *marks[i] |= (bits >>= 1) & 1;
    file->funnel_depth = MAX(file->funnel_depth, (enum funnel_depth)(bits >> 1));
}

/* The counts of files are left out: shards share files, so those come from the files' marks. */
#define COUNTS(result)                                                                             \
    {                                                                                              \
        &(result)->inserted, &(result)->updated, &(result)->deleted, &(result)->ignored,           \
            &(result)->not_found, &(result)->moved, &(result)->appended,                           \
            &(result)->index.false_positives, &(result)->index.bytes_read                          \
    }

enum { MICROSECONDS = 1000000 };

void write_counts_put(struct buffer *out, const struct write_result *result) {
    const uint64_t *counts[] = COUNTS(result);
    for (size_t i = 0; i < COUNT_OF(counts); i++) message_put_number(out, *counts[i]);
    message_put_number(out, result->unknown);
    message_put_number(out, (uint64_t)(result->index_seconds * MICROSECONDS));
}

struct write_result write_counts_take(struct cursor *in) {
    struct write_result result = {0};
    uint64_t *counts[] = COUNTS(&result);
    for (size_t i = 0; i < COUNT_OF(counts); i++) *counts[i] = message_take_number(in);
    result.unknown = (unsigned)message_take_number(in);
    result.index_seconds = (double)message_take_number(in) / MICROSECONDS;
    return result;
}
