#include "format/text/json_values.h"

#include "format/text/encoding.h"

lochan_status json_parse(struct block_reader *reader, struct bytes text, lochan_error *err) {
    while (text.size && is_json_space(text.data[text.size - 1])) text.size--;
    while (text.size && is_json_space(text.data[0]))
        text = (struct bytes){text.data + 1, text.size - 1};
    const char *problem = "it is not an object or an array";
    lochan_status status = LOCHAN_REFUSED;
    if (starts_with(text, "{") || starts_with(text, "["))
        status = json_tokenize(&reader->tokenizer, text.data, text.size, &reader->tokens, &problem);
    if (status != LOCHAN_REFUSED) return status == LOCHAN_OK ? status : error_no_memory(err);
    TRY(encoding_check(text, err));
    return error_set(err, status, "cannot read the JSON '%.*s': %s", BYTES_QUOTED(text), problem);
}

static struct bytes text_of(const struct json_token *token) {
    return (struct bytes){token->text, token->size};
}

static bool is_null(const struct json_token *token) {
    return token->kind == JSON_BARE && bytes_is(text_of(token), "null");
}

/* NaN and Infinity are not JSON, but Python and others write them. */
static bool is_number(struct bytes text) {
    size_t sign = text.data[0] == '-';
    if (sign == text.size || !is_digit(text.data[sign]))
        return bytes_is(text, "NaN") || bytes_is(text, "Infinity") || bytes_is(text, "-Infinity");
    size_t at = sign + count_digits(text, sign);
    if (text.data[sign] == '0' && at > sign + 1) return false;
    struct number_form form;
    return at == text.size || (number_scan(text, '.', &form) && !form.grouping);
}

static lochan_status fail_in_member(struct block_reader *reader, const struct shape *member,
                                    lochan_status status, lochan_error *err) {
    if (member->parent->parent) return error_wrap(err, status, "member %s", member->name);
    reader->column = member->name;
    return status;
}

/* ---- Evidence ---- */

static lochan_status check_kind(const struct json_token *token, const struct field *target,
                                lochan_error *err) {
    enum json_kind wanted = target->type == TYPE_LIST ? JSON_ARRAY : JSON_OBJECT;
    /* Such words as true and 1234 would pass for base64. */
    if (target->type == TYPE_BINARY) wanted = JSON_STRING;
    bool takes_any_scalar = !type_is_nested(target->type) && target->type != TYPE_BINARY;
    if (takes_any_scalar ? token->kind < JSON_OBJECT : token->kind == wanted) return LOCHAN_OK;
    if (token->kind < JSON_OBJECT)
        return error_set(err, LOCHAN_REFUSED, "'%.*s' is not a value of type %s",
                         BYTES_QUOTED(text_of(token)), field_type_name(target).text);
    return error_set(err, LOCHAN_REFUSED, "an %s is not a value of type %s",
                     token->kind == JSON_OBJECT ? "object" : "array", field_type_name(target).text);
}

static lochan_status note_scalar(const struct block_reader *reader, struct shape *shape,
                                 const struct json_token *token, lochan_error *err) {
    struct evidence *evidence = &shape->evidence;
    struct bytes text = text_of(token);
    if (!evidence->examples[EXAMPLE_SCALAR].found)
        evidence_keep_example(evidence, EXAMPLE_SCALAR, text, &reader->place);
    if (token->kind == JSON_STRING) {
        if (shape->target)
            evidence_note_typed(evidence, shape->target->type, text, &reader->place);
        else
            evidence_note_string(evidence, text, &reader->place);
    } else if (bytes_is(text, "true") || bytes_is(text, "false")) {
        evidence->seen |= SEEN_BOOL;
    } else if (!is_number(text)) {
        return error_set(err, LOCHAN_REFUSED, "%.*s is not a JSON value", BYTES_QUOTED(text));
    } else if (!shape->target) {
        evidence_note_number(evidence, text);
    }
    return LOCHAN_OK;
}

static lochan_status note_members(struct block_reader *reader, struct shape *shape, size_t count,
                                  lochan_error *err) {
    uint32_t number = NAME_ABSENT;
    for (size_t i = 0; i < count; i++) {
        struct bytes name = text_of(reader->tokens++);
        number = shape_find(shape, name, number + 1);
        if (number == NAME_ABSENT) {
            number = (uint32_t)shape_member_count(shape);
            TRY(shape_add_member(shape, name, reader->place.block, err));
        }
        struct shape *member = shape_member_at(shape, number);
        lochan_status status = json_note(reader, member, err);
        if (status != LOCHAN_OK) return fail_in_member(reader, member, status, err);
    }
    return LOCHAN_OK;
}

