"""Calls to compare with MySQL: each is a template, and the arguments to put in it in every combination."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calls:
    template: str
    arguments: tuple[list[str], ...]


def calls(templates: str, *arguments: list[str]) -> list[Calls]:
    return [Calls(template.strip(), arguments) for template in templates.split(";")]


def unary(names: str, arguments: list[str]) -> list[Calls]:
    return [Calls(name + "({})", (arguments,)) for name in names.split()]


def texts(*values: str) -> list[str]:
    return [f"'{value}'" for value in values] + ["NULL"]


def words(text: str) -> list[str]:
    return text.split()


TEXT = texts("", "a", "abc", "  two words  ", "Ünï€ødé 😀!", "a,b,,c", "xxabcabcxx", "it''s \\\\",
             "A text of more than 12 bytes")
PART = texts("", "a", "bc", "x", ",", "€", " ")
COUNT = words("-100 -3 -1 0 1 2 3 11 100 NULL")
INTEGER = words("0 1 -1 5 15 -15 25 255 12345 -98765 2147483648 9007199254740993 NULL")
NATURAL = words("0 1 6 255 12345 4294967295 4294967296 9223372036854775807 NULL")
DECIMAL = words("0.0 0.5 -0.5 1.45 2.5 -2.55 99.995 -0.001 1234567.891 123456789012345678901234.5678")
REAL = words("0e0 1e0 -1e0 0.3e0 -0.7e0 2e0 10e0 123.456e0 1e-20 NULL")
PLACES = words("-30 -2 -1 0 1 2 5 NULL")
DAYS = ["1000-01-01", "1969-12-31", "2000-01-01", "2000-02-29", "2008-12-29", "2010-01-03", "2016-01-01", "2018-12-31",
        "2023-01-01", "2024-01-31", "2024-03-22", "2024-12-29", "9999-12-31"]
DATE = [f"DATE '{day}'" for day in DAYS]
DATETIME = [f"TIMESTAMP '{moment}'" for moment in (
    "1969-12-31 23:59:59", "2000-02-29 00:00:00", "2024-01-31 12:00:01", "2024-02-29 12:00:00.5",
    "2037-10-13 07:08:09.123456")]
MOMENT = DATE + DATETIME + texts("2024-05-06", "2024-05-06 07:08:09", "2023-02-29", "soon") + ["20240506"]
TIME = texts("00:00:00", "10:05:03", "23:59:59", "-01:02:03", "272:59:59", "12:00:00.25")
UNIT = words("MICROSECOND SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR")
COMPOUND = words("SECOND_MICROSECOND MINUTE_SECOND HOUR_MINUTE HOUR_SECOND DAY_HOUR DAY_MINUTE DAY_SECOND "
                 "DAY_MICROSECOND YEAR_MONTH")
ZONE = texts("+00:00", "-03:30", "+14:00", "nowhere")
PATTERN = texts("a", "^a.c$", "[b-c]+", "\\\\w+", "(a)(b)?", "€.", "\\\\s{2}", "z")
DOCUMENT = texts('{"a": 1, "b": [1.5, "x", null, {"c": true}], "k k": "é\\\\n"}', "[0.1, [2, 3]]", '"s"', "7", "{}")
PATH = texts("$", "$.a", "$.b[1]", "$.b[last].c", "$[0]", "$[1][*]", "$.*", '$."k k"', "$.none", "$.b[2]")

CALLS = [
    *unary("length bit_length char_length lower upper reverse trim ltrim rtrim ascii ord quote hex crc32 to_base64",
           TEXT + ["12.50", "DATE '2024-01-02'"]),
    *calls("left({}, {}); right({}, {}); substring({}, {}); repeat({}, {}); elt({1}, {0}, 'b')", TEXT, COUNT),
    *calls("substring({} FROM {} FOR {})", TEXT, COUNT, COUNT),
    *calls("insert({}, {}, {}, 'é')", TEXT, words("-1 0 1 2 4 100 NULL"), COUNT),
    *calls("concat({}, {}); concat_ws('-', {}, {}, 1); instr({}, {}); position({1} IN {0}); strcmp({}, {});"
           "find_in_set({1}, {0}); replace({}, {}, '<>'); field({1}, {0}, 'a'); greatest({}, {}); least({}, {});"
           "trim(BOTH {1} FROM {0}); trim(LEADING {1} FROM {0}); trim(TRAILING {1} FROM {0})", TEXT, PART),
    *calls("substring_index({}, {}, {}); lpad({0}, {2}, {1}); rpad({0}, {2}, {1})", TEXT, PART, COUNT),
    *calls("locate({1}, {0}, {2})", TEXT, PART[1:], COUNT),
    *calls("space({}); sha2('abc', {} + 256)", COUNT),
    *calls("sha2('abc', {})", words("0 224 384 512")),
    *calls("hex(unhex({0})); hex(from_base64({0}))",
           texts("", "4", "41", "c3A9", "4G", "YWJj", "YQ==", "YQ", "YW Jj", "Y*Jj")),
    *calls("char({}, 39, NULL, 16706)", words("65 NULL")),
    *calls("{} REGEXP {}; regexp_like({}, {}, 'i'); regexp_substr({}, {}); regexp_instr({}, {});"
           "regexp_substr({}, {}, 1, 2); regexp_instr({}, {}, 1, 2, 1); regexp_replace({}, {}, '<$0>');"
           "regexp_replace({}, {}, '', 1, 2)", TEXT[1:], PATTERN),
    *unary("abs sign floor ceil round", INTEGER + DECIMAL + REAL),
    *calls("round({}, {}); truncate({}, {}); format({}, {})", INTEGER + DECIMAL + REAL, PLACES),
    *unary("sqrt exp ln log log2 log10 sin cos tan asin acos atan degrees radians", REAL + DECIMAL[:8]),
    *calls("log({}, {}); atan2({}, {}); greatest({}, {}, 1); least({}, {}, 1.5)", REAL, REAL),
    *calls("pow({}, {})", words("1 2 0.5 10 NULL"), COUNT),
    *calls("greatest({}, {}); least({}, {}); {} XOR {}", INTEGER, DECIMAL[:9]),
    *unary("hex bin oct bit_count inet_ntoa", INTEGER + NATURAL),
    *calls("{} & {}; {} | {}; {} ^ {}; {} >> {}", NATURAL, NATURAL),
    *calls("conv({}, {}, {})", texts("", "ff", "-17", "101", "Zz", "12x"),
           words("2 10 16 36 1 37"), words("2 10 -10 36")),
    *calls("inet_aton({})", texts("0.0.0.0", "10.0.5.9", "255.255.255.255", "256.1.1.1", "", "a")),
    *unary("year quarter month day dayofweek weekday dayofyear weekofyear week yearweek dayname monthname "
           "last_day to_days to_seconds date timestamp", MOMENT),
    *unary("hour minute second microsecond time_to_sec time", DATETIME + TIME),
    *calls("week({}, {}); yearweek({}, {})", DATE, words("0 1 2 3 4 5 6 7")),
    *calls("extract({} FROM {})", UNIT + COMPOUND, DATETIME),
    *calls("date_add({}, INTERVAL {} {}); {} - INTERVAL {} {}",
           DATE[1:5] + DATE[9:] + DATETIME, words("-13 1 400 NULL"), UNIT),
    *calls("{} + INTERVAL {} SECOND", DATE[2:4] + DATETIME, words("1.5 -0.25 '3'")),
    *calls("{} + INTERVAL {} {}", DATETIME[2:], texts("5", "1:2", "-1 2", "1 2:3:4", "1 2:3:4.5"), COMPOUND),
    *calls("timestampdiff({}, {}, {})", UNIT, DATE[3:5] + DATETIME, DATE[9:11] + DATETIME),
    *calls("timestampadd({}, 2, {})", UNIT, DATETIME),
    *calls("datediff({}, {}); greatest({}, {})", DATE + DATETIME, DATE[:3] + DATETIME),
    *calls("adddate({}, {}); subdate({}, {})", DATE[1:] + DATETIME, COUNT),
    *calls("timediff({}, {}); addtime({}, {}); subtime({}, {})", TIME, TIME),
    *calls("addtime({}, {}); timestamp({}, {})", DATETIME, TIME),
    *calls("makedate({}, {})", words("5 70 2023 2024 9999 10000 NULL"), words("-1 0 1 60 366 1000")),
    *calls("maketime({}, {}, {})", words("-5 0 100"), words("-1 0 59 60"), words("0 1.5 60")),
    *calls("sec_to_time({0}); from_unixtime({0}); from_unixtime({0}, '%Y %T'); from_days({0} + 730000)",
           words("-1 0 61 86400 NULL")),
    *calls("from_unixtime({})", words("1700000000 1700000000.25 4000000000")),
    *calls("unix_timestamp({})", DATE[:-1] + DATETIME),
    *calls("convert_tz({}, {}, {})", DATETIME[1:], ZONE, ZONE),
    *calls("period_add({}, {})", words("202401 9912 1"), COUNT),
    *calls("period_diff({}, {})", words("202401 9912"), words("202312 6901")),
    *calls("date_format({}, '%{}.')", DATE + DATETIME, list("abcDdefHhIijklMmprSsTUuVvWwXxYy%q")),
    *calls("time_format({}, {})", TIME, texts("%H:%i", "%k %h %I %l %p", "%T.%f", "%W")),
    *calls("str_to_date(date_format({0}, {1}), {1})", DATE + DATETIME,
           texts("%Y-%m-%d %H:%i:%s.%f", "%d/%m/%y", "%W, %M %D %Y %r", "%Y%m%d%H%i", "%Y %j",
                 "%X%V %W", "%x-%v-%w", "%b %e %Y", "%T")),
    *calls("str_to_date({}, '%d/%m/%Y %H:%i')",
           texts("1/2/2024", "30/2/2024", " 1/ 2/24  5:06", "1/2/2024 25:00", "1-2-2024", "1/2", "")),
    *calls("json_extract({}, {}); json_unquote(json_extract({}, {})); json_type(json_extract({}, {}));"
           "json_extract({}, {}, '$.a')", DOCUMENT, PATH),
    *unary("json_length json_valid json_quote", DOCUMENT),
    *unary("json_valid json_quote", TEXT),
]

# Where Bulkhead differs on purpose: the call, MySQL's answer, Bulkhead's, and why.
DIFFERENCES = [
    ("round(2.5e0)", "2", "3", "halves go away from zero for every type, as in Doris"),
    ("~0", "18446744073709551615", "-1", "there are no unsigned types, as in Doris"),
    ("abs('12abc')", "12", None, "text that is only partly a number is NULL, as in Doris"),
    ("year('24-01-02')", "2024", None, "a year of two digits could be a day, so it is not guessed"),
    ("str_to_date('2024-03', '%Y-%m')", None, "2024-03-01", "a missing day is the first, as in Doris"),
    ("sec_to_time(4000000)", "838:59:59", None, "a TIME out of range is NULL, not another time"),
    ("length(to_base64(repeat('a', 60)))", "81", "80", "Base64 is not broken into lines, as in Doris"),
    ("regexp_replace('ab', '(a)', '\\\\1\\\\1')", "11b", "aab", "\\1 is a group, as in Doris"),
    ("""json_extract('{"b": 1, "a": 2}', '$')""", '{"a": 2, "b": 1}', '{"b": 1, "a": 2}',
     "JSON is text, and keeps its order"),
    ("insert('é', 2, 0, 'x')", "éx", "é", "a position past the end changes nothing, as MySQL has it for ASCII"),
    ("inet_aton('127.1')", "2130706433", None, "an address has four parts"),
    ("greatest('10', 9)", "9", "10", "text beside a number is a number, as in comparisons"),
]
