/* What the reader and the writer of log files share. docs/logs.md describes the bytes. */
#ifndef LOCHAN_FORMAT_LOG_LAYOUT_H
#define LOCHAN_FORMAT_LOG_LAYOUT_H

#include "format/avro/plan.h"
#include "format/log/reader.h"

#define LOG_MAGIC "#HUDI#"

enum {
    LOG_MAGIC_BYTES = 6,
    LOG_LEAD_BYTES = LOG_MAGIC_BYTES + 8, /* the magic, and the length of the rest */
    LOG_TAIL_BYTES = 4 + 8,               /* an empty footer, and the length of all before it */
    LOG_FORMAT_VERSION = 1,
    LOG_CONTENT_VERSION = 3,
};

enum log_header {
    LOG_HEADER_INSTANT,
    LOG_HEADER_TARGET_INSTANT,
    LOG_HEADER_SCHEMA,
    LOG_HEADER_COMMAND,
    LOG_HEADER_COMPACTED_INSTANTS,
    LOG_HEADER_POSITIONS,
    LOG_HEADER_IDENTIFIER,
    LOG_HEADER_PARTIAL,
    LOG_HEADER_POSITIONS_INSTANT,
    LOG_HEADER_COUNT,
};

/* The branches of a delete's ordering value. */
enum log_wrapper {
    WRAPPER_NULL,
    WRAPPER_BOOLEAN,
    WRAPPER_INT,
    WRAPPER_LONG,
    WRAPPER_FLOAT,
    WRAPPER_DOUBLE,
    WRAPPER_BYTES,
    WRAPPER_STRING,
    WRAPPER_DATE,
    WRAPPER_DECIMAL,
    WRAPPER_TIME,
    WRAPPER_TIMESTAMP,
    WRAPPER_ARRAY, /* inside an array, this number stands for a date */
};

/* Hudi reads an attempt and a sequence number from the identifier header, takes -1 for none, and
 * ignores what follows. The checksums follow: of the type, instant and schema, then of the content.
 */
#define LOG_CHECKSUMS_PREFIX "-1,-1,xxh3,"

struct log_checksums {
    char text[sizeof LOG_CHECKSUMS_PREFIX + 16 + 1 + 16];
};

/* The identifier header of a block with this type, instant, schema and content hash. */
struct log_checksums log_checksums_format(const struct log_block *block);

/* The plan lives until `schemas` is closed. */
lochan_status log_schemas_plan(struct log_schemas *schemas, const char *json,
                               const struct avro_plan **out, lochan_error *err);

struct storage_reader *log_file(const struct log_reader *reader);
/* Puts the file's name and the block's place before the message, unless `status` is LOCHAN_OK. */
lochan_status log_wrap_error(const struct log_reader *reader, const struct log_block *block,
                             lochan_status status, lochan_error *err);

#endif
