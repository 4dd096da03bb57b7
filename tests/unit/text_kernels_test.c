/* The loader's fast paths may pass a value up, but must never disagree with the general code. */
#include "sql/types/convert.h"
#include "sql/types/utf8.h"
#include "storage/load/text/column.h"
#include "tests/unit/test.h"

enum { ROWS = 3000 };

/* One of the samples, with some of its bytes changed, added or dropped. */
static void append_mutant(Buffer *out, const char *const *samples, size_t count, uint64_t *seed)
{
    static const char noise[] = "0123456789012345678901234567890123456789-.: Te+/\xc3";
    for (const char *at = samples[random_next(seed) % count]; *at; at++) {
        uint64_t choice = random_next(seed) % 40;
        if (choice < 4)
            buffer_append_byte(out, (uint8_t)noise[random_next(seed) % (sizeof noise - 1)]);
        if (choice == 0 || choice > 4)
            buffer_append_byte(out, (uint8_t)*at);
    }
}

static void check_column(Type type, Cells cells)
{
    Arena arena = {0};
    uint8_t keep[ROWS];
    memset(keep, 1, sizeof keep);
    Column column = {.type = type, .nullable = true};
    Vector vector = column_from_cells(&column, cells, &(ValueRules){.strict = true}, keep, &arena);
    size_t kept = 0;
    for (uint32_t row = 0; row < ROWS; row++) {
        Str cell = cell_at(&cells, row);
        Value expected = {.null = true};
        bool blank = !type_is_text(type) && (str_trim(cell).length == 0 || str_equal(cell, STR("\\N")));
        bool good = blank || value_parse(type, cell, &expected) == CONVERTED;
        if (keep[row] != good || (good && value_compare(type, vector_value(&vector, row), expected) != 0))
            fail_msg("%s: '%.*s'", type_name(type).text, STR_ARG(cell));
        kept += good;
    }
    assert_in_range(kept, 20, ROWS);
    arena_free(&arena);
}

static void conversions_agree_with_value_parse(void **state)
{
    (void)state;
    static const char *const samples[] = {"1",
                                          "-128",
                                          "0.07",
                                          "-21168.23",
                                          "2147483647",
                                          "-9223372036854775808",
                                          "18446744073709551616",
                                          "0.1234567890123456789",
                                          "9007199254740993",
                                          "123456.78901234567",
                                          "123456789012345678901234.5",
                                          "0.026133829443181673",
                                          "1.3483550141763836e-09",
                                          "-5.25E+2",
                                          "9999999999999999999e-27",
                                          "0e-25",
                                          "true",
                                          "false",
                                          "2024-02-29",
                                          "0000-01-01",
                                          "9999-12-31 23:59:59",
                                          "1969-12-31T10:00:00.123",
                                          "2000-10-10 10:10:10.123456"};
    const Type types[] = {type_of(TYPE_BOOLEAN),    type_of(TYPE_TINYINT),   type_of(TYPE_INT),
                          type_of(TYPE_BIGINT),     type_of(TYPE_LARGEINT),  type_decimal(7, 2),
                          type_decimal(18, 9),      type_decimal(38, 25),    type_of(TYPE_FLOAT),
                          type_of(TYPE_DOUBLE),     type_of(TYPE_DATE),      type_of(TYPE_DATETIME),
                          {TYPE_DATETIME, 0, 3, 0}, {TYPE_VARCHAR, 0, 0, 13}};
    uint64_t seed = 1;
    for (Isa isa = ISA_BASE; isa <= isa_supported(); isa++) {
        isa_active = isa;
        Buffer text = {0};
        for (size_t row = 0; row < ROWS; row++) {
            append_mutant(&text, samples, row == 0 ? 1 : COUNT_OF(samples),
                          &seed); /* a short first cell tries every path */
            buffer_append_byte(&text, row % 3 ? ',' : '\n');
        }
        static uint32_t starts[1 + ROWS + 64];
        assert_int_equal(
            text_kernels()->find_delimiters(buffer_str(&text), (Delimiters){',', '\n', 0, true}, starts + 1),
            ROWS);
        assert_int_equal(text_kernels()->count_byte(buffer_str(&text), '\n'), ROWS / 3);
        for (size_t i = 0; i < COUNT_OF(types); i++)
            check_column(types[i], (Cells){text.data, starts, 1, ROWS, 1, 0});
        buffer_free(&text);
    }
}

