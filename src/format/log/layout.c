#include "format/log/layout.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"

struct log_checksums log_checksums_format(const struct log_block *block) {
    uint64_t headers = XXH3_64bits_withSeed(block->instant, strlen(block->instant), block->type);
    const char *schema = block->schema ? block->schema : "";
    headers = XXH3_64bits_withSeed(schema, strlen(schema), headers);
    struct log_checksums checksums;
    (void)snprintf(checksums.text, sizeof checksums.text,
                   LOG_CHECKSUMS_PREFIX "%016" PRIx64 ",%016" PRIx64, headers, block->checksum);
    return checksums;
}

const char *log_block_type_name(enum log_block_type type) {
    static const char *const names[] = {"rollback", "delete",  "damaged", "avro",
                                        "hfile",    "parquet", "changes"};
    return names[type];
}
