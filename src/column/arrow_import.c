/* An Arrow stream as a source of rows. Claiming a part only fetches arrays and cuts them up; the
 * copying is left to whoever reads the part. */
#include <errno.h>
#include <stdatomic.h>

#include "base/limits.h"
#include "base/memory.h"
#include "column/arrow.h"
#include "column/arrow_type.h"

#define PART_ROWS ((size_t)4 * BATCH_TARGET_ROWS)
/* A batch starts with so few rows, to learn how large they are. */
#define FIRST_STEP_ROWS 16

/* An array that lives until the last of its parts is closed. */
struct chunk {
    struct ArrowArray array;
    uint64_t first_row; /* in the stream */
    atomic_size_t users;
};

struct importer {
    struct row_source source;
    struct ArrowArrayStream stream;
    struct arena arena;
    struct arrow_type type;
    struct field schema;
    struct chunk *chunk; /* being cut up, or NULL */
    size_t next_row;     /* of the chunk */
    uint64_t rows_fetched;
    bool ended;
};

struct import_part {
    struct row_part part;
    const struct importer *importer;
    struct chunk *chunk;
    size_t row, end_row;
};

static void chunk_release(struct chunk *chunk) {
    if (!chunk || --chunk->users) return;
    if (chunk->array.release) chunk->array.release(&chunk->array);
    mem_free(chunk);
}

static lochan_status append_column(const struct import_part *part, size_t index, size_t row,
                                   size_t count, struct column *out, lochan_error *err) {
    const struct ArrowArray *array = &part->chunk->array;
    TRY(arrow_append(&part->importer->type.children[index], array->children[index],
                     (size_t)array->offset + row, count, out, err));
    return column_status(out, err);
}

/* Converts the refused rows again one by one, to name the first that is at fault. */
static lochan_status blame_row(const struct import_part *part, size_t index, size_t count,
                               struct batch *out, lochan_error *err) {
    struct column *column = &out->columns[index];
    size_t bad = 0;
    for (; bad < count; bad++) {
        column_clear(column);
        if (append_column(part, index, part->row + bad, 1, column, err) != LOCHAN_OK) break;
    }
    return origin_wrap(&out->origin, out->row_count + (bad < count ? bad : 0), column->field->name,
                       LOCHAN_REFUSED, err);
}

static lochan_status append_rows(struct import_part *part, size_t count, struct batch *out,
                                 lochan_error *err) {
    const struct ArrowArray *array = &part->chunk->array;
    for (size_t i = 0; array->null_count && array->buffers[0] && i < count; i++)
        if (!bit_get(array->buffers[0], (size_t)array->offset + part->row + i))
            return origin_wrap(&out->origin, out->row_count + i, NULL,
                               error_set(err, LOCHAN_REFUSED, "the whole row is null"), err);
    for (size_t i = 0; i < out->schema->child_count; i++) {
        lochan_status status = append_column(part, i, part->row, count, &out->columns[i], err);
        TRY(status == LOCHAN_REFUSED ? blame_row(part, i, count, out, err) : status);
    }
    part->row += count;
    out->row_count += count;
    return LOCHAN_OK;
}

static lochan_status part_next(struct row_part *base, struct batch *out, lochan_error *err) {
    struct import_part *part = (struct import_part *)base;
    batch_clear(out);
    out->origin.source = part->importer->source.name;
    out->origin.first_row = part->chunk->first_row + part->row;
    size_t end = MIN(part->end_row, part->row + BATCH_TARGET_ROWS);
    for (size_t step = FIRST_STEP_ROWS; part->row < end;) {
        TRY(append_rows(part, MIN(step, end - part->row), out, err));
        size_t size = batch_size_bytes(out);
        if (size >= BATCH_TARGET_BYTES) break;
        size_t room = (BATCH_TARGET_BYTES - size) / (size / out->row_count + 1);
        step = MIN(out->row_count * 8, room + 1);
    }
    return LOCHAN_OK;
}

static void part_close(struct row_part *base) {
    chunk_release(((struct import_part *)base)->chunk);
    mem_free(base);
}

