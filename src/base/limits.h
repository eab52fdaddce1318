/* Bounds on what a file or caller may ask for. docs/limits.md lists them for users. */
#ifndef LOCHAN_BASE_LIMITS_H
#define LOCHAN_BASE_LIMITS_H

#include <stdint.h>

/* ---- Schemas and values ---- */

/* Levels of nesting in a schema, a Thrift or Avro value, an expression or a partition's path. */
#define LIMIT_NESTING 64
/* Fields in one schema, at all levels together. */
#define LIMIT_FIELDS 32768
/* A schema's file; and the names in an Avro schema, with named types spelled out at each use. */
#define LIMIT_SCHEMA_BYTES (64 << 20)
#define LIMIT_ENUM_SYMBOL_BYTES 1024
#define LIMIT_DECIMAL_PRECISION 38
/* Bytes or elements in one column of one batch: offsets are 32 bits wide. */
#define LIMIT_COLUMN_OFFSET INT32_MAX

/* ---- Text ---- */

/* One row of CSV or JSON Lines. */
#define LIMIT_RECORD_BYTES ((size_t)256 << 20)
/* One line of a file of change messages. */
#define LIMIT_MESSAGE_BYTES (256 << 20)
/* A file of settings that the caller names. */
#define LIMIT_SETTINGS_BYTES (16 << 20)
/* Keys in a properties file. */
#define LIMIT_PROPERTIES 8192

/* ---- Binary files ---- */

/* Runs and compression let a few bytes stand for any number of values. So this is the most that a
 * Parquet page may decode to, that an Avro container may take in memory, and that is read of a log
 * to find its blocks. The first term lets one very repetitive page through, and the second is
 * about the best that gzip can do. */
static inline uint64_t limit_expanded_bytes(uint64_t stored_bytes) {
    return (256U << 20) + 1024 * stored_bytes;
}

/* Values in a Parquet page, nulls included. */
#define LIMIT_PAGE_ENTRIES (1 << 28)
/* What each of a page's values is taken to need, before it is decoded. */
#define LIMIT_ENTRY_BYTES 4
/* A header may hold whole values as statistics. */
#define LIMIT_PAGE_HEADER_BYTES (64 << 20)

/* Some memory is set aside by a footer's count, before the pages can show it to be false. */
static inline uint64_t limit_parquet_rows(uint64_t file_bytes) {
    return limit_expanded_bytes(file_bytes) / LIMIT_ENTRY_BYTES + 16384 * file_bytes;
}

/* A file of a table that is read in one piece, such as an instant's: as large as a Java array. */
#define LIMIT_WHOLE_FILE_BYTES INT32_MAX
#define LIMIT_HFILE_LEVELS 16
#define LIMIT_HFILE_VALUE_BYTES (1 << 30)
/* A key of an HFile or of HBase, whose length takes two bytes. */
#define LIMIT_INDEX_KEY_BYTES 32767
#define LIMIT_BLOOM_HASHES 1024

/* ---- Tables and jobs ---- */

/* A file system's limit on a name, and S3's on a key less room for the table's own names. */
#define LIMIT_FOLDER_NAME_BYTES 255
#define LIMIT_PARTITION_BYTES 768
#define LIMIT_BUCKETS 100000
#define LIMIT_KAFKA_PARTITIONS (1 << 20)
#define LIMIT_THREADS 256

/* A source ends a batch at about this many rows or bytes, whichever comes first. */
#define BATCH_TARGET_ROWS 16384
#define BATCH_TARGET_BYTES (8U << 20)

#endif
