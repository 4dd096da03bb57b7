/* Zone files are TZif (RFC 8536): a list of transitions, then a POSIX TZ rule for all later years. */
#include "sql/types/time_zone.h"
#include "sql/base/file.h"
#include "sql/base/list.h"
#include "sql/types/scanner.h"
#include "sql/types/utf8.h"
#include <ctype.h>
#include <pthread.h>

#define ZONE_DIRECTORY "/usr/share/zoneinfo"
enum { ZONE_NAME_MAX = 64, ZONES_MAX = 4096, TZIF_HEADER = 44, TZIF_TYPE = 6, DAY_SECONDS = 86400 };

/* Offsets are indexed by spans of 48 days, from 1901 to 2106. */
enum { SPAN_BITS = 22, SPANS = 1536 };
#define INDEX_START ((int64_t)INT32_MIN)

/* A stretch of time with one offset, in seconds: from `start` to the next period's. */
typedef struct {
    int64_t start;
    int32_t offset;
} Period;

/* A stretch of time in which the offset changes once at most. */
typedef struct {
    int64_t change; /* in microseconds, or SPAN_IRREGULAR if there is more than one */
    int32_t before, after;
} Span;

#define SPAN_IRREGULAR INT64_MIN

/* Mm.w.d/time: weekday d (0 is Sunday) of week w (5 is the last) of month m. */
typedef struct {
    int month, week, weekday;
    int32_t time;
} YearlyChange;

struct ZoneRules {
    Str name;
    LIST(Period) periods; /* never empty; the first starts at INT64_MIN */
    bool has_summer;      /* after the last period's start */
    int32_t winter_offset, summer_offset;
    YearlyChange to_summer, to_winter;
    const Span *spans;
};

