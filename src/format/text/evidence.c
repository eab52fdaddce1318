#include "format/text/evidence.h"

#include <float.h>
#include <strings.h>

#include "base/limits.h"
#include "column/value_text.h"

static bool is_one_of(struct bytes text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == text.size &&
            strncasecmp(words[i], (const char *)text.data, text.size) == 0)
            return true;
    return false;
}

bool is_null_word(struct bytes text) {
    static const char *const words[] = {"null", "na", "n/a", "#n/a", "none", "nil", "\\n", "-"};
    return is_one_of(text, words, COUNT_OF(words));
}

static bool is_not_finite(struct bytes text) {
    static const char *const words[] = {"nan", "infinity", "-infinity", "inf", "-inf"};
    return is_one_of(text, words, COUNT_OF(words));
}

void evidence_keep_example(struct evidence *evidence, enum example_kind kind, struct bytes text,
                           const struct place *place) {
    struct example *example = &evidence->examples[kind];
    if (example->found) return;
    *example = (struct example){.found = true, .place = *place};
    if (text.size) memcpy(example->text, text.data, MIN(text.size, sizeof example->text - 1));
}

/* ---- Numbers ---- */

enum { INT64_SAFE_DIGITS = 18 };

/* Whether the shortest spelling of the nearest double is the same number. */
static bool survives_double(struct bytes plain, const struct number_form *form) {
    double value;
    if (form->significant > DBL_DECIMAL_DIG || !parse_double(plain, &value)) return false;
    struct shortest_digits shortest = double_shortest_digits(value);
    if ((size_t)shortest.count != form->significant || shortest.exponent + 1 != form->whole_digits)
        return false;
    for (size_t i = 0, matched = 0; matched < form->significant; i++) {
        uint8_t byte = plain.data[i];
        if (!is_digit(byte) || (byte == '0' && !matched)) continue;
        if (byte != (uint8_t)shortest.digits[matched++]) return false;
    }
    return true;
}

static void widen(struct number_range *range, struct bytes text, uint8_t mark,
                  const struct number_form *form) {
    range->whole_digits = MAX(range->whole_digits, form->whole_digits);
    range->scale = MAX(range->scale, form->scale);
    range->fractional |= form->fractional;
    range->grouping |= form->grouping;
    bool check_int64 = !form->fractional && form->whole_digits > INT64_SAFE_DIGITS;
    bool check_double = !range->beyond_double &&
                        (form->significant > DBL_DIG || form->whole_digits > DBL_MAX_10_EXP ||
                         form->whole_digits <= DBL_MIN_10_EXP);
    if (!check_int64 && !check_double) return;
    struct plain_text plain;
    int64_t integer;
    bool fits = number_respell(text, mark, &plain);
    if (check_int64) range->beyond_int64 |= !fits || !parse_int64(plain_bytes(&plain), &integer);
    if (check_double) range->beyond_double = !fits || !survives_double(plain_bytes(&plain), form);
}

/* Nearly every number is like 12 or -12.5: open to one reading only, and in need of no check. */
static inline bool note_common_number(struct evidence *evidence, struct bytes text) {
    size_t sign = text.size && text.data[0] == '-';
    size_t whole = count_digits(text, sign), scale = 0, end = sign + whole;
    if (whole == 0 || (whole > 1 && text.data[sign] == '0')) return false;
    struct number_range *range = end < text.size ? &evidence->with_point : &evidence->numbers;
    if (text.size > DBL_DIG && !range->beyond_double) return false;
    if (end < text.size) {
        if (text.data[end] != '.') return false;
        scale = count_digits(text, end + 1);
        if (scale == 0 || end + 1 + scale != text.size) return false;
        if (scale == 3 && whole <= 3 && !(evidence->seen & SEEN_POINT)) return false;
        evidence->seen |= SEEN_POINT;
        range->fractional = true;
    } else if (whole > INT64_SAFE_DIGITS &&
               (whole > INT64_SAFE_DIGITS + 1 || text.data[sign] == '9')) {
        return false;
    }
    evidence->seen |= SEEN_NUMBER;
    range->whole_digits = MAX(range->whole_digits, (int64_t)whole);
    range->scale = MAX(range->scale, (int64_t)scale);
    return true;
}