lochan_status json_note(struct block_reader *reader, struct shape *shape, lochan_error *err) {
    const struct json_token *token = reader->tokens++;
    if (is_null(token)) return LOCHAN_OK;
    if (shape->target) TRY(check_kind(token, shape->target, err));
    if (token->kind < JSON_OBJECT) return note_scalar(reader, shape, token, err);
    bool object = token->kind == JSON_OBJECT;
    shape->evidence.seen |= object ? SEEN_OBJECT : SEEN_ARRAY;
    evidence_keep_example(&shape->evidence, object ? EXAMPLE_OBJECT : EXAMPLE_ARRAY,
                          (struct bytes){0}, &reader->place);
    if (object && !(shape->target && shape->target->type == TYPE_MAP))
        return note_members(reader, shape, token->size, err);
    TRY(shape_need_element(shape, err));
    for (size_t i = 0; i < token->size; i++) {
        reader->tokens += object; /* the key of a map */
        TRY(json_note(reader, shape->element, err));
    }
    return LOCHAN_OK;
}

/* ---- Values ---- */

static lochan_status refuse_repeat(struct bytes key, lochan_error *err) {
    return error_set(err, LOCHAN_REFUSED, "an object has the key '%.*s' twice", BYTES_QUOTED(key));
}

/* Hudi's own columns, such as the delete marker, have no stored value to keep. */
static lochan_status allow_absent(struct block_reader *reader, const char *column,
                                  lochan_error *err) {
    if (!reader->file->options->absent_is_not_null || strncmp(column, "_hoodie_", 8) == 0)
        return LOCHAN_OK;
    reader->column = column;
    return error_set(err, LOCHAN_REFUSED,
                     "the row leaves out a column that other rows have; --missing keep needs the "
                     "same columns in every row");
}

/* Each of the columns has `length` rows before, and one more after. */
static lochan_status append_members(struct block_reader *reader, const struct shape *shape,
                                    size_t count, struct column *columns, size_t column_count,
                                    size_t length, lochan_error *err) {
    uint32_t number = NAME_ABSENT;
    for (size_t i = 0; i < count; i++) {
        struct bytes name = text_of(reader->tokens++);
        number = shape_find(shape, name, number + 1);
        if (number == NAME_ABSENT) return user_file_changed(&reader->file->file, err);
        if (columns[number].length > length) return refuse_repeat(name, err);
        const struct shape *member = shape_member_at(shape, number);
        lochan_status status = json_append(reader, member, &columns[number], err);
        if (status != LOCHAN_OK) return fail_in_member(reader, member, status, err);
    }
    bool is_row = shape == &reader->file->shape;
    for (size_t i = 0; count < column_count && i < column_count; i++) {
        if (columns[i].length > length) continue;
        if (is_row) TRY(allow_absent(reader, columns[i].field->name, err));
        column_append_nulls(&columns[i], 1);
    }
    return LOCHAN_OK;
}

static lochan_status append_entries(struct block_reader *reader, const struct shape *shape,
                                    size_t count, struct column *map, lochan_error *err) {
    struct name_set keys = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        struct bytes key = text_of(reader->tokens++);
        uint32_t number = 0;
        if (count > 1) TRY_OR_DONE(name_set_add(&keys, key, &number, err));
        if (number != i) TRY_OR_DONE(refuse_repeat(key, err));
        TRY_OR_DONE(notation_append(&map->children[0], key, (struct notation){0}, err));
        TRY_OR_DONE(json_append(reader, shape->element, &map->children[1], err));
    }
done:
    name_set_release(&keys);
    return status;
}

lochan_status json_append(struct block_reader *reader, const struct shape *shape,
                          struct column *out, lochan_error *err) {
    const struct json_token *token = reader->tokens++;
    const struct field *field = out->field;
    if (is_null(token)) {
        column_append_nulls(out, 1);
        return LOCHAN_OK;
    }
    TRY(check_kind(token, field, err));
    if (token->kind < JSON_OBJECT) {
        struct notation notation =
            token->kind == JSON_STRING ? shape->notation : (struct notation){0};
        return notation_append(out, text_of(token), notation, err);
    }
    if (field->type == TYPE_STRUCT)
        TRY(append_members(reader, shape, token->size, out->children, field->child_count,
                           out->length, err));
    else if (!shape->element)
        return user_file_changed(&reader->file->file, err);
    if (field->type == TYPE_MAP) TRY(append_entries(reader, shape, token->size, out, err));
    for (size_t i = 0; field->type == TYPE_LIST && i < token->size; i++)
        TRY(json_append(reader, shape->element, &out->children[0], err));
    column_end_value(out);
    return LOCHAN_OK;
}

lochan_status json_append_row(struct block_reader *reader, struct batch *out, lochan_error *err) {
    const struct json_token *object = reader->tokens++;
    return append_members(reader, &reader->file->shape, object->size, out->columns,
                          out->schema->child_count, out->row_count, err);
}