static struct {
    pthread_mutex_t lock;
    Arena arena;
    LIST(const ZoneRules *) zones;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* [+-]h[:mm[:ss]] */
static bool scan_seconds(Scanner *in, int32_t *out)
{
    bool negative = !scan_one_of(in, "+") && scan_one_of(in, "-");
    int hours, minutes = 0, seconds = 0;
    if (!scan_number(in, 1, 3, &hours) || (scan_one_of(in, ":") && !scan_number(in, 2, 2, &minutes)) ||
        (scan_one_of(in, ":") && !scan_number(in, 2, 2, &seconds)))
        return false;
    *out = (negative ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    return minutes < 60 && seconds < 60;
}

static bool scan_abbreviation(Scanner *in)
{
    const char *start = in->at;
    bool quoted = scan_one_of(in, "<");
    while (!scan_is_done(in) && (quoted ? !scan_one_of(in, ">") : isalpha((uint8_t)*in->at)))
        in->at++;
    return in->at > start;
}

static bool scan_change(Scanner *in, YearlyChange *change)
{
    change->time = 2 * 3600;
    return scan_word(in, ",M") && scan_number(in, 1, 2, &change->month) && scan_one_of(in, ".") &&
           scan_number(in, 1, 1, &change->week) && scan_one_of(in, ".") &&
           scan_number(in, 1, 1, &change->weekday) &&
           (!scan_one_of(in, "/") || scan_seconds(in, &change->time));
}

/* "CET-1CEST,M3.5.0,M10.5.0/3". Its offsets count westwards. Without yearly changes, the last
 * transition holds for ever. */
static bool scan_footer(Scanner in, ZoneRules *rules)
{
    int32_t west;
    if (!scan_one_of(&in, "\n") || !scan_abbreviation(&in) || !scan_seconds(&in, &west) ||
        !scan_abbreviation(&in))
        return false;
    rules->winter_offset = -west;
    rules->summer_offset = scan_seconds(&in, &west) ? -west : rules->winter_offset + 3600;
    return scan_change(&in, &rules->to_summer) && scan_change(&in, &rules->to_winter);
}

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

typedef struct {
    const char *times, *type_indexes, *types;
    size_t time_count, type_count;
} TzifBlock;

static bool scan_block(Scanner *in, size_t time_size, TzifBlock *block)
{
    enum { UT_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, TIMES, TYPES, CHARACTERS, COUNTS };
    if (in->end - in->at < TZIF_HEADER || memcmp(in->at, "TZif", 4) != 0)
        return false;
    size_t count[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        count[i] = big_endian(in->at + 20 + 4 * i, 4);
    in->at += TZIF_HEADER;
    size_t size = count[TIMES] * (time_size + 1) + count[TYPES] * TZIF_TYPE + count[CHARACTERS] +
                  count[LEAP_SECONDS] * (time_size + 4) + count[STANDARD_FLAGS] + count[UT_FLAGS];
    if (size > (size_t)(in->end - in->at) || count[TYPES] == 0)
        return false;
    const char *indexes = in->at + count[TIMES] * time_size;
    *block = (TzifBlock){in->at, indexes, indexes + count[TIMES], count[TIMES], count[TYPES]};
    in->at += size;
    return true;
}

static bool parse_zone(Str file, Arena *arena, ZoneRules *rules)
{
    Scanner in = scanner_of(file);
    TzifBlock block;
    if (!scan_block(&in, 4, &block) || !scan_block(&in, 8, &block)) /* the first is for 32-bit readers */
        return false;
    LIST_PUSH(arena, &rules->periods, (Period){INT64_MIN, (int32_t)big_endian(block.types, 4)});
    for (size_t i = 0; i < block.time_count; i++) {
        size_t type = (uint8_t)block.type_indexes[i];
        if (type >= block.type_count)
            return false;
        LIST_PUSH(arena, &rules->periods,
                  (Period){(int64_t)big_endian(block.times + 8 * i, 8),
                           (int32_t)big_endian(block.types + TZIF_TYPE * type, 4)});
    }
    rules->has_summer = scan_footer(in, rules);
    return true;
}

/* With no dots, and no slash at the front, a name cannot leave the directory. */
static bool is_zone_name(Str name)
{
    for (size_t i = 0; i < name.length; i++) {
        uint8_t byte = (uint8_t)name.data[i];
        bool starts_part = i == 0 || name.data[i - 1] == '/';
        if (starts_part ? !isupper(byte) : !(isalnum(byte) || (byte && strchr("/_+-", byte))))
            return false;
    }
    return name.length <= ZONE_NAME_MAX;
}

static int64_t change_moment(YearlyChange change, int year, int32_t offset_before)
{
    int32_t first = days_from_civil((Civil){year, change.month, 1});
    int day = (change.weekday + 6 - weekday_of(first) + 7) % 7 + 7 * (change.week - 1);
    if (day >= days_in_month(year, change.month))
        day -= 7;
    return (int64_t)(first + day) * DAY_SECONDS + change.time - offset_before;
}

static Period period_at(const ZoneRules *rules, int64_t second)
{
    size_t low = 0, high = rules->periods.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(rules->periods.items[middle].start <= second ? &low : &high) = middle;
    }
    Period period = rules->periods.items[low];
    if (high < rules->periods.count || !rules->has_summer)
        return period;
    int year = civil_from_days((int32_t)floor_divide(second, DAY_SECONDS)).year;
    for (int y = year - 1; y <= year + 1; y++) {
        Period changes[] = {{change_moment(rules->to_summer, y, rules->winter_offset), rules->summer_offset},
                            {change_moment(rules->to_winter, y, rules->summer_offset), rules->winter_offset}};
        for (size_t i = 0; i < COUNT_OF(changes); i++)
            if (changes[i].start > period.start && changes[i].start <= second)
                period = changes[i];
    }
    return period;
}

/* Takes in a day on either side, which no offset reaches, so that it serves local times too. Of several
 * changes it has the last. */
static Span span_around(const ZoneRules *rules, int64_t first_second, int64_t last_second)
{
    Period first = period_at(rules, first_second - DAY_SECONDS),
           last = period_at(rules, last_second + DAY_SECONDS);
    return (Span){MAX(last.start, first_second - DAY_SECONDS) * MICROS_PER_SECOND, first.offset, last.offset};
}

static const Span *index_spans(const ZoneRules *rules, Arena *arena)
{
    Span *spans = arena_array(arena, Span, SPANS);
    for (int64_t i = 0; i < SPANS; i++) {
        int64_t start = INDEX_START + (i << SPAN_BITS);
        spans[i] = span_around(rules, start, start + (1 << SPAN_BITS));
        if (period_at(rules, spans[i].change / MICROS_PER_SECOND - 1).start > start - DAY_SECONDS)
            spans[i].change = SPAN_IRREGULAR;
    }
    return spans;
}

static const ZoneRules *cached_zone(Str name)
{
    FOR_EACH (zone, cache.zones)
        if (str_equal((*zone)->name, name))
            return *zone;
    if (!is_zone_name(name) || cache.zones.count == ZONES_MAX)
        return NULL;
    Arena scratch = {0};
    ZoneRules read = {0}, *rules = NULL;
    Str path = str_format(&scratch, ZONE_DIRECTORY "/%.*s", STR_ARG(name)), file;
    if (file_read_whole(path.data, &scratch, &file, &(Error){0}) == OK && parse_zone(file, &scratch, &read)) {
        read.name = str_copy(&cache.arena, name);
        read.periods = LIST_COPY(&cache.arena, read.periods);
        read.spans = index_spans(&read, &cache.arena);
        rules = arena_copy(&cache.arena, &read, sizeof read);
        LIST_PUSH(&cache.arena, &cache.zones, rules);
    }
    arena_free(&scratch);
    return rules;
}

static bool parse_offset(Str name, int32_t *offset)
{
    Scanner in = scanner_of(name);
    return (name.data[0] == '+' || name.data[0] == '-') && scan_seconds(&in, offset) && scan_is_done(&in) &&
           *offset > -14 * 3600 && *offset <= 14 * 3600;
}

Status time_zone_find(Str name, TimeZone *out, Error *err)
{
    *out = (TimeZone){0};
    if (name.length == 0 || str_is(name, "UTC") || str_is(name, "SYSTEM") || str_is(name, "Z") ||
        parse_offset(name, &out->offset))
        return OK;
    pthread_mutex_lock(&cache.lock);
    *out = (TimeZone){.rules = cached_zone(name)};
    pthread_mutex_unlock(&cache.lock);
    if (out->rules)
        return OK;
    return fail(err, ERR_UNKNOWN_TIME_ZONE, "Unknown or incorrect time zone: '%.*s'",
                STR_ARG(utf8_head(name, ZONE_NAME_MAX)));
}

/* NULL if the index does not serve that time. */
static ALWAYS_INLINE const Span *span_at(const ZoneRules *rules, int64_t micros)
{
    uint64_t index = (uint64_t)(micros - INDEX_START * MICROS_PER_SECOND) / (MICROS_PER_SECOND << SPAN_BITS);
    return LIKELY(index < SPANS && rules->spans[index].change != SPAN_IRREGULAR) ? &rules->spans[index]
                                                                                 : NULL;
}

/* This and the next choose by masks, since seasons cannot be predicted. */
static ALWAYS_INLINE int64_t to_local(TimeZone zone, int64_t utc)
{
    if (!zone.rules)
        return utc + zone.offset * MICROS_PER_SECOND;
    const Span *span = span_at(zone.rules, utc);
    int32_t offset = span ? span->before + ((span->after - span->before) & -(utc >= span->change))
                          : period_at(zone.rules, floor_divide(utc, MICROS_PER_SECOND)).offset;
    return utc + offset * MICROS_PER_SECOND;
}

static ALWAYS_INLINE int64_t to_utc(TimeZone zone, int64_t local)
{
    if (!zone.rules)
        return local - zone.offset * MICROS_PER_SECOND;
    const Span *indexed = span_at(zone.rules, local);
    int64_t second = floor_divide(local, MICROS_PER_SECOND);
    Span span = indexed ? *indexed : span_around(zone.rules, second, second);
    int64_t early = local - span.before * MICROS_PER_SECOND, late = local - span.after * MICROS_PER_SECOND;
    return early + ((MAX(late, span.change) - early) & -(int64_t)(early >= span.change));
}

int64_t time_zone_to_local(TimeZone zone, int64_t utc)
{
    return to_local(zone, utc);
}

int64_t time_zone_to_utc(TimeZone zone, int64_t local)
{
    return to_utc(zone, local);
}

void time_zone_convert(TimeZone from, TimeZone to, const int64_t *in, int64_t *restrict out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = to_local(to, to_utc(from, in[i]));
}
