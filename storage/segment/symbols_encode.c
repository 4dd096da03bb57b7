#include "sql/base/list.h"
#include "storage/segment/symbols.h"
#include <stdlib.h>

enum {
    LONG_SLOT_BITS = 11,
    TRAINING_ROUNDS = 6,
    CURSORS = 4,
    TOKENS = 512, /* while training: the codes, then the escaped bytes */
    ESCAPED = 256,
};

/* A match is a code in the low byte, and the length that it covers in the high one. */
typedef uint16_t Match;

/* Symbols of three bytes or more are found by a hash of the first three, one symbol to a slot. */
typedef struct {
    uint64_t symbol, mask;
} LongSymbol;

struct SymbolEncoder {
    SymbolTable table;
    Match by_byte[256];
    Match by_pair[1 << 16]; /* the pair's own symbol, else its first byte's */
    LongSymbol longs[1 << LONG_SLOT_BITS];
    Match long_matches[1 << LONG_SLOT_BITS];
};

typedef struct {
    uint64_t symbol;
    uint32_t length, gain;
} Candidate;
typedef LIST(Candidate) Candidates;

typedef struct {
    uint32_t alone[TOKENS];
    uint16_t followed_by[TOKENS][TOKENS];
} Counts;

const SymbolTable *symbols_table(const SymbolEncoder *encoder)
{
    return &encoder->table;
}

static uint64_t mask_of(size_t length)
{
    return UINT64_MAX >> (64 - 8 * length);
}

static ALWAYS_INLINE size_t long_slot(uint64_t word)
{
    return ((uint32_t)word << 8) * UINT32_C(0x9e3779b1) >> (32 - LONG_SLOT_BITS);
}

static ALWAYS_INLINE uint64_t word_at(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return word;
}

/* Selects by masks: which symbol matches is as good as random, so a branch would be mispredicted. */
static ALWAYS_INLINE unsigned longest_match(const SymbolEncoder *encoder, uint64_t word, size_t left)
{
    size_t slot = long_slot(word);
    const Match *shorts = left >= 2 ? &encoder->by_pair[(uint16_t)word] : &encoder->by_byte[(uint8_t)word];
    unsigned match = *shorts, longer = encoder->long_matches[slot];
    unsigned fits =
        ((word & encoder->longs[slot].mask) == encoder->longs[slot].symbol) & (longer >> 8 <= left);
    return match ^ ((match ^ longer) & -fits);
}

/* Training */

/* Fills the table with the best candidates that do not collide. */
static void adopt(SymbolEncoder *encoder, Candidates candidates)
{
    SymbolTable *table = &encoder->table;
    *table = (SymbolTable){0};
    for (size_t i = 0; i < COUNT_OF(encoder->longs); i++) {
        encoder->longs[i] = (LongSymbol){.symbol = 1, .mask = 0};
        encoder->long_matches[i] = 0;
    }
    for (size_t i = 0; i < COUNT_OF(encoder->by_byte); i++)
        encoder->by_byte[i] = 1 << 8 | SYMBOL_ESCAPE;

    unsigned count = 0;
    FOR_EACH (candidate, candidates) {
        size_t slot = long_slot(candidate->symbol);
        Match match = (Match)(candidate->length << 8 | count);
        if (count == SYMBOL_ESCAPE || (candidate->length > 2 && encoder->long_matches[slot]))
            continue;
        if (candidate->length > 2) {
            encoder->longs[slot] = (LongSymbol){candidate->symbol, mask_of(candidate->length)};
            encoder->long_matches[slot] = match;
        } else if (candidate->length == 1) {
            encoder->by_byte[candidate->symbol] = match;
        }
        table->symbols[count] = candidate->symbol;
        table->lengths[count++] = (uint8_t)candidate->length;
    }
    for (size_t second = 0; second < 256; second++)
        memcpy(encoder->by_pair + second * 256, encoder->by_byte, sizeof encoder->by_byte);
    for (unsigned code = 0; code < count; code++)
        if (table->lengths[code] == 2)
            encoder->by_pair[table->symbols[code]] = (Match)(2 << 8 | code);
}

static void count_pair(Counts *counts, unsigned first, unsigned second)
{
    counts->followed_by[first][second] += counts->followed_by[first][second] < UINT16_MAX;
}

/* Parses one string with the current table. Returns its compressed size. */
static size_t count_tokens(const SymbolEncoder *encoder, Str text, Counts *counts)
{
    size_t size = 0;
    unsigned before = TOKENS;
    for (size_t at = 0; at < text.length;) {
        unsigned match = longest_match(encoder, word_at(text.data + at), text.length - at);
        unsigned byte = ESCAPED + (uint8_t)text.data[at], length = match >> 8;
        unsigned token = (uint8_t)match == SYMBOL_ESCAPE ? byte : (uint8_t)match;
        counts->alone[token]++;
        counts->alone[byte] += length > 1;
        if (before < TOKENS) {
            count_pair(counts, before, token);
            if (length > 1)
                count_pair(counts, before, byte);
        }
        size += token >= ESCAPED ? 2 : 1;
        before = token;
        at += length;
    }
    return size;
}

static Candidate candidate_of(const SymbolTable *table, unsigned token)
{
    return token >= ESCAPED ? (Candidate){token - ESCAPED, 1, 0}
                            : (Candidate){table->symbols[token], table->lengths[token], 0};
}

static int by_symbol(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return (a->symbol > b->symbol) - (a->symbol < b->symbol);
}