/* Mostly good CSV, with the odd byte changed. */
/* A NULL, or up to 21 digits, with a point anywhere. */
static void append_number_or_null(Buffer *out, uint64_t *seed)
{
    uint64_t kind = random_next(seed) % 8, count = 1 + random_next(seed) % 21, point = random_next(seed) % 32;
    if (kind < 2) {
        buffer_append_str(out, kind ? STR("\\N") : STR(""));
        return;
    }
    buffer_append_str(out, kind == 2 ? STR("-") : STR(""));
    for (uint64_t i = 0; i < count; i++)
        buffer_printf(out, "%s%d", i == point ? "." : "",
                      kind == 3 && i < 2 ? 0 : (int)(random_next(seed) % 10));
}

static void numbers_of_every_length_convert_among_nulls(void **state)
{
    (void)state;
    const Type types[] = {type_of(TYPE_DOUBLE), type_of(TYPE_FLOAT), type_of(TYPE_BIGINT),
                          type_decimal(38, 12)};
    uint64_t seed = 1;
    for (Isa isa = ISA_BASE; isa <= isa_supported(); isa++) {
        isa_active = isa;
        Buffer text = {0};
        uint32_t starts[1 + ROWS] = {0};
        for (size_t row = 0; row < ROWS; row++) {
            append_number_or_null(&text, &seed);
            buffer_append_byte(&text, '\n');
            starts[row + 1] = (uint32_t)text.length;
        }
        for (size_t i = 0; i < COUNT_OF(types); i++)
            check_column(types[i], (Cells){text.data, starts, 1, ROWS, 1, 0});
        buffer_free(&text);
    }
}

static void append_csv(Buffer *out, uint64_t *seed)
{
    static const char *const fields[] = {
        "", "a", "\"\"", "\"a,b\"", "\"line\nbreak\"", "a longer field", "\"a\"\"b\""};
    static const char *const ends[] = {",", ",", "\n", "\r\n"};
    for (size_t count = 1 + random_next(seed) % 30; count > 0; count--) {
        buffer_append_str(out, str_of(fields[random_next(seed) % COUNT_OF(fields)]));
        buffer_append_str(out, str_of(ends[random_next(seed) % COUNT_OF(ends)]));
    }
    if (random_next(seed) % 2)
        out->data[random_next(seed) % out->length] = "\"\r\n,x"[random_next(seed) % 5];
}

static void quotes_are_followed_as_the_general_reader_does(void **state)
{
    (void)state;
    Syntax syntax = syntax_of((TextFormat){.separator = STR(","), .terminator = STR("\n"), .enclose = '"'});
    Delimiters delimiters = {',', '\n', '"', true};
    uint64_t seed = 3;
    size_t well_formed = 0;
    for (int trial = 0; trial < 6000; trial++) {
        isa_active = (Isa)(trial % ((int)isa_supported() + 1));
        Buffer buffer = {0};
        append_csv(&buffer, &seed);
        Str text = buffer_str(&buffer);
        Quoting quoting = text_kernels()->check_quoting(text, delimiters);
        size_t at = 0, fields = 0;
        for (Record record; quoting.well_formed; at += record.length) {
            record = syntax_read_record(&syntax, str_slice(text, at, text.length), NULL);
            assert_int_not_equal(record.state, RECORD_STRAY_QUOTE);
            if (record.state == RECORD_UNFINISHED)
                break;
            fields += MAX(record.fields, (size_t)1);
        }
        uint32_t starts[1000];
        assert_true(!quoting.well_formed || quoting.records_length == at);
        assert_int_equal(text_kernels()->find_delimiters(str_slice(text, 0, at), delimiters, starts), fields);
        well_formed += quoting.well_formed;
        buffer_free(&buffer);
    }
    assert_in_range(well_formed, 3000, 5500);
}

static void utf8_is_checked_as_utf8proc_does(void **state)
{
    (void)state;
    static const uint8_t edges[] = {0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1,
                                    0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5};
    uint64_t seed = 2;
    for (int trial = 0; trial < 100000; trial++) {
        isa_active = (Isa)(trial % ((int)isa_supported() + 1));
        char bytes[140] = {0};
        size_t at = trial % 2 ? random_next(&seed) % 130 : 0, count = 1 + random_next(&seed) % 4;
        for (size_t i = 0; i < count; i++)
            bytes[at + i] = (char)edges[random_next(&seed) % (i ? 8 : sizeof edges)];
        Str text = {bytes, at + count + random_next(&seed) % 4};
        assert_int_equal(text_kernels()->is_utf8(text), utf8_valid_prefix(text) == text.length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(conversions_agree_with_value_parse),
                                       cmocka_unit_test(numbers_of_every_length_convert_among_nulls),
                                       cmocka_unit_test(quotes_are_followed_as_the_general_reader_does),
                                       cmocka_unit_test(utf8_is_checked_as_utf8proc_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
