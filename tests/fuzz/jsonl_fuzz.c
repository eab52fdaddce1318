/* JSON Lines, from simdjson's tokens to columns. */
#include "support/text.h"

bool fuzz_one(struct bytes input) { return fuzz_text(input, INPUT_JSONL); }
