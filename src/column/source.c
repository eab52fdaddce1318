#include "column/source.h"

lochan_status row_cursor_next(struct row_cursor *cursor, struct batch *out, lochan_error *err) {
    batch_clear(out);
    while (out->row_count == 0) {
        if (!cursor->part) TRY(cursor->source->claim(cursor->source, &cursor->part, err));
        if (!cursor->part) break;
        TRY(cursor->part->next(cursor->part, out, err));
        if (out->row_count == 0) {
            row_part_close(cursor->part);
            cursor->part = NULL;
        }
    }
    return LOCHAN_OK;
}
