/* Checksums of pages and blocks are compared here, so that fuzz targets can get behind them. */
#ifndef LOCHAN_BASE_CHECKSUM_H
#define LOCHAN_BASE_CHECKSUM_H

#include <stdbool.h>
#include <stdint.h>

bool checksum_matches(uint64_t computed, uint64_t stored);

/* From now on every checksum matches. Call it only while the library is idle. */
void checksum_ignore_for_fuzzing(void);

#endif
