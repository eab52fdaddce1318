#include "format/text/json_tokens.h"

#include <array>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include <simdjson.h>

#include "base/limits.h"

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;

static_assert(simdjson::SIMDJSON_PADDING <= 64, "callers pad their text with 64 bytes");

namespace {

/* An object that an earlier text had as a member. Change messages repeat their columns' types,
 * which are most of their tokens. */
struct remembered_object {
    /* An object that differs each time is seldom copied. */
    static constexpr unsigned MISSES_A_COPY = 64;

    std::string json, texts;
    std::vector<json_token> tokens; /* which point into `texts` */
    unsigned misses = 0;

    void replace(std::string_view new_json, const json_token *first, const json_token *end) {
        json.clear();
        texts.clear();
        tokens.assign(first, end);
        for (const json_token &token : tokens)
            if (token.kind <= JSON_STRING)
                texts.append(reinterpret_cast<const char *>(token.text), token.size);
        texts.append(simdjson::SIMDJSON_PADDING, '\0');
        const auto *text = reinterpret_cast<const uint8_t *>(texts.data());
        for (json_token &token : tokens) {
            if (token.kind > JSON_STRING) continue;
            token.text = text;
            text += token.size;
        }
        json = new_json;
    }
};

} // namespace

struct json_tokenizer {
    ondemand::parser parser;
    std::vector<json_token> tokens;
    std::array<remembered_object, 16> remembered; /* by place among the outermost members */
    const char *text_end = nullptr;

    error_code add_document(const uint8_t *text, size_t size);

  private:
    void add(json_kind kind, std::string_view text);
    error_code add_value(ondemand::value &value, int depth);
    error_code add_or_recall(ondemand::value &value, remembered_object &earlier);
    error_code add_members(ondemand::value &value, int depth);
    error_code add_elements(ondemand::value &value, int depth);
};

void json_tokenizer::add(json_kind kind, std::string_view text) {
    json_token &token = tokens.emplace_back();
    token.kind = kind;
    token.size = static_cast<uint32_t>(text.size());
    token.text = reinterpret_cast<const uint8_t *>(text.data());
}

error_code json_tokenizer::add_or_recall(ondemand::value &value, remembered_object &earlier) {
    const char *start = value.raw_json_token().data(), *end;
    if (*start != '{') return add_value(value, 1);
    std::string_view rest(start, static_cast<size_t>(text_end - start));
    if (!earlier.json.empty() && rest.substr(0, earlier.json.size()) == earlier.json) {
        tokens.insert(tokens.end(), earlier.tokens.begin(), earlier.tokens.end());
        return simdjson::SUCCESS;
    }
    size_t head = tokens.size();
    if (error_code error = add_value(value, 1)) return error;
    if (earlier.misses++ % remembered_object::MISSES_A_COPY == 0 &&
        value.current_location().get(end) == simdjson::SUCCESS)
        earlier.replace(rest.substr(0, static_cast<size_t>(end - start)), &tokens[head],
                        tokens.data() + tokens.size());
    return simdjson::SUCCESS;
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
        ondemand::value &inner = member.value_unsafe().value();
        size_t place = tokens[head].size++;
        if (error_code error = depth == 0 && place < remembered.size()
                                   ? add_or_recall(inner, remembered[place])
                                   : add_value(inner, depth + 1))
            return error;
    }
    tokens[head].span = tokens.size() - head;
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
    tokens[head].span = tokens.size() - head;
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
    text_end = reinterpret_cast<const char *>(text) + size;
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
    case simdjson::DEPTH_ERROR: return "it is nested too deeply, past 64 levels";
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