static int by_gain(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    return a->gain != b->gain ? (a->gain < b->gain) - (a->gain > b->gain) : by_symbol(left, right);
}

/* Merges equal candidates, and puts the best first. */
static void rank(Candidates *candidates)
{
    if (candidates->count == 0)
        return;
    Candidate *items = candidates->items;
    qsort(items, candidates->count, sizeof *items, by_symbol);
    size_t last = 0;
    for (size_t i = 1; i < candidates->count; i++) {
        if (by_symbol(&items[last], &items[i]) == 0)
            items[last].gain += items[i].gain;
        else
            items[++last] = items[i];
    }
    candidates->count = last + 1;
    qsort(items, candidates->count, sizeof *items, by_gain);
}

/* The tokens in use and, if `grow`, their concatenations; a candidate's gain is the bytes it covers. */
static Candidates propose(const SymbolTable *table, const Counts *counts, bool grow, Arena *arena)
{
    enum { RARE = 3, BYTE_BONUS = 8 }; /* without its own symbol a byte costs two, and slows decoding */
    Candidates candidates = {0};
    for (unsigned token = 0; token < TOKENS; token++) {
        if (counts->alone[token] == 0)
            continue;
        Candidate first = candidate_of(table, token);
        first.gain = counts->alone[token] * (first.length == 1 ? BYTE_BONUS : first.length);
        LIST_PUSH(arena, &candidates, first);
        for (unsigned next = 0; grow && first.length < SYMBOL_BYTES && next < TOKENS; next++) {
            if (counts->followed_by[token][next] <= RARE)
                continue;
            Candidate second = candidate_of(table, next);
            uint32_t length = MIN(first.length + second.length, SYMBOL_BYTES);
            LIST_PUSH(arena, &candidates,
                      (Candidate){first.symbol | second.symbol << 8 * first.length, length,
                                  counts->followed_by[token][next] * length});
        }
    }
    rank(&candidates);
    return candidates;
}

const SymbolEncoder *symbols_train(const char *sample, const uint32_t *ends, size_t count, Arena *arena)
{
    SymbolEncoder *encoder = arena_alloc(arena, sizeof *encoder);
    ArenaMark mark = arena_mark(arena);
    Counts *counts = arena_alloc(arena, sizeof *counts);
    adopt(encoder, (Candidates){0});
    size_t size = 0;
    for (unsigned round = 1; round <= TRAINING_ROUNDS; round++) {
        memset(counts, 0, sizeof *counts);
        size = 0;
        for (size_t i = 0, start = 0; i < count; start = ends[i++])
            size += count_tokens(encoder, (Str){sample + start, ends[i] - start}, counts);
        adopt(encoder, propose(&encoder->table, counts, round < TRAINING_ROUNDS, arena));
    }
    arena_rewind(arena, mark);
    return count > 0 && size < (size_t)ends[count - 1] / 5 * 4 ? encoder : NULL;
}

/* Encoding */

/* Works through a share of the strings, writing to its own part of the output. */
typedef struct {
    uint32_t row, at, written;
} Cursor;

/* Emits one code, or passes an empty string. */
static ALWAYS_INLINE void advance(const SymbolEncoder *encoder, const char *text, const uint32_t *ends,
                                  Cursor *cursor, uint8_t *out, uint32_t *out_ends)
{
    uint32_t end = ends[cursor->row];
    if (LIKELY(cursor->at < end)) {
        uint64_t word = word_at(text + cursor->at);
        unsigned match = longest_match(encoder, word, end - cursor->at);
        uint16_t code_and_literal = (uint16_t)((uint8_t)match | word << 8);
        memcpy(out + cursor->written, &code_and_literal, sizeof code_and_literal);
        cursor->written += 1 + ((uint8_t)match == SYMBOL_ESCAPE);
        cursor->at += match >> 8;
    }
    out_ends[cursor->row] = cursor->written;
    cursor->row += cursor->at == end;
}

/* Each step waits on the one before, so several cursors take turns to keep the processor busy. */
void symbols_encode(const SymbolEncoder *encoder, const char *text, const uint32_t *ends, size_t count,
                    uint8_t *out, uint32_t *out_ends)
{
    Cursor firsts[CURSORS + 1], cursors[CURSORS];
    for (size_t i = 0; i <= CURSORS; i++) {
        uint32_t row = (uint32_t)(count * i / CURSORS), at = row ? ends[row - 1] : 0;
        firsts[i] = (Cursor){.row = row, .at = at, .written = 2 * at};
    }
    memcpy(cursors, firsts, sizeof cursors);
    for (;;) {
        uint32_t steps = UINT32_MAX;
        for (size_t i = 0; i < CURSORS; i++)
            steps = MIN(steps, firsts[i + 1].row - cursors[i].row);
        if (steps == 0)
            break;
        while (steps-- > 0)
#pragma GCC unroll 4
            for (size_t i = 0; i < CURSORS; i++)
                advance(encoder, text, ends, &cursors[i], out, out_ends);
    }

    uint32_t size = 0;
    for (size_t i = 0; i < CURSORS; i++) {
        Cursor cursor = cursors[i];
        while (cursor.row < firsts[i + 1].row)
            advance(encoder, text, ends, &cursor, out, out_ends);
        memmove(out + size, out + firsts[i].written, cursor.written - firsts[i].written);
        for (size_t row = firsts[i].row; row < cursor.row; row++)
            out_ends[row] -= firsts[i].written - size;
        size += cursor.written - firsts[i].written;
    }
}
