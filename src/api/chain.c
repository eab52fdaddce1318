/* Several sources, one after another, as one. */
#include "api/input.h"
#include "base/memory.h"
#include "column/cast.h"
#include "column/schema.h"

struct chain {
    struct row_source base;
    struct arena arena;
    size_t count, current;
    struct row_source *sources[];
};

struct chain_part {
    struct row_part base;
    struct row_part *inner;
    struct batch read; /* has columns only if the part's schema is not the chain's */
};

static lochan_status next_rows(struct row_part *base, struct batch *out, lochan_error *err) {
    struct chain_part *part = (struct chain_part *)base;
    if (!part->read.columns) return blame_input(part->inner->next(part->inner, out, err), err);
    batch_clear(&part->read);
    TRY(blame_input(part->inner->next(part->inner, &part->read, err), err));
    return batch_conform(&part->read, out, CONFORM_INPUT, err);
}

static void close_part(struct row_part *base) {
    struct chain_part *part = (struct chain_part *)base;
    row_part_close(part->inner);
    batch_release(&part->read);
    mem_free(part);
}

static lochan_status wrap_part(const struct chain *chain, struct row_part *inner,
                               struct row_part **out, lochan_error *err) {
    struct chain_part *part = mem_calloc(1, sizeof *part);
    if (!part) {
        row_part_close(inner);
        return error_no_memory(err);
    }
    part->base = (struct row_part){next_rows, close_part};
    part->inner = inner;
    const struct field *schema = chain->sources[chain->current]->schema;
    lochan_status status =
        schema == chain->base.schema ? LOCHAN_OK : batch_init(&part->read, schema, err);
    if (status == LOCHAN_OK)
        *out = &part->base;
    else
        close_part(&part->base);
    return status;
}

static lochan_status claim_part(struct row_source *base, struct row_part **out, lochan_error *err) {
    struct chain *chain = (struct chain *)base;
    *out = NULL;
    for (; chain->current < chain->count; chain->current++) {
        struct row_source *source = chain->sources[chain->current];
        struct row_part *inner = NULL;
        TRY(blame_input(source->claim(source, &inner, err), err));
        if (inner) return wrap_part(chain, inner, out, err);
    }
    return LOCHAN_OK;
}

static void close_chain(struct row_source *base) {
    struct chain *chain = (struct chain *)base;
    for (size_t i = 0; i < chain->count; i++) row_source_close(chain->sources[i]);
    arena_release(&chain->arena);
    mem_free(chain);
}

lochan_status source_chain(struct row_source **sources, size_t count, struct row_source **out,
                           lochan_error *err) {
    struct chain *chain = mem_calloc(1, sizeof *chain + count * sizeof *sources);
    if (!chain) return error_no_memory(err);
    chain->base = *sources[0];
    chain->base.claim = claim_part;
    chain->base.close = close_chain;
    for (size_t i = 1; i < count; i++) {
        const struct field **schema = &chain->base.schema;
        lochan_status status =
            schema_unify(*schema, sources[i]->schema, &chain->arena, schema, err);
        if (status != LOCHAN_OK) {
            close_chain(&chain->base);
            return error_wrap(err, status, "%s", sources[i]->name);
        }
        uint64_t *expected = &chain->base.expected_rows;
        *expected =
            *expected && sources[i]->expected_rows ? *expected + sources[i]->expected_rows : 0;
    }
    for (; chain->count < count; chain->count++) {
        chain->sources[chain->count] = sources[chain->count];
        sources[chain->count] = NULL;
    }
    *out = &chain->base;
    return LOCHAN_OK;
}
