/* The hash of in-memory tables. It is never stored. */
#ifndef LOCHAN_BASE_HASH_H
#define LOCHAN_BASE_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bytes.h"

static inline uint64_t hash_bytes(struct bytes bytes) {
    return XXH3_64bits(bytes.data, bytes.size);
}

#endif
