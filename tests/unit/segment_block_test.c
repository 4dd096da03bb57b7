/* Blocks read back as they were written: every width, layout, length and instruction set. */
#include "storage/segment/block.h"
#include "storage/segment/block_encode.h"
#include "tests/unit/test.h"

static const uint32_t lengths[] = {1, 2, 7, 8, 9, 63, 64, 65, 511, 513, 1000, BLOCK_ROWS - 1, BLOCK_ROWS};

/* The block as a segment would hold it. */
static const BlockHeader *store(BlockHeader header, Buffer *chunk, Arena *arena)
{
    BlockHeader *block = arena_lines(arena, sizeof header + chunk->length + STRIPE_BYTES);
    *block = header;
    block->data += sizeof header;
    memcpy(block + 1, chunk->data, chunk->length);
    buffer_free(chunk);
    return block;
}

/* All rows, then about a half, then a few. */
static BlockRows some_rows(const BlockHeader *block, unsigned round, uint64_t *seed, uint16_t *list)
{
    if (round == 0)
        return block_all_rows(block);
    uint32_t count = 0;
    for (uint16_t row = 0; row < block->rows; row++)
        if (row == block->rows - 1 || random_next(seed) % (round == 1 ? 2 : 200) == 0)
            list[count++] = row;
    return (BlockRows){block, list, count};
}

static void make_integers(Layout layout, unsigned bits, uint32_t rows, uint64_t *seed, int64_t *values)
{
    uint64_t factor = bits < 50 && bits % 3 == 0 ? 600 : 1, mask = bits ? UINT64_MAX >> (64 - bits) : 0,
             offset = 0;
    uint64_t base = bits > 60 ? (uint64_t)INT64_MIN : bits % 2 ? (uint64_t)-100 : 0;
    for (size_t i = 0; i < rows; i++) {
        if (layout == LAYOUT_DELTAS)
            offset += (mask >> 13) + (random_next(seed) % 64 == 0);
        else if (layout == LAYOUT_PACKED || random_next(seed) % 4 == 0)
            offset = random_next(seed) & mask;
        values[i] = (int64_t)(base + factor * offset);
    }
}

static void expect_integers(const BlockHeader *block, const int64_t *values, const uint8_t *nulls,
                            uint64_t *seed)
{
    static i128 out[BLOCK_ROWS + BLOCK_OVERRUN];
    uint8_t out_nulls[BLOCK_ROWS + BLOCK_OVERRUN];
    uint16_t list[BLOCK_ROWS];
    for (unsigned round = 0; round < 3; round++) {
        BlockRows rows = some_rows(block, round, seed, list);
        Lane narrowest = lane_for_range(block->min, block->max);
        Lane lane =
            random_next(seed) % 2 ? narrowest : narrowest + random_next(seed) % (INTEGER_LANES - narrowest);
        block_read_integers(rows, lane, out);
        block_read_nulls(rows, out_nulls);
        for (size_t i = 0; i < rows.count; i++) {
            size_t row = rows.rows ? rows.rows[i] : i;
            bool null = nulls && nulls[row];
            if (out_nulls[i] != null || (!null && lane_get(lane, out, i) != values[row]))
                fail_msg("row %zu of %d, layout %d, %d bits", row, block->rows, block->layout, block->bits);
        }
    }
}

static void integers_round_trip(void **state)
{
    (void)state;
    uint64_t seed = 1;
    bool used[LAYOUT_WIDE][OFFSET_LANES] = {0};
    for (unsigned trial = 0; trial < 65 * LAYOUT_WIDE * COUNT_OF(lengths); trial++) {
        Arena arena = {0};
        Buffer chunk = {0};
        int64_t values[BLOCK_ROWS];
        uint8_t mask[BLOCK_ROWS + MEMORY_PADDING];
        uint32_t rows = lengths[trial / 65 / LAYOUT_WIDE];
        make_integers(trial / 65 % LAYOUT_WIDE, trial % 65, rows, &seed, values);
        for (size_t i = 0; i < rows; i++)
            mask[i] = random_next(&seed) % 3 == 0;
        const uint8_t *nulls = random_next(&seed) % 4 == 0 ? mask : NULL;

        isa_active = random_next(&seed) % (isa_supported() + 1);
        BlockHeader header =
            block_encode_integers(arena_copy(&arena, values, rows * sizeof *values), nulls, rows, &chunk);
        const BlockHeader *block = store(header, &chunk, &arena);
        used[block->layout][block->lane] = true;
        for (isa_active = ISA_BASE; isa_active <= isa_supported(); isa_active++)
            expect_integers(block, values, nulls, &seed);
        isa_active = isa_supported();
        arena_free(&arena);
    }
    assert_null(memchr(used, false, sizeof used));
}

