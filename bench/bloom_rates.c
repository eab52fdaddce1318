/* What each false positive rate costs and saves: the filter's size and build time, and how often a
 * batch of absent keys makes a lookup read a file's key column in vain. */
#include <stdio.h>

#include "base/system.h"
#include "format/bloom/bloom.h"

enum { FILE_KEYS = 1000000, ABSENT_KEYS = 20000000, STEP_KEYS = 100000 };

static const struct field key_field = {.name = "key", .type = TYPE_STRING};

static void make_uuids(struct column *keys, size_t count, uint64_t *seed) {
    column_clear(keys);
    for (size_t i = 0; i < count; i++) {
        for (int at = 0; at < 36; at++) {
            *seed = *seed * 6364136223846793005U + 1442695040888963407U;
            bool dash = at == 8 || at == 13 || at == 18 || at == 23;
            buffer_append_byte(&keys->values, dash ? '-' : "0123456789abcdef"[*seed >> 60]);
        }
        column_end_value(keys);
    }
}

static lochan_status probe(const struct bloom_filter *filter, struct column *keys, uint64_t *seed,
                           lochan_error *err) {
    static const size_t batch_sizes[] = {100, 1000, 10000};
    size_t vain_reads[COUNT_OF(batch_sizes)] = {0}, last_batch[COUNT_OF(batch_sizes)] = {0};
    double seconds = 0;
    for (size_t first = 0; first < ABSENT_KEYS; first += STEP_KEYS) {
        make_uuids(keys, STEP_KEYS, seed);
        TRY(column_status(keys, err));
        double start = system_seconds();
        for (size_t row = 0; row < STEP_KEYS; row++) {
            if (!bloom_filter_may_hold(filter, column_bytes(keys, row))) continue;
            for (size_t i = 0; i < COUNT_OF(batch_sizes); i++) {
                size_t batch = 1 + (first + row) / batch_sizes[i];
                vain_reads[i] += batch != last_batch[i];
                last_batch[i] = batch;
            }
        }
        seconds += system_seconds() - start;
    }
    printf(" %.0f |", seconds * 1e9 / ABSENT_KEYS);
    for (size_t i = 0; i < COUNT_OF(batch_sizes); i++)
        printf(" %.1f%% |", 100.0 * (double)(vain_reads[i] * batch_sizes[i]) / ABSENT_KEYS);
    printf("\n");
    return LOCHAN_OK;
}

static lochan_status measure(double rate, lochan_error *err) {
    struct column keys = {0};
    struct bloom_builder builder = {0};
    struct buffer text = {0};
    struct bloom_filter filter;
    uint64_t seed = 1;
    lochan_status status;
    TRY_OR_DONE(column_init(&keys, &key_field, err));
    make_uuids(&keys, FILE_KEYS, &seed);
    TRY_OR_DONE(column_status(&keys, err));
    double start = system_seconds();
    TRY_OR_DONE(bloom_builder_init(&builder, FILE_KEYS, rate, true, err));
    bloom_builder_add(&builder, &keys, 0, FILE_KEYS);
    bloom_builder_encode(&builder, &text);
    printf("| %.0e | %.1f | %.0f |", rate, (double)text.size / FILE_KEYS,
           (system_seconds() - start) * 1e9 / FILE_KEYS);
    if (bloom_filter_open(buffer_bytes(&text), true, &filter))
        status = probe(&filter, &keys, &seed, err);
    else
        status = error_set(err, LOCHAN_CORRUPT, "the filter cannot be read back");
done:
    buffer_release(&text);
    bloom_builder_release(&builder);
    column_release(&keys);
    return status;
}

int main(void) {
    static const double rates[] = {1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-9};
    printf("| Rate | Footer bytes a key | Build, ns a key | Probe, ns a key | Read in vain: 100 "
           "keys | 1,000 | 10,000 |\n");
    printf("|---|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        lochan_error err;
        if (measure(rates[i], &err) == LOCHAN_OK) continue;
        (void)fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    return 0;
}