static bool note_any_number(struct evidence *evidence, struct bytes text,
                            const struct place *place) {
    struct number_form point, comma;
    bool by_point = number_scan(text, '.', &point), by_comma = number_scan(text, ',', &comma);
    if (!by_point && !by_comma) return false;
    evidence->seen |= (by_point ? point.code : comma.code) ? SEEN_TEXT : SEEN_NUMBER;
    if (by_point && by_comma && point.scale == comma.scale) {
        widen(&evidence->numbers, text, '.', &point);
        return true;
    }
    if (by_point) widen(&evidence->with_point, text, '.', &point);
    if (by_comma) widen(&evidence->with_comma, text, ',', &comma);
    if (by_point && by_comma) {
        evidence->seen |= point.scale > comma.scale ? SEEN_MAYBE_POINT : SEEN_MAYBE_COMMA;
        evidence_keep_example(evidence, EXAMPLE_AMBIGUOUS, text, place);
    } else {
        evidence->seen |= by_point ? SEEN_POINT : SEEN_COMMA;
    }
    return true;
}

void evidence_note_number(struct evidence *evidence, struct bytes text) {
    if (!memchr(text.data, '.', text.size) && note_common_number(evidence, text)) return;
    struct number_form form;
    bool finite = number_scan(text, '.', &form);
    evidence->seen |= finite ? SEEN_NUMBER : SEEN_NUMBER | SEEN_NOT_FINITE;
    if (finite) widen(&evidence->numbers, text, '.', &form);
}

/* ---- Dates ---- */

/* SEEN_DATE, SEEN_TIMESTAMP or 0. A time finer than `unit` is neither. */
static uint32_t classify_iso(struct bytes text, enum time_unit unit) {
    int32_t days;
    int64_t ticks;
    int128 nanoseconds;
    if (text.size <= strlen("2025-01-31")) return parse_date(text, &days) ? SEEN_DATE : 0;
    bool is_time = unit == UNIT_NANOS ? parse_instant(text, &nanoseconds, NULL)
                                      : parse_timestamp(text, unit, &ticks, NULL);
    return is_time ? SEEN_TIMESTAMP : 0;
}

static bool starts_like_iso(struct bytes text) {
    return text.size >= strlen("2025-01-31") && text.data[4] == '-' && text.data[7] == '-';
}

static bool note_date(struct evidence *evidence, struct bytes text, enum time_unit unit,
                      const struct place *place) {
    uint32_t kind = starts_like_iso(text) ? classify_iso(text, unit) : 0;
    evidence->seen |= kind;
    if (kind) return true;
    struct plain_text day_first, month_first;
    enum date_form form = date_respell(text, false, &day_first);
    if (form == NOT_A_DATE) return false;
    kind = classify_iso(plain_bytes(&day_first), unit);
    if (form == DATE_BY_ORDER) {
        date_respell(text, true, &month_first);
        uint32_t other = classify_iso(plain_bytes(&month_first), unit);
        if (!kind != !other) {
            evidence->seen |= kind ? SEEN_DAY_FIRST : SEEN_MONTH_FIRST;
        } else if (kind && !bytes_equal(plain_bytes(&day_first), plain_bytes(&month_first))) {
            evidence->seen |= SEEN_EITHER_FIRST;
            evidence_keep_example(evidence, EXAMPLE_AMBIGUOUS, text, place);
        }
        kind |= other;
    }
    evidence->seen |= kind;
    return kind != 0;
}

/* ---- Values ---- */

static void note_word(struct evidence *evidence, struct bytes text, const struct place *place) {
    bool truth;
    if (parse_bool(text, &truth)) {
        evidence->seen |= SEEN_BOOL;
    } else if (is_null_word(text)) {
        evidence->seen |= SEEN_NULL_WORD;
        evidence_keep_example(evidence, EXAMPLE_NULL_WORD, text, place);
    } else if (is_not_finite(text)) {
        evidence->seen |= SEEN_NOT_FINITE;
    } else {
        evidence->seen |= SEEN_TEXT;
        evidence_keep_example(evidence, EXAMPLE_WORD, text, place);
    }
}

