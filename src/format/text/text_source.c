/* The second pass: a part for each block that the survey cut. */
#include "base/limits.h"
#include "base/memory.h"
#include "format/text/text_file.h"

struct text_source {
    struct row_source base;
    struct text_file *file;
    struct feed feed;
    uint32_t next_block;
};

struct text_part {
    struct row_part base;
    struct block_reader reader;
    const struct text_block *block;
};

/* Absent keys take room in a batch and none in the file, so the block's size is no bound. */
static bool is_full(const struct batch *batch) {
    enum { ROWS_BETWEEN_CHECKS = 64 };
    return batch->row_count == BATCH_TARGET_ROWS || (batch->row_count % ROWS_BETWEEN_CHECKS == 1 &&
                                                     batch_size_bytes(batch) >= BATCH_TARGET_BYTES);
}

static lochan_status part_next(struct row_part *base, struct batch *out, lochan_error *err) {
    struct text_part *part = (struct text_part *)base;
    struct block_reader *reader = &part->reader;
    const struct text_file *file = reader->file;
    batch_clear(out);
    out->origin.source = file->file.name;
    out->origin.first_row = part->block->rows_before + reader->place.row;
    for (; reader->place.row < part->block->rows && !is_full(out); reader->place.row++) {
        bool found = false;
        lochan_status status = file->syntax->next(reader, &found, err);
        if (status == LOCHAN_OK && !found) return user_file_changed(&file->file, err);
        if (status == LOCHAN_OK) status = file->syntax->append(reader, out, err);
        if (status != LOCHAN_OK) return text_wrap(file, reader->place, reader->column, status, err);
        uint64_t line = part->block->lines_before + reader->place.line + 1;
        buffer_append(&out->origin.lines, &line, sizeof line);
        out->row_count++;
    }
    return batch_status(out, err);
}

static void part_close(struct row_part *base) {
    block_reader_release(&((struct text_part *)base)->reader);
    mem_free(base);
}

static lochan_status read_block(struct text_source *source, struct text_part *part,
                                lochan_error *err) {
    const struct text_file *file = source->file;
    struct feed *feed = &source->feed;
    size_t head_size = source->next_block == 0 ? file->head_size : 0;
    if (source->next_block == 0) TRY(feed_open(feed, &file->file, err));
    TRY(feed_fill(feed, head_size + part->block->size, err));
    if (feed->text.size < head_size + part->block->size) return user_file_changed(&file->file, err);
    feed_drop(feed, head_size);
    return feed_take(feed, part->block->size, &part->reader.text, err);
}

static lochan_status source_claim(struct row_source *base, struct row_part **out,
                                  lochan_error *err) {
    struct text_source *source = (struct text_source *)base;
    const struct text_file *file = source->file;
    uint32_t count = (uint32_t)BUFFER_COUNT(&file->blocks, struct text_block);
    *out = NULL;
    if (source->next_block == count) return LOCHAN_OK;
    struct text_part *part = mem_calloc(1, sizeof *part);
    if (!part) return error_no_memory(err);
    part->base = (struct row_part){.next = part_next, .close = part_close};
    part->reader.file = file;
    part->block = &BUFFER_ITEMS(&file->blocks, struct text_block)[source->next_block];
    lochan_status status = read_block(source, part, err);
    if (status == LOCHAN_OK) {
        block_reader_start(&part->reader, source->next_block, source->next_block + 1 == count);
        source->next_block++;
        *out = &part->base;
    } else {
        part_close(&part->base);
        source->next_block = count;
    }
    if (source->next_block == count) feed_close(&source->feed);
    return status;
}

void text_file_free(struct text_file *file) {
    if (!file) return;
    user_file_release(&file->file);
    buffer_release(&file->blocks);
    shape_release(&file->shape);
    arena_release(&file->arena);
    mem_free(file);
}

static void source_close(struct row_source *base) {
    struct text_source *source = (struct text_source *)base;
    feed_close(&source->feed);
    text_file_free(source->file);
    mem_free(source);
}

lochan_status text_source(struct text_file *file, struct row_source **out, lochan_error *err) {
    struct text_source *source = mem_calloc(1, sizeof *source);
    if (!source) {
        text_file_free(file);
        return error_no_memory(err);
    }
    source->file = file;
    source->base = (struct row_source){.schema = &file->schema,
                                       .name = file->file.name,
                                       .claim = source_claim,
                                       .close = source_close};
    for (size_t i = 0; i < BUFFER_COUNT(&file->blocks, struct text_block); i++)
        source->base.expected_rows += BUFFER_ITEMS(&file->blocks, struct text_block)[i].rows;
    *out = &source->base;
    return LOCHAN_OK;
}
