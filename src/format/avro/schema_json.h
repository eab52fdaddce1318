/* What reading and writing a schema's JSON share. */
#ifndef LOCHAN_FORMAT_AVRO_SCHEMA_JSON_H
#define LOCHAN_FORMAT_AVRO_SCHEMA_JSON_H

#include <jansson.h>

#include "base/arena.h"

/* The text of an object's member; "" if it is absent or of another type. */
static inline const char *avro_json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

lochan_status avro_json_load(struct bytes text, json_t **out, lochan_error *err);

/* The branch of a union that is not "null"; `type` itself if it is no union; NULL if the union has
 * none or several. */
json_t *avro_json_branch(json_t *type, bool *nullable);

/* The full name of a named type that is declared in `space`. NULL if memory runs out. */
const char *avro_json_full_name(const json_t *type, const char *space, struct arena *arena);
/* The namespace of a full name, likewise. */
const char *avro_namespace_of(const char *full_name, struct arena *arena);

#endif
