/* C has neither shortest digits nor a parser that ignores the locale; <charconv> has both. */
#include "column/float_text.h"

#include <charconv>

namespace {

template <typename Float> shortest_digits shortest(Float value) {
    char text[32];
    const char *end =
        std::to_chars(text, text + sizeof text, value, std::chars_format::scientific).ptr;
    shortest_digits out = {};
    out.negative = text[0] == '-';
    const char *at = text + out.negative;
    for (; at < end && *at != 'e'; at++)
        if (*at != '.') out.digits[out.count++] = *at;
    if (at < end) std::from_chars(at + (at[1] == '+' ? 2 : 1), end, out.exponent);
    return out;
}

template <typename Float> bool parse(const char *text, size_t size, Float *out) {
    /* from_chars takes "nan(...)", which nobody means, and no plus sign, which people write. */
    if (size == 0 || text[size - 1] == ')') return false;
    bool has_plus = size > 1 && text[0] == '+' && text[1] != '-';
    auto result = std::from_chars(text + has_plus, text + size, *out);
    return result.ec == std::errc() && result.ptr == text + size;
}

} // namespace

shortest_digits double_shortest_digits(double value) { return shortest(value); }
shortest_digits float_shortest_digits(float value) { return shortest(value); }
bool double_from_text(const char *text, size_t size, double *out) { return parse(text, size, out); }
bool float_from_text(const char *text, size_t size, float *out) { return parse(text, size, out); }
