#include "base/checksum.h"

static bool is_ignored;

bool checksum_matches(uint64_t computed, uint64_t stored) {
    return computed == stored || is_ignored;
}

void checksum_ignore_for_fuzzing(void) { is_ignored = true; }
