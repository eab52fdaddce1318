/* An Avro schema, reduced to what decides the bytes of a value. */
#ifndef LOCHAN_FORMAT_AVRO_TYPE_H
#define LOCHAN_FORMAT_AVRO_TYPE_H

#include <jansson.h>

#include "base/arena.h"

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

/* A record's field, a union's branch or an enum's symbol. */
struct avro_member {
    const char *name;
    const struct avro_type *type;
    const json_t *fallback; /* a field's default, or NULL */
};

/* A record may contain itself, so whatever walks a type must bound its depth. */
struct avro_type {
    enum avro_kind kind;
    size_t size; /* the number of members, or a fixed's bytes */
    struct avro_member *members;
    const struct avro_type *element; /* of an array or map */
};

/* The type lives in `arena` and borrows from `schema`. */
lochan_status avro_type_compile(const json_t *schema, struct arena *arena,
                                const struct avro_type **out, lochan_error *err);

/* Adds to the total of a schema's names, and refuses one past the limit. A namespace or a named
 * type is written once but copied at each use. */
lochan_status avro_count_name_bytes(size_t *total, size_t more, lochan_error *err);

#endif