static void a_common_factor_and_a_steady_rise_cost_nothing(void **state)
{
    (void)state;
    int64_t values[BLOCK_ROWS];
    Buffer chunk = {0};
    for (size_t i = 0; i < BLOCK_ROWS; i++)
        values[i] = 1000000 + (int64_t)(hash_u64(i) % 16) * 100;
    assert_int_equal(block_encode_integers(values, NULL, BLOCK_ROWS, &chunk).bits, 4);
    assert_int_equal(chunk.length, BLOCK_ROWS / 2);
    for (size_t i = 0; i < BLOCK_ROWS; i++)
        values[i] = 7 * (int64_t)i;
    assert_int_equal(block_encode_integers(values, NULL, BLOCK_ROWS, &chunk).bits, 0);
    assert_int_equal(chunk.length, BLOCK_ROWS / 2);
    buffer_free(&chunk);
}

/* Mostly words; `noise` adds bytes that no symbol covers. */
static JoinedTexts make_texts(uint32_t rows, bool noise, uint64_t *seed, Arena *arena)
{
    static const char *const words[] = {"the ", "quick ", "\xff\xff", "packages", "a", "regular accounts "};
    Buffer bytes = {0};
    uint32_t *ends = arena_array(arena, uint32_t, rows);
    for (size_t i = 0; i < rows; ends[i++] = (uint32_t)bytes.length) {
        for (size_t count = i == 5 ? 3000 : random_next(seed) % 6; count > 0; count--) {
            buffer_append_str(&bytes, str_of(words[random_next(seed) % COUNT_OF(words)]));
            if (noise && random_next(seed) % 4 == 0)
                buffer_append_byte(&bytes, (uint8_t)(random_next(seed) % 2 ? random_next(seed) : 0));
        }
    }
    return (JoinedTexts){.bytes = buffer_finish(&bytes, arena).data, .ends = ends, .rows = rows};
}

static void expect_texts(const BlockHeader *block, const SymbolTable *symbols, JoinedTexts texts,
                         uint64_t *seed, Arena *arena)
{
    Error err;
    uint16_t list[BLOCK_ROWS];
    Text *out = arena_array(arena, Text, BLOCK_ROWS);
    for (unsigned round = 0; round < 3; round++) {
        BlockRows rows = some_rows(block, round, seed, list);
        assert_ok(block_read_texts(rows, symbols, arena, out, &err));
        for (size_t i = 0; i < rows.count; i++) {
            size_t row = rows.rows ? rows.rows[i] : i, start = row ? texts.ends[row - 1] : 0;
            Text expected = text_of(texts.bytes + start, texts.ends[row] - start);
            assert_true(text_equal(&expected, &out[i]));
        }
    }
}

static void texts_round_trip(void **state)
{
    (void)state;
    uint64_t seed = 2;
    Arena arena = {0};
    JoinedTexts sample = make_texts(1000, false, &seed, &arena);
    const SymbolEncoder *trained = symbols_train(sample.bytes, sample.ends, sample.rows, &arena);
    assert_non_null(trained);
    for (unsigned trial = 0; trial < 8 * COUNT_OF(lengths); trial++) {
        const SymbolEncoder *symbols = trial & 1 ? trained : NULL;
        bool noise = trial & 2, random_access = trial & 4;
        JoinedTexts texts = make_texts(lengths[trial / 8], noise, &seed, &arena);
        Buffer chunk = {0};
        const BlockHeader *block =
            store(block_encode_texts(texts, symbols, random_access, &chunk), &chunk, &arena);
        expect_texts(block, symbols ? symbols_table(symbols) : NULL, texts, &seed, &arena);
        if (symbols && !noise && texts.rows > 8)
            assert_true(block->max * 4 < block->text_bytes);
    }
    arena_free(&arena);
}

static void random_bytes_are_not_compressed(void **state)
{
    (void)state;
    Arena arena = {0};
    uint64_t seed = 3, words[2049];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = random_next(&seed);
    assert_null(symbols_train((const char *)words, (uint32_t[]){sizeof words - SYMBOL_BYTES}, 1, &arena));
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_round_trip),
        cmocka_unit_test(a_common_factor_and_a_steady_rise_cost_nothing),
        cmocka_unit_test(texts_round_trip),
        cmocka_unit_test(random_bytes_are_not_compressed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
