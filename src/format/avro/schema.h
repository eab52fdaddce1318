/* Avro schemas in JSON, to and from fields. Results live in `arena`. */
#ifndef LOCHAN_FORMAT_AVRO_SCHEMA_H
#define LOCHAN_FORMAT_AVRO_SCHEMA_H

#include "column/field.h"

/* Reads a record's schema; the root field gets the record's full name. Bad JSON is LOCHAN_CORRUPT.
 * A type that no field can stand for, such as a union of two types, is LOCHAN_UNSUPPORTED.
 *
 * Some types can be read as a plainer one, but not written back: an enum is read as a string, a
 * time of day as an integer. `read_only`, which may be NULL, names the first such column and its
 * type, or is set to NULL. */
lochan_status avro_schema_parse(struct bytes json, struct arena *arena, const struct field **out,
                                const char **read_only, lochan_error *err);

/* The same for a user's .avsc file, whose faults, and what a table cannot hold, are LOCHAN_REFUSED.
 */
lochan_status avro_schema_read_file(const char *path, struct arena *arena, const struct field **out,
                                    lochan_error *err);

/* A record named `full_name`, in the shape that Hudi on Spark gives it. */
lochan_status avro_schema_format(const struct field *schema, const char *full_name,
                                 struct arena *arena, const char **out, lochan_error *err);

/* The record `base` with the fields of `schema`. What `base` says of a field that both have (names,
 * docs, defaults, the order of a union) is kept. An int or a float may have widened. */
lochan_status avro_schema_revise(const char *base, const struct field *schema, struct arena *arena,
                                 const char **out, lochan_error *err);

#endif
