/* Reads texts as input files, and spells the outcome as one string. */
#ifndef LOCHAN_TESTS_TEXT_INPUT_H
#define LOCHAN_TESTS_TEXT_INPUT_H

#include "format/input.h"

struct input_case {
    const char *text;
    /* "struct<a: int64> [1] [2]", or after a `!` part of the message of a refusal. */
    const char *want;
    struct input_options options;
    const struct field *table;
    const char *warning; /* part of the warnings; NULL if there must be none */
    const char *second_file;
    size_t size; /* of `text`, if it holds a NUL */
};

#define CASE(case_text, ...)                                                                       \
    { .text = (case_text), .want = __VA_ARGS__ }

/* Fails the test unless each case comes out as wanted, with blocks of many sizes, on one thread
 * and on several. */
void check_input_cases(const struct input_case *cases, size_t count);

/* Makes each allocation fail in turn, and expects LOCHAN_NO_MEMORY or the wanted outcome. */
void check_input_without_memory(const struct input_case *test);

/* Replaces each byte by each of `bytes`, and cuts the text at each byte. The outcome must be rows
 * or a refusal, and the same for small blocks as for large. */
void check_damaged_input(const struct input_case *test, const char *bytes);

/* id int64, n int32, price decimal(10,2), x double, ok boolean, day date, ts timestamp, s string,
 * bin binary, tags list<int64>, at struct<lat: double, name: string>, m map<string, date>. */
extern const struct field input_test_table;

#endif
