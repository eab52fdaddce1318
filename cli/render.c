/* One layout serves every report: an object is a list of names and values, and an array of flat
 * objects is a table. */
#include "render.h"

#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "messages.h"
#include "text.h"

enum { INDENT = 2, GAP = 2, WIDEST_VALUE = 200, MOST_COLUMNS = 16 };

static void pad(size_t count) { printf("%*s", (int)count, ""); }

/* Whether the value fits on one line. */
static bool is_flat(json_t *value) {
    if (json_is_object(value)) return json_object_size(value) == 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = json_array_get(value, i);
        if (json_is_object(item) || json_is_array(item)) return false;
    }
    return true;
}

/* Prints a flat value and returns its width. With a NULL `to` it only measures. */
static size_t print_flat(FILE *to, const char *name, json_t *value) {
    char number[32];
    const char *text = "-";
    if (json_is_string(value)) {
        text = json_string_value(value);
    } else if (json_is_boolean(value)) {
        text = json_is_true(value) ? "yes" : "no";
    } else if (json_is_number(value)) {
        json_int_t integer = json_integer_value(value);
        if (json_is_real(value))
            snprintf(number, sizeof number, "%.15g", json_real_value(value));
        else if (strstr(name, "bytes"))
            snprintf(number, sizeof number, "%s", text_of_size(integer).text);
        else
            snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, integer);
        text = number;
    } else if (json_array_size(value)) {
        size_t width = 0;
        for (size_t i = 0; i < json_array_size(value); i++)
            width += text_print(to, i ? "," : "", SIZE_MAX) +
                     print_flat(to, name, json_array_get(value, i));
        return width;
    }
    return text_print(to, text, WIDEST_VALUE);
}

static bool is_table(json_t *array) {
    json_t *first = json_array_get(array, 0), *row, *value;
    const char *name;
    size_t index;
    if (json_object_size(first) == 0 || json_object_size(first) > MOST_COLUMNS) return false;
    json_array_foreach(array, index, row) {
        if (json_object_size(row) != json_object_size(first)) return false;
        json_object_foreach(row, name, value) {
            if (!is_flat(value) || !json_object_get(first, name)) return false;
        }
    }
    return true;
}

struct table_column {
    const char *name;
    size_t width;
    bool is_number;
};

/* Leaves out the columns that are null throughout. */
static size_t measure_columns(json_t *rows, struct table_column *columns) {
    size_t count = 0, index;
    const char *name;
    json_t *row, *value;
    json_object_foreach(json_array_get(rows, 0), name, value) {
        struct table_column column = {name, text_print(NULL, name, WIDEST_VALUE), false};
        bool has_value = false;
        json_array_foreach(rows, index, row) {
            json_t *cell = json_object_get(row, name);
            size_t width = print_flat(NULL, name, cell);
            if (width > column.width) column.width = width;
            column.is_number |= json_is_number(cell);
            has_value |= !json_is_null(cell);
        }
        if (has_value) columns[count++] = column;
    }
    return count;
}

/* A NULL row stands for the names. */
static size_t print_cell(FILE *to, const char *name, json_t *row) {
    return row ? print_flat(to, name, json_object_get(row, name))
               : text_print(to, name, WIDEST_VALUE);
}

static void print_table(json_t *rows, size_t indent) {
    struct table_column columns[MOST_COLUMNS];
    size_t count = measure_columns(rows, columns);
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        json_t *row = line ? json_array_get(rows, line - 1) : NULL;
        size_t owed = indent;
        for (const struct table_column *column = columns; column < columns + count; column++) {
            size_t padding = column->width - print_cell(NULL, column->name, row);
            pad(owed + (column->is_number ? padding : 0));
            print_cell(stdout, column->name, row);
            owed = GAP + (column->is_number ? 0 : padding);
        }
        putchar('\n');
    }
}

static void print_nested(json_t *value, size_t indent);

static void print_member(const char *name, size_t name_width, json_t *value, size_t indent) {
    pad(indent);
    size_t width = text_print(stdout, name, WIDEST_VALUE);
    if (is_flat(value)) {
        pad((name_width > width ? name_width - width : 0) + GAP);
        print_flat(stdout, name, value);
        putchar('\n');
    } else {
        puts(":");
        print_nested(value, indent + INDENT);
    }
}

static void print_object(json_t *object, size_t indent) {
    const char *name;
    json_t *value;
    size_t name_width = 0;
    json_object_foreach(object, name, value) {
        size_t width = is_flat(value) ? text_print(NULL, name, WIDEST_VALUE) : 0;
        if (width > name_width) name_width = width;
    }
    json_object_foreach(object, name, value) {
        if (is_flat(value)) print_member(name, name_width, value, indent);
    }
    json_object_foreach(object, name, value) {
        if (!is_flat(value)) print_member(name, 0, value, indent);
    }
}

static void print_nested(json_t *value, size_t indent) {
    if (json_is_object(value)) {
        print_object(value, indent);
    } else if (is_table(value)) {
        print_table(value, indent);
    } else {
        for (size_t i = 0; i < json_array_size(value); i++) {
            char number[24];
            snprintf(number, sizeof number, "%zu", i);
            print_member(number, 0, json_array_get(value, i), indent);
        }
    }
}

lochan_status render_report(const struct arguments *arguments, const lochan_report *report,
                            lochan_error *err) {
    messages_clear_progress();
    if (arguments_get(arguments, "json")) {
        text_print_json(stdout, lochan_report_json(report));
        return render_flush(err);
    }
    json_error_t problem;
    json_t *object = json_loads(lochan_report_json(report), JSON_ALLOW_NUL, &problem);
    if (!object) return fail(err, LOCHAN_IO, "laying out the report: %s; try --json", problem.text);
    /* A report that is one list needs no heading. */
    json_t *first = json_object_iter_value(json_object_iter(object));
    print_nested(json_object_size(object) == 1 && json_is_array(first) ? first : object, 0);
    json_decref(object);
    return render_flush(err);
}

bool render_reader_left(int descriptor) {
    struct pollfd request = {.fd = descriptor};
    return poll(&request, 1, 0) == 1 && (request.revents & (POLLERR | POLLHUP));
}

lochan_status render_flush(lochan_error *err) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return LOCHAN_OK;
    int code = errno;
    if (render_reader_left(STDOUT_FILENO)) return LOCHAN_OK;
    return fail(err, LOCHAN_IO, "writing to standard output: %s", strerror(code));
}