static lochan_status stream_error(struct importer *importer, int code, lochan_error *err) {
    struct ArrowArrayStream *stream = &importer->stream;
    const char *message = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    lochan_status status = code == ENOMEM ? LOCHAN_NO_MEMORY : LOCHAN_IO;
    return error_set(err, status, "the Arrow stream failed with code %d%s%s", code,
                     message ? ": " : "", message ? message : "");
}

/* Leaves `chunk` NULL at the end of the stream, and after a failure. */
static lochan_status fetch_chunk(struct importer *importer, lochan_error *err) {
    chunk_release(importer->chunk);
    importer->chunk = NULL;
    struct chunk *chunk = mem_calloc(1, sizeof *chunk);
    if (!chunk) return error_no_memory(err);
    atomic_init(&chunk->users, 1);
    int code = importer->stream.get_next(&importer->stream, &chunk->array);
    if (code) chunk->array.release = NULL;
    importer->ended = !code && !chunk->array.release;
    lochan_status status = code ? stream_error(importer, code, err)
                           : importer->ended
                               ? LOCHAN_OK
                               : arrow_check_array(&importer->type, &chunk->array, err);
    if (status != LOCHAN_OK || importer->ended) {
        chunk_release(chunk);
        return error_wrap(err, status, "%s", importer->source.name);
    }
    chunk->first_row = importer->rows_fetched;
    importer->rows_fetched += (uint64_t)chunk->array.length;
    importer->chunk = chunk;
    importer->next_row = 0;
    return LOCHAN_OK;
}

static lochan_status source_claim(struct row_source *base, struct row_part **out,
                                  lochan_error *err) {
    struct importer *importer = (struct importer *)base;
    *out = NULL;
    while (!importer->chunk || importer->next_row == (size_t)importer->chunk->array.length) {
        if (importer->ended) return LOCHAN_OK;
        TRY(fetch_chunk(importer, err));
    }
    struct import_part *part = mem_alloc(sizeof *part);
    if (!part) return error_no_memory(err);
    *part = (struct import_part){
        .part = {.next = part_next, .close = part_close},
        .importer = importer,
        .chunk = importer->chunk,
        .row = importer->next_row,
        .end_row = MIN(importer->next_row + PART_ROWS, (size_t)importer->chunk->array.length),
    };
    importer->chunk->users++;
    importer->next_row = part->end_row;
    *out = &part->part;
    return LOCHAN_OK;
}

static void source_close(struct row_source *base) {
    struct importer *importer = (struct importer *)base;
    chunk_release(importer->chunk);
    importer->stream.release(&importer->stream);
    arena_release(&importer->arena);
    mem_free(importer);
}

static lochan_status read_schema(struct importer *importer, lochan_error *err) {
    struct ArrowSchema schema = {0};
    int code = importer->stream.get_schema(&importer->stream, &schema);
    if (code) return stream_error(importer, code, err);
    lochan_status status =
        arrow_type_parse(&schema, &importer->arena, &importer->type, &importer->schema, err);
    if (schema.release) schema.release(&schema);
    return status;
}

lochan_status arrow_import(struct ArrowArrayStream *stream, const char *name,
                           struct row_source **out, lochan_error *err) {
    *out = NULL;
    if (!stream || !stream->release)
        return error_set(err, LOCHAN_USAGE, "%s: the Arrow stream has been released", name);
    struct importer *importer = mem_calloc(1, sizeof *importer);
    if (!importer) {
        stream->release(stream);
        return error_no_memory(err);
    }
    importer->stream = *stream;
    stream->release = NULL;
    importer->source = (struct row_source){.schema = &importer->schema,
                                           .name = arena_strdup(&importer->arena, name),
                                           .claim = source_claim,
                                           .close = source_close};
    lochan_status status =
        importer->source.name ? read_schema(importer, err) : error_no_memory(err);
    if (status == LOCHAN_OK)
        *out = &importer->source;
    else
        source_close(&importer->source);
    return error_wrap(err, status, "%s", name);
}