void evidence_note_field(struct evidence *evidence, struct bytes text, const struct place *place) {
    if (!evidence->examples[EXAMPLE_FIELD].found && without_padding(text).size)
        evidence_keep_example(evidence, EXAMPLE_FIELD, text, place);
    if (note_common_number(evidence, text)) return;
    text = without_padding(text);
    if (text.size == 0) {
        evidence->seen |= SEEN_BLANK;
        return;
    }
    if (!starts_like_iso(text) && note_any_number(evidence, text, place)) return;
    if (!note_date(evidence, text, UNIT_MICROS, place)) note_word(evidence, text, place);
}

void evidence_note_string(struct evidence *evidence, struct bytes text, const struct place *place) {
    if (evidence->seen & SEEN_TEXT || note_date(evidence, text, UNIT_MICROS, place)) return;
    evidence->seen |= is_not_finite(text) ? SEEN_NOT_FINITE : SEEN_TEXT;
}

void evidence_note_typed(struct evidence *evidence, enum type type, struct bytes text,
                         const struct place *place) {
    if (type == TYPE_DATE || type == TYPE_TIMESTAMP) {
        if (!starts_like_iso(text)) note_date(evidence, without_padding(text), UNIT_NANOS, place);
    } else if (type_is_number(type) && !note_common_number(evidence, text)) {
        /* Spares the costly check, whose answer is not needed. */
        evidence->numbers.beyond_double = evidence->with_point.beyond_double = true;
        note_any_number(evidence, without_padding(text), place);
    }
}

bool looks_typed(struct bytes text) {
    struct evidence evidence = {0};
    evidence_note_field(&evidence, text, &(struct place){0});
    return evidence.seen & SEEN_TYPED;
}

/* ---- Conclusions ---- */

void number_range_merge(struct number_range *into, const struct number_range *from) {
    into->whole_digits = MAX(into->whole_digits, from->whole_digits);
    into->scale = MAX(into->scale, from->scale);
    into->fractional |= from->fractional;
    into->grouping |= from->grouping;
    into->beyond_int64 |= from->beyond_int64;
    into->beyond_double |= from->beyond_double;
}

void evidence_merge(struct evidence *into, const struct evidence *from) {
    into->seen |= from->seen;
    number_range_merge(&into->numbers, &from->numbers);
    number_range_merge(&into->with_point, &from->with_point);
    number_range_merge(&into->with_comma, &from->with_comma);
    for (size_t i = 0; i < EXAMPLE_KINDS; i++) {
        const struct example *other = &from->examples[i];
        struct example *own = &into->examples[i];
        if (other->found && (!own->found || place_is_before(other->place, own->place)))
            *own = *other;
    }
}

static enum type choose_number_type(const struct number_range *range, bool all_finite) {
    if (all_finite && !range->fractional && !range->beyond_int64) return TYPE_INT64;
    if ((range->fractional || !all_finite) && !range->beyond_double) return TYPE_DOUBLE;
    bool fits = all_finite && range->whole_digits + range->scale <= LIMIT_DECIMAL_PRECISION;
    return fits ? TYPE_DECIMAL : TYPE_STRING;
}

void evidence_choose_type(const struct evidence *evidence, struct field *out) {
    uint32_t seen = evidence->seen & SEEN_SCALAR & ~(uint32_t)SEEN_BLANK;
    switch (seen) {
    case 0: out->type = evidence->seen & SEEN_BLANK ? TYPE_STRING : TYPE_NULL; break;
    case SEEN_BOOL: out->type = TYPE_BOOL; break;
    case SEEN_DATE: out->type = TYPE_DATE; break;
    case SEEN_TIMESTAMP:
    case SEEN_TIMESTAMP | SEEN_DATE: out->type = TYPE_TIMESTAMP; break;
    case SEEN_NUMBER:
    case SEEN_NUMBER | SEEN_NOT_FINITE:
        out->type = choose_number_type(&evidence->numbers, seen == SEEN_NUMBER);
        break;
    default: out->type = TYPE_STRING;
    }
    if (out->type != TYPE_DECIMAL) return;
    out->precision = LIMIT_DECIMAL_PRECISION;
    out->scale = (uint8_t)evidence->numbers.scale;
}
