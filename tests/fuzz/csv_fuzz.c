/* CSV, with its encodings, delimiters and notations. */
#include "support/text.h"

bool fuzz_one(struct bytes input) { return fuzz_text(input, INPUT_CSV); }
