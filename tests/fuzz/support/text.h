/* The target for users' text files. */
#ifndef LOCHAN_TESTS_FUZZ_TEXT_H
#define LOCHAN_TESTS_FUZZ_TEXT_H

#include "format/input.h"
#include "support/harness.h"

/* Reads the text with inferred types and with those of fuzz_schema. Cut into small blocks, it must
 * give the same rows as in one piece. */
bool fuzz_text(struct bytes input, enum input_format format);

#endif
