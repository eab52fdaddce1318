#include "api/report.h"

#include "base/memory.h"
#include "base/utf8.h"

struct lochan_report {
    json_t *object;
    struct buffer text;
};

static int append_text(const char *text, size_t size, void *buffer) {
    buffer_append(buffer, text, size);
    return 0;
}

lochan_status report_finish(json_t *object, lochan_report **out, lochan_error *err) {
    lochan_report *report = out && object ? mem_calloc(1, sizeof *report) : NULL;
    if (!report) {
        json_decref(object);
        return out ? error_no_memory(err) : LOCHAN_OK;
    }
    report->object = object;
    if (json_dump_callback(object, append_text, &report->text, JSON_REAL_PRECISION(15)) != 0 ||
        !buffer_text(&report->text)) {
        lochan_report_free(report);
        return error_no_memory(err);
    }
    *out = report;
    return LOCHAN_OK;
}

void report_after_change(struct context *context, json_t *object, lochan_report **out) {
    if (report_finish(object, out, NULL) != LOCHAN_OK)
        context_warn(context, "the operation succeeded, but no memory was left for its report");
}

json_t *report_bytes(struct bytes text) {
    if (utf8_is_valid(text))
        return json_stringn(text.data ? (const char *)text.data : "", text.size);
    char printable[1024];
    utf8_make_printable(text, printable, sizeof printable);
    return json_string(printable);
}

json_t *report_text(const char *text) { return text ? report_bytes(bytes_of(text)) : json_null(); }

json_t *report_buffer(struct buffer *buffer) {
    json_t *text = buffer->failed ? NULL : report_bytes(buffer_bytes(buffer));
    buffer_release(buffer);
    return text;
}

json_t *report_count(uint64_t count) { return json_integer((json_int_t)MIN(count, INT64_MAX)); }

json_t *report_count_if(bool known, uint64_t count) {
    return known ? report_count(count) : json_null();
}

json_t *report_seconds(double seconds) { return json_real((double)(int64_t)(seconds * 1e6) / 1e6); }

json_t *report_schema(const struct field *schema) {
    if (!schema) return json_null();
    json_t *columns = json_array();
    for (size_t i = 0; i < schema->child_count; i++) {
        const struct field *field = &schema->children[i];
        struct buffer type = {0};
        field_append_type(field, &type);
        report_append(&columns, json_pack("{so so sb}", "name", report_text(field->name), "type",
                                          report_buffer(&type), "nullable", field->nullable));
    }
    return columns;
}

void report_append(json_t **array, json_t *item) {
    if (json_array_append_new(*array, item) == 0) return;
    json_decref(*array);
    *array = NULL;
}

json_t *report_join(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0) return object;
    json_decref(object);
    return NULL;
}

/* One step down: a member, or an element by its number. */
static const json_t *find_child(const json_t *parent, const char *name, size_t size) {
    if (!json_is_array(parent)) return json_object_getn(parent, name, size);
    if (size == 0 || size > 9 || strspn(name, "0123456789") < size) return NULL;
    size_t index = 0;
    for (size_t i = 0; i < size; i++) index = index * 10 + (size_t)(name[i] - '0');
    return json_array_get(parent, index);
}

static const json_t *find(const lochan_report *report, const char *path) {
    const json_t *value = report && path ? report->object : NULL;
    while (value) {
        size_t size = strcspn(path, ".");
        value = find_child(value, path, size);
        if (!path[size]) break;
        path += size + 1;
    }
    return value;
}

const char *lochan_report_json(const lochan_report *report) {
    return report ? (const char *)report->text.data : "{}";
}

const char *lochan_report_text(const lochan_report *report, const char *path) {
    return json_string_value(find(report, path));
}

int64_t lochan_report_count(const lochan_report *report, const char *path) {
    const json_t *value = find(report, path);
    if (json_is_boolean(value)) return json_is_true(value);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

void lochan_report_free(lochan_report *report) {
    if (!report) return;
    json_decref(report->object);
    buffer_release(&report->text);
    mem_free(report);
}
