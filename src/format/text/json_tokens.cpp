#include "format/text/json_tokens.h"

#include <new>
#include <string_view>
#include <vector>

#include <simdjson.h>

#include "base/limits.h"

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;

static_assert(simdjson::SIMDJSON_PADDING <= 64, "callers pad their text with 64 bytes");

struct json_tokenizer {
    ondemand::parser parser;
    std::vector<json_token> tokens;

    error_code add_document(const uint8_t *text, size_t size);

  private:
    void add(json_kind kind, std::string_view text);
    error_code add_value(ondemand::value &value, int depth);
    error_code add_members(ondemand::value &value, int depth);
    error_code add_elements(ondemand::value &value, int depth);
};

void json_tokenizer::add(json_kind kind, std::string_view text) {
    json_token &token = tokens.emplace_back();
    token.kind = kind;
    token.size = static_cast<uint32_t>(text.size());
    token.text = reinterpret_cast<const uint8_t *>(text.data());
}

error_code json_tokenizer::add_members(ondemand::value &value, int depth) {
    size_t head = tokens.size();
    add(JSON_OBJECT, {});
    ondemand::object object;
    if (error_code error = value.get_object().get(object)) return error;
    for (auto member : object) {
        std::string_view key;
        if (error_code error = member.unescaped_key().get(key)) return error;
        add(JSON_STRING, key);
        if (error_code error = add_value(member.value_unsafe().value(), depth + 1)) return error;
        tokens[head].size++;
    }
    return simdjson::SUCCESS;
}

error_code json_tokenizer::add_elements(ondemand::value &value, int depth) {
    size_t head = tokens.size();
    add(JSON_ARRAY, {});
    ondemand::array array;
    if (error_code error = value.get_array().get(array)) return error;
    for (auto element : array) {
        if (error_code error = element.error()) return error;
        if (error_code error = add_value(element.value_unsafe(), depth + 1)) return error;
        tokens[head].size++;
    }
    return simdjson::SUCCESS;
}

/* Inlined, so that a scalar's iterator is never copied through memory. */
[[gnu::always_inline]] inline error_code json_tokenizer::add_value(ondemand::value &value,
                                                                   int depth) {
    if (depth >= LIMIT_NESTING) return simdjson::DEPTH_ERROR;
    std::string_view text = value.raw_json_token();
    switch (text.empty() ? ',' : text[0]) {
    case '{': return add_members(value, depth);
    case '[': return add_elements(value, depth);
    case '"':
        if (error_code error = value.get_string().get(text)) return error;
        add(JSON_STRING, text);
        return simdjson::SUCCESS;
    case ',':
    case ':':
    case '}':
    case ']': return simdjson::TAPE_ERROR;
    default:
        /* Left as text, because simdjson would round a number through a double. */
        while (text.back() == ' ' || text.back() == '\n' || text.back() == '\r' ||
               text.back() == '\t')
            text.remove_suffix(1);
        add(JSON_BARE, text);
        return simdjson::SUCCESS;
    }
}

error_code json_tokenizer::add_document(const uint8_t *text, size_t size) {
    tokens.clear();
    /* The parser relies on a last bracket to stop it at the end of the text. */
    if (size < 2 ||
        !((text[0] == '{' && text[size - 1] == '}') || (text[0] == '[' && text[size - 1] == ']')))
        return simdjson::INCOMPLETE_ARRAY_OR_OBJECT;
    ondemand::document document;
    ondemand::value root;
    if (error_code error = parser.iterate(text, size, size + 64).get(document)) return error;
    if (error_code error = document.get_value().get(root)) return error;
    if (error_code error = add_value(root, 0)) return error;
    bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    return at_end ? simdjson::SUCCESS : simdjson::TRAILING_CONTENT;
}

static const char *describe(error_code error) {
    switch (error) {
    case simdjson::DEPTH_ERROR: return "it is nested too deeply";
    case simdjson::STRING_ERROR: return "a string has a bad escape";
    case simdjson::UNCLOSED_STRING: return "a string is not closed";
    case simdjson::UNESCAPED_CHARS: return "a string holds a control character that is not escaped";
    case simdjson::UTF8_ERROR: return "it is not valid UTF-8";
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT: return "it does not end with its closing bracket";
    case simdjson::TRAILING_CONTENT: return "more follows its closing bracket";
    default: return "a comma, colon, quote or bracket is missing or out of place";
    }
}

lochan_status json_tokenize(json_tokenizer **tokenizer, const uint8_t *text, size_t size,
                            const json_token **tokens, const char **problem) {
    try {
        if (!*tokenizer) *tokenizer = new json_tokenizer;
        error_code error = (*tokenizer)->add_document(text, size);
        *tokens = (*tokenizer)->tokens.data();
        if (error == simdjson::SUCCESS) return LOCHAN_OK;
        *problem = describe(error);
        return error == simdjson::MEMALLOC ? LOCHAN_NO_MEMORY : LOCHAN_REFUSED;
    } catch (const std::exception &) {
        return LOCHAN_NO_MEMORY;
    }
}

void json_tokenizer_free(json_tokenizer *tokenizer) { delete tokenizer; }
