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

/* From the lowest bit: a code, how many bytes it takes in the output, and how many it covers. */
typedef uint16_t Match;

/* Symbols of three bytes or more are found by a hash of the first three, one symbol to a slot. */
struct SymbolEncoder {
    SymbolTable table;
    uint8_t end_mark; /* a rare byte that is in no symbol, so that after a string it stops every match */
    Match by_pair[1 << 16]; /* the pair's own symbol, else its first byte's */
    uint64_t long_symbols[1 << LONG_SLOT_BITS], long_masks[1 << LONG_SLOT_BITS];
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

static Match match_of(unsigned code, unsigned size, unsigned length)
{
    return (Match)(code | size << 8 | length << 12);
}

static ALWAYS_INLINE size_t match_size(size_t match)
{
    return match >> 8 & 3;
}

static ALWAYS_INLINE size_t match_length(size_t match)
{
    return match >> 12;
}

/* Which symbol matches is as good as random, so this must not compile to a branch. */
static ALWAYS_INLINE size_t longest_match(const SymbolEncoder *encoder, uint64_t word)
{
    size_t slot = long_slot(word), match = encoder->by_pair[(uint16_t)word],
           longer = encoder->long_matches[slot];
    __asm__("" : "+r"(match), "+r"(longer)); /* both are loaded first */
    return (word & encoder->long_masks[slot]) == encoder->long_symbols[slot] ? longer : match;
}

/* For a string that has no mark at its end, and may have that byte anywhere. */
static size_t match_within(const SymbolEncoder *encoder, Str text, size_t at)
{
    uint64_t inside = mask_of(MIN(text.length - at, SYMBOL_BYTES)),
             marks = UINT64_MAX / 255 * encoder->end_mark;
    uint64_t word = (word_at(text.data + at) & inside) | (marks & ~inside);
    return (uint8_t)word == encoder->end_mark ? match_of(SYMBOL_ESCAPE, 2, 1) : longest_match(encoder, word);
}

/* ---- Training ---- */

/* Fills the table with the best candidates that do not collide. */
static void adopt(SymbolEncoder *encoder, Candidates candidates)
{
    SymbolTable *table = &encoder->table;
    *table = (SymbolTable){0};
    for (size_t i = 0; i < COUNT_OF(encoder->long_matches); i++) {
        encoder->long_symbols[i] = 1;
        encoder->long_masks[i] = encoder->long_matches[i] = 0;
    }
    Match by_byte[256];
    for (size_t i = 0; i < COUNT_OF(by_byte); i++)
        by_byte[i] = match_of(SYMBOL_ESCAPE, 2, 1);
    by_byte[encoder->end_mark] = match_of(SYMBOL_ESCAPE, 0, SYMBOLS_GAP);

    unsigned count = 0;
    FOR_EACH (candidate, candidates) {
        size_t slot = long_slot(candidate->symbol);
        if (count == SYMBOL_ESCAPE || (candidate->length > 2 && encoder->long_matches[slot]) ||
            memchr(&candidate->symbol, encoder->end_mark, candidate->length))
            continue;
        if (candidate->length > 2) {
            encoder->long_symbols[slot] = candidate->symbol;
            encoder->long_masks[slot] = mask_of(candidate->length);
            encoder->long_matches[slot] = match_of(count, 1, candidate->length);
        } else if (candidate->length == 1) {
            by_byte[candidate->symbol] = match_of(count, 1, 1);
        }
        table->symbols[count] = candidate->symbol;
        table->lengths[count++] = (uint8_t)candidate->length;
    }
    for (size_t second = 0; second < 256; second++)
        memcpy(encoder->by_pair + second * 256, by_byte, sizeof by_byte);
    for (unsigned code = 0; code < count; code++)
        if (table->lengths[code] == 2)
            encoder->by_pair[table->symbols[code]] = match_of(code, 1, 2);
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
        size_t match = match_within(encoder, text, at), length = match_length(match);
        unsigned byte = ESCAPED + (uint8_t)text.data[at];
        unsigned token = (uint8_t)match == SYMBOL_ESCAPE ? byte : (uint8_t)match;
        counts->alone[token]++;
        counts->alone[byte] += length > 1;
        if (before < TOKENS) {
            count_pair(counts, before, token);
            if (length > 1)
                count_pair(counts, before, byte);
        }
        size += match_size(match);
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

/* The highest, among equals: UTF-8 never has 255. */
static uint8_t rarest_byte(Str sample)
{
    uint32_t counts[256] = {0};
    for (size_t i = 0; i < sample.length; i++)
        counts[(uint8_t)sample.data[i]]++;
    size_t rarest = 0;
    for (size_t byte = 1; byte < COUNT_OF(counts); byte++)
        rarest = counts[byte] <= counts[rarest] ? byte : rarest;
    return (uint8_t)rarest;
}

const SymbolEncoder *symbols_train(const char *sample, const uint32_t *ends, size_t count, Arena *arena)
{
    SymbolEncoder *encoder = arena_alloc(arena, sizeof *encoder);
    ArenaMark mark = arena_mark(arena);
    Counts *counts = arena_alloc(arena, sizeof *counts);
    encoder->end_mark = rarest_byte((Str){sample, count > 0 ? ends[count - 1] : 0});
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

/* ---- Encoding ---- */

/* Writes the byte after the code in any case, where it stays only after an escape. */
static ALWAYS_INLINE uint8_t *emit(uint8_t *out, size_t match, char byte)
{
    out[0] = (uint8_t)match;
    out[1] = (uint8_t)byte;
    return out + match_size(match);
}

static void encode_unmarked(const SymbolEncoder *encoder, const char *text, const uint32_t *ends,
                            size_t count, uint8_t *out, uint32_t *out_ends)
{
    uint8_t *next = out;
    for (size_t row = 0, at = 0; row < count; out_ends[row++] = (uint32_t)(next - out))
        while (at < ends[row]) {
            size_t match = match_within(encoder, (Str){text, ends[row]}, at);
            next = emit(next, match, text[at]);
            at += match_length(match);
        }
}

/* Where a row begins among the marked strings, each of which is followed by a gap that begins with the mark.
 */
static size_t marked_start(const uint32_t *ends, size_t row)
{
    return row ? ends[row - 1] + row * SYMBOLS_GAP : 0;
}

static void mark_ends(const char *text, const uint32_t *ends, size_t count, uint8_t mark, char *marked)
{
    for (size_t row = 0, start = 0; row < count; start = ends[row++], marked += SYMBOLS_GAP) {
        for (size_t at = start; at < ends[row]; at += SYMBOLS_OVERREAD)
            memcpy(marked + at, text + at, SYMBOLS_OVERREAD);
        marked[ends[row]] = (char)mark;
    }
}

/* Works through a share of the marked strings, writing to its own part of the output. */
typedef struct {
    char *in;
    uint8_t *out;
} Cursor;

/* Each step notes the low half of `out` over the input that it has passed. The step after a mark is a whole
 * gap further on, so the mark's note survives, and says where that string's output ends. */
static ALWAYS_INLINE char *note_at(char *in)
{
    return in + 1 - SYMBOLS_GAP;
}

static ALWAYS_INLINE void advance(const SymbolEncoder *encoder, Cursor *cursor)
{
    uint64_t word = word_at(cursor->in);
    size_t match = longest_match(encoder, word);
    memcpy(note_at(cursor->in), &(uint32_t){(uint32_t)(uintptr_t)cursor->out}, SYMBOLS_GAP);
    cursor->out = emit(cursor->out, match, (char)word);
    cursor->in += match_length(match);
}

/* Each step waits on the one before, so the cursors take turns until one is near its limit. */
static void advance_together(const SymbolEncoder *encoder, Cursor *cursors, const Cursor *limits)
{
    for (;;) {
        size_t steps = SIZE_MAX;
        for (size_t i = 0; i < CURSORS; i++)
            steps = MIN(steps, (size_t)(limits[i].in - cursors[i].in) / SYMBOL_BYTES);
        if (steps == 0)
            return;
        static_assert(CURSORS == 4, "each cursor has a name, to keep it in registers");
        Cursor a = cursors[0], b = cursors[1], c = cursors[2], d = cursors[3];
        while (steps-- > 0) {
            advance(encoder, &a);
            advance(encoder, &b);
            advance(encoder, &c);
            advance(encoder, &d);
        }
        cursors[0] = a, cursors[1] = b, cursors[2] = c, cursors[3] = d;
    }
}

void symbols_encode(const SymbolEncoder *encoder, const char *text, const uint32_t *ends, size_t count,
                    uint8_t *out, uint32_t *out_ends)
{
    size_t bytes = count > 0 ? ends[count - 1] : 0;
    if (bytes == 0 || memchr(text, encoder->end_mark, bytes)) {
        encode_unmarked(encoder, text, ends, count, out, out_ends);
        return;
    }
    char *marked = (char *)out + 2 * marked_start(ends, count);
    mark_ends(text, ends, count, encoder->end_mark, marked);
    Cursor firsts[CURSORS + 1], cursors[CURSORS];
    for (size_t i = 0; i <= CURSORS; i++) {
        size_t at = marked_start(ends, count * i / CURSORS);
        firsts[i] = (Cursor){marked + at, out + 2 * at};
    }
    memcpy(cursors, firsts, sizeof cursors);
    advance_together(encoder, cursors, firsts + 1);

    uint32_t size = 0;
    for (size_t i = 0; i < CURSORS; i++) {
        Cursor cursor = cursors[i];
        while (cursor.in < firsts[i + 1].in)
            advance(encoder, &cursor);
        memmove(out + size, firsts[i].out, (size_t)(cursor.out - firsts[i].out));
        for (size_t row = count * i / CURSORS; row < count * (i + 1) / CURSORS; row++) {
            memcpy(&out_ends[row], note_at(marked + ends[row] + row * SYMBOLS_GAP), SYMBOLS_GAP);
            out_ends[row] -= (uint32_t)(uintptr_t)firsts[i].out - size;
        }
        size += (uint32_t)(cursor.out - firsts[i].out);
    }
}
