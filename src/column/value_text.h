/* Values as text, as CSV, JSON Lines, messages and expressions spell them. No function here
 * depends on the locale. */
#ifndef LOCHAN_COLUMN_VALUE_TEXT_H
#define LOCHAN_COLUMN_VALUE_TEXT_H

#include "column/column.h"
#include "column/float_text.h"

/* Each parser takes the whole of `text`, and returns false unless it is a value of the type that
 * needs no rounding (floats round to the nearest). */
bool parse_bool(struct bytes text, bool *out);
/* A sign and digits. */
bool parse_int64(struct bytes text, int64_t *out);
/* Also NaN, Inf and Infinity, in any letter case. */
bool parse_double(struct bytes text, double *out);
bool parse_float(struct bytes text, float *out);
bool parse_decimal(struct bytes text, unsigned precision, unsigned scale, int128 *out);
/* yyyy-mm-dd; a year may have a sign and more digits. */
bool parse_date(struct bytes text, int32_t *days);
/* ISO 8601 with `T` or a space, or a date alone. Text with no offset is read as UTC. */
bool parse_timestamp(struct bytes text, enum time_unit unit, int64_t *out, bool *has_offset);
/* The same, in nanoseconds since 1970. In both, `has_offset` may be NULL. */
bool parse_instant(struct bytes text, int128 *nanoseconds, bool *has_offset);

/* Appends `text` to a column of any type that is not nested; binary is spelled in base64. It takes
 * more than the parsers above: 1, t and yes as booleans, 5.0 as an integer, midnight as a date. On
 * LOCHAN_REFUSED nothing is appended, and the message quotes the text and names the type. */
lochan_status value_parse(struct column *column, struct bytes text, lochan_error *err);

/* Appends a value that is not null so that value_parse gives it back exactly; floats take their
 * shortest such form. Nested values are spelled as JSON. */
void value_format(const struct column *column, size_t row, struct buffer *out);
/* Appends any value, null too, as JSON. NaN and the infinities are strings; a map is an object. */
void value_format_json(const struct column *column, size_t row, struct buffer *out);

/* In quotes, with U+FFFD for bytes that are not UTF-8. */
void format_json_string(struct bytes text, struct buffer *out);
/* Plain digits, `scale` of them after the point. */
void format_decimal(int128 unscaled, unsigned scale, struct buffer *out);
/* As Java's Float.toString and Double.toString spell it: 1.0E7 and 1.0E-4. */
void format_real_as_java(double value, bool is_float, struct buffer *out);
void format_date(int64_t days, struct buffer *out);

#endif
