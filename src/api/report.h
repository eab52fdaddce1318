/* Building reports. Every function that makes a JSON value returns NULL if memory runs out, and
 * json_pack's "o" passes that on, so a whole report needs one check. */
#ifndef LOCHAN_API_REPORT_H
#define LOCHAN_API_REPORT_H

#include <jansson.h>

#include "base/context.h"
#include "column/field.h"

/* Moves `object`, which may be NULL for want of memory. `out` may be NULL. */
lochan_status report_finish(json_t *object, lochan_report **out, lochan_error *err);
/* The same once the table has changed, when the call must succeed: a failure is a warning. */
void report_after_change(struct context *context, json_t *object, lochan_report **out);

/* Text that is not UTF-8 is spelled with escapes. */
json_t *report_bytes(struct bytes text);
/* JSON's null for NULL. */
json_t *report_text(const char *text);
/* JSON's null for an empty time. */
static inline json_t *report_time(const char *time) { return report_text(*time ? time : NULL); }
/* The text of `buffer`, which is released. */
json_t *report_buffer(struct buffer *buffer);
json_t *report_count(uint64_t count);
/* A count that is not known is null, never a guess. */
json_t *report_count_if(bool known, uint64_t count);
json_t *report_seconds(double seconds);
/* An array with each column's name, type and nullability; null for NULL. */
json_t *report_schema(const struct field *schema);

/* Moves `item` to the end of `*array`. On failure the array is freed and becomes NULL. */
void report_append(json_t **array, json_t *item);
/* Moves both, and returns an object with the members of both. */
json_t *report_join(json_t *object, json_t *more);

#endif
