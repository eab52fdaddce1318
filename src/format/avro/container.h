/* Avro object container files, to and from JSON values. A record or map is an object, a union is
 * its chosen branch, an enum is its symbol, and bytes and fixed are base64 text. A float that JSON
 * cannot hold is null. */
#ifndef LOCHAN_FORMAT_AVRO_CONTAINER_H
#define LOCHAN_FORMAT_AVRO_CONTAINER_H

#include <jansson.h>

#include "base/buffer.h"

/* Whether the bytes begin as a container does. */
bool avro_is_container(struct bytes file);

/* Decodes by the file's own schema. `*records` is an array that the caller owns; an instant's file
 * holds one record. */
lochan_status avro_container_read(struct bytes file, json_t **records, lochan_error *err);

/* False only if no string in the file can equal `text`. Much cheaper than reading it. */
bool avro_container_may_hold(struct bytes file, const char *text);

/* Appends a file of one record. A field that `record` lacks takes the schema's default. */
lochan_status avro_container_write(const char *schema_json, const json_t *record,
                                   struct buffer *out, lochan_error *err);

#endif
