#include "format/parquet/write/dictionary.h"

#include "base/hash.h"

/* A sparse table rarely needs a second probe, which is a branch that cannot be predicted. */
#define LEAST_SLOTS 4096
#define STEP_VALUES 128
#define SHORT_BYTES 16

struct slot {
    uint32_t hash;
    uint32_t number_plus_one; /* 0 in a free slot */
};

/* A value of up to SHORT_BYTES, padded with zeros. Most are, and need no call to hash or compare.
 */
struct short_value {
    uint64_t low, high;
};

static inline struct short_value load_short(struct bytes value) {
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + SHORT_BYTES - value.size;
    return (struct short_value){load_le64(value.data) & load_le64(mask),
                                load_le64(value.data + 8) & load_le64(mask + 8)};
}

static inline uint32_t hash_value(struct bytes value) {
    if (value.size > SHORT_BYTES) return (uint32_t)hash_bytes(value);
    struct short_value words = load_short(value);
    uint128 product = (uint128)(words.low ^ 0xa0761d6478bd642f) * (words.high ^ 0xe7037ed1a0b428db);
    uint64_t folded = (uint64_t)product ^ (uint64_t)(product >> 64);
    return (uint32_t)((folded + value.size) * 0x9e3779b97f4a7c15 >> 32);
}

static inline bool same_value(struct bytes a, struct bytes b) {
    if (a.size != b.size) return false;
    if (a.size > SHORT_BYTES) return memcmp(a.data, b.data, a.size) == 0;
    struct short_value x = load_short(a), y = load_short(b);
    return !((x.low ^ y.low) | (x.high ^ y.high));
}

static void set_count(struct dictionary *dictionary, size_t count) {
    struct parquet_dictionary *entries = &dictionary->entries;
    entries->values.count = count;
    entries->values.plain = buffer_bytes(&entries->plain);
    entries->values.starts = BUFFER_ITEMS(&entries->starts, uint32_t);
}

void dictionary_reset(struct dictionary *dictionary, size_t width) {
    dictionary->entries.values.width = width;
    buffer_clear(&dictionary->entries.plain);
    buffer_clear(&dictionary->entries.starts);
    buffer_clear(&dictionary->slots);
    dictionary->hashed_count = 0;
    set_count(dictionary, 0);
}

void dictionary_release(struct dictionary *dictionary) {
    parquet_dictionary_release(&dictionary->entries);
    buffer_release(&dictionary->slots);
}

lochan_status dictionary_decode(struct dictionary *dictionary, enum parquet_codec codec,
                                const struct parquet_leaf *leaf, const struct parquet_page *page,
                                lochan_error *err) {
    struct parquet_dictionary *entries = &dictionary->entries;
    TRY(parquet_decode_dictionary(codec, leaf, page, entries, err));
    /* New entries go right after the last one, whatever else the page holds. */
    size_t count = entries->values.count;
    entries->plain.size = leaf->width ? count * leaf->width : entries->values.plain.size;
    entries->starts.size = leaf->width ? 0 : (count + 1) * sizeof(uint32_t);
    set_count(dictionary, count);
    return LOCHAN_OK;
}

void dictionary_truncate(struct dictionary *dictionary, size_t count) {
    struct parquet_dictionary *entries = &dictionary->entries;
    if (count == entries->values.count) return;
    size_t width = entries->values.width;
    entries->plain.size = width ? count * width : entries->values.starts[count];
    if (!width) entries->starts.size = (count + 1) * sizeof(uint32_t);
    set_count(dictionary, count);
    buffer_clear(&dictionary->slots);
    dictionary->hashed_count = 0;
}

/* `value` is in leaf form, so a byte array's length comes before it. */
static bool push(struct dictionary *dictionary, struct bytes value) {
    struct parquet_dictionary *entries = &dictionary->entries;
    size_t length_bytes = entries->values.width ? 0 : 4;
    if (entries->plain.size + length_bytes + value.size > UINT32_MAX) return false;
    buffer_append(&entries->plain, value.data - length_bytes, length_bytes + value.size);
    if (length_bytes) {
        uint32_t end = (uint32_t)entries->plain.size;
        if (!entries->starts.size) buffer_fill(&entries->starts, 0, sizeof end);
        buffer_append(&entries->starts, &end, sizeof end);
    }
    bool pushed = !entries->plain.failed && !entries->starts.failed;
    set_count(dictionary, entries->values.count + pushed);
    return pushed;
}

