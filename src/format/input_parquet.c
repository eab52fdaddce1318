#include "format/input_parquet.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "format/parquet/reader.h"

struct lazy_source {
    struct row_source base;
    struct user_file file;
    struct arena arena;
    struct field schema;
    struct row_source *opened;
    enum { UNOPENED, CLAIMING, ALL_CLAIMED } state;
    atomic_size_t users; /* of `opened`: each part, and the claiming itself */
};

struct lazy_part {
    struct row_part base;
    struct lazy_source *source;
    struct row_part *opened;
};

static lochan_status open_rows(const struct user_file *file, struct row_source **out,
                               lochan_error *err) {
    int descriptor;
    struct storage_reader *bytes;
    struct parquet_reader *reader;
    TRY(user_file_open(file, &descriptor, err));
    TRY(storage_reader_from_descriptor(descriptor, file->name, &bytes, err));
    TRY(parquet_open(bytes, &reader, err));
    return parquet_source(reader, NULL, out, err);
}

static void stop_using(struct lazy_source *source) {
    if (atomic_fetch_sub(&source->users, 1) == 1) row_source_close(source->opened);
}

static lochan_status lazy_next(struct row_part *base, struct batch *out, lochan_error *err) {
    struct lazy_part *part = (struct lazy_part *)base;
    lochan_status status = part->opened->next(part->opened, out, err);
    out->origin.source = part->source->file.name; /* outlives the opened source's copy */
    return status;
}

static void lazy_close_part(struct row_part *base) {
    struct lazy_part *part = (struct lazy_part *)base;
    row_part_close(part->opened);
    stop_using(part->source);
    mem_free(part);
}

static lochan_status lazy_claim(struct row_source *base, struct row_part **out, lochan_error *err) {
    struct lazy_source *source = (struct lazy_source *)base;
    *out = NULL;
    if (source->state == ALL_CLAIMED) return LOCHAN_OK;
    if (source->state == UNOPENED) {
        TRY(open_rows(&source->file, &source->opened, err));
        source->state = CLAIMING;
        atomic_store(&source->users, 1);
    }
    struct row_part *opened;
    TRY(source->opened->claim(source->opened, &opened, err));
    if (!opened) {
        source->state = ALL_CLAIMED;
        stop_using(source);
        return LOCHAN_OK;
    }
    struct lazy_part *part = mem_alloc(sizeof *part);
    if (!part) {
        row_part_close(opened);
        return error_no_memory(err);
    }
    *part = (struct lazy_part){{.next = lazy_next, .close = lazy_close_part}, source, opened};
    atomic_fetch_add(&source->users, 1);
    *out = &part->base;
    return LOCHAN_OK;
}

static void lazy_close(struct row_source *base) {
    struct lazy_source *source = (struct lazy_source *)base;
    if (source->state == CLAIMING) stop_using(source);
    user_file_release(&source->file);
    arena_release(&source->arena);
    mem_free(source);
}

lochan_status input_parquet_source(struct user_file *file, struct row_source **out,
                                   lochan_error *err) {
    struct lazy_source *source = mem_calloc(1, sizeof *source);
    if (!source) return error_no_memory(err);
    struct row_source *rows = NULL;
    lochan_status status;
    TRY_OR_DONE(open_rows(file, &rows, err));
    TRY_OR_DONE(field_copy(rows->schema, &source->arena, &source->schema, err));
    source->base = (struct row_source){.schema = &source->schema,
                                       .name = file->name,
                                       .expected_rows = rows->expected_rows,
                                       .claim = lazy_claim,
                                       .close = lazy_close};
    source->file = *file;
    *file = (struct user_file){0};
    *out = &source->base;
done:
    row_source_close(rows);
    if (status != LOCHAN_OK) lazy_close(&source->base);
    return status;
}