lochan_status dictionary_extend(struct dictionary *dictionary, const struct parquet_values *values,
                                lochan_error *err) {
    const uint8_t *at = values->plain.data;
    for (size_t i = 0; i < values->count; i++)
        if (!push(dictionary, plain_next(&at, values->width))) return error_no_memory(err);
    return LOCHAN_OK;
}

/* Hashes the entries that are not in the table, which stays at most half full after `extra` more.
 */
static bool prepare_slots(struct dictionary *dictionary, size_t extra) {
    size_t count = dictionary_count(dictionary);
    size_t slot_count = BUFFER_COUNT(&dictionary->slots, struct slot);
    if (slot_count < 2 * (count + extra)) {
        for (slot_count = LEAST_SLOTS; slot_count < 3 * (count + extra);) slot_count *= 2;
        buffer_clear(&dictionary->slots);
        buffer_fill(&dictionary->slots, 0, slot_count * sizeof(struct slot));
        dictionary->hashed_count = 0;
        if (dictionary->slots.failed) return false;
    }
    struct slot *slots = BUFFER_ITEMS(&dictionary->slots, struct slot);
    for (size_t i = dictionary->hashed_count; i < count; i++) {
        uint32_t hash = hash_value(parquet_value_at(&dictionary->entries.values, i));
        size_t place = hash & (slot_count - 1);
        while (slots[place].number_plus_one) place = (place + 1) & (slot_count - 1);
        slots[place] = (struct slot){hash, (uint32_t)i + 1};
    }
    dictionary->hashed_count = count;
    return true;
}

/* The table has room for all `count` values. */
static inline __attribute__((always_inline)) bool number_values(struct dictionary *dictionary,
                                                                size_t width, const uint8_t **next,
                                                                size_t count, uint32_t *numbers) {
    struct slot *slots = BUFFER_ITEMS(&dictionary->slots, struct slot);
    size_t mask = BUFFER_COUNT(&dictionary->slots, struct slot) - 1;
    struct parquet_values known = dictionary->entries.values;
    /* Hashing first lets the loads from a large table overlap. */
    const uint8_t *at = *next;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = hash_value(plain_next(&at, width));
        __builtin_prefetch(&slots[numbers[i] & mask]);
    }
    at = *next;
    for (size_t i = 0; i < count; i++) {
        known.width = width;
        struct bytes value = plain_next(&at, width);
        uint32_t hash = numbers[i];
        struct slot *slot = &slots[hash & mask];
        while (slot->number_plus_one &&
               (slot->hash != hash ||
                !same_value(value, parquet_value_at(&known, slot->number_plus_one - 1))))
            slot = &slots[(size_t)(slot - slots + 1) & mask];
        if (!slot->number_plus_one) {
            if (!push(dictionary, value)) return false;
            known = dictionary->entries.values;
            *slot = (struct slot){hash, (uint32_t)known.count};
        }
        numbers[i] = slot->number_plus_one - 1;
    }
    dictionary->hashed_count = known.count;
    *next = at;
    return true;
}

lochan_status dictionary_number(struct dictionary *dictionary, const uint8_t **at, size_t count,
                                uint32_t *numbers, lochan_error *err) {
    size_t width = dictionary->entries.values.width;
    for (size_t done = 0, step; done < count; done += step) {
        step = MIN(count - done, STEP_VALUES);
        uint32_t *to = numbers + done;
        bool numbered = prepare_slots(dictionary, step) &&
                        (width == 0   ? number_values(dictionary, 0, at, step, to)
                         : width == 4 ? number_values(dictionary, 4, at, step, to)
                         : width == 8 ? number_values(dictionary, 8, at, step, to)
                                      : number_values(dictionary, width, at, step, to));
        if (!numbered) return error_no_memory(err);
    }
    return LOCHAN_OK;
}
