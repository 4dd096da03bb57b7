/* sql/base/error.h: errors are return values. The failing site writes the message and callers add
 * context. An Error belongs to one thread at a time. */
#pragma once
#include "sql/base/base.h"

/* The values are MySQL's error numbers, so a status reaches the client as it is. */
typedef enum {
    OK = 0,
    ERR_DATABASE_EXISTS = 1007,
    ERR_DROP_UNKNOWN_DATABASE = 1008,
    ERR_IO = 1030,
    ERR_CORRUPT = 1034,
    ERR_MEMORY = 1041,
    ERR_TOO_MANY_CONNECTIONS = 1040,
    ERR_HANDSHAKE = 1043,
    ERR_DATABASE_DENIED = 1044,
    ERR_LOGIN_DENIED = 1045,
    ERR_NO_DATABASE = 1046,
    ERR_UNKNOWN_COMMAND = 1047,
    ERR_NULL_VALUE = 1048,
    ERR_UNKNOWN_DATABASE = 1049,
    ERR_TABLE_EXISTS = 1050,
    ERR_BAD_TABLE = 1051,
    ERR_AMBIGUOUS = 1052,
    ERR_SHUTDOWN = 1053,
    ERR_UNKNOWN_COLUMN = 1054,
    ERR_NOT_GROUPED = 1055,
    ERR_NAME_TOO_LONG = 1059,
    ERR_DUPLICATE_COLUMN = 1060,
    ERR_SYNTAX = 1064,
    ERR_EMPTY_QUERY = 1065,
    ERR_DUPLICATE_ALIAS = 1066,
    ERR_BAD_DEFAULT = 1067,
    ERR_UNKNOWN_KEY_COLUMN = 1072,
    ERR_UNKNOWN_CONNECTION = 1094,
    ERR_KILL_DENIED = 1095,
    ERR_NO_TABLES = 1096,
    ERR_BAD_DATABASE_NAME = 1102,
    ERR_BAD_TABLE_NAME = 1103,
    ERR_INVALID = 1105, /* a refusal that MySQL has no number for */
    ERR_COLUMN_TWICE = 1110,
    ERR_MISPLACED_AGGREGATE = 1111,
    ERR_UNKNOWN_CHARSET = 1115,
    ERR_TOO_MANY_TABLES = 1116,
    ERR_TOO_MANY_COLUMNS = 1117,
    ERR_UNKNOWN_USER = 1133,
    ERR_VALUE_COUNT = 1136,
    ERR_REGEXP = 1139,
    ERR_NO_SUCH_GRANT = 1141,
    ERR_TABLE_DENIED = 1142,
    ERR_UNKNOWN_TABLE = 1146,
    ERR_LOCAL_INFILE_OFF = 1148,
    ERR_PACKET_TOO_LARGE = 1153,
    ERR_UNAVAILABLE = 1158, /* a peer is gone or silent; another replica may do */
    ERR_BAD_COLUMN_NAME = 1166,
    ERR_OUTCOME_UNKNOWN = 1180, /* the change may or may not have been committed */
    ERR_UNKNOWN_VARIABLE = 1193,
    ERR_LOCK_WAIT = 1205,
    ERR_ARGUMENT = 1210,
    ERR_DEADLOCK = 1213,
    ERR_SET_COLUMN_COUNT = 1222,
    ERR_USER_LIMIT = 1226,
    ERR_PRIVILEGE_NEEDED = 1227,
    ERR_VARIABLE_VALUE = 1231,
    ERR_UNSUPPORTED = 1235,
    ERR_READ_ONLY_VARIABLE = 1238,
    ERR_OPERAND_COLUMNS = 1241,
    ERR_SUBQUERY_ROWS = 1242,
    ERR_UNKNOWN_PREPARED = 1243,
    ERR_DERIVED_ALIAS = 1248,
    ERR_TOO_FEW_FIELDS = 1261,
    ERR_TOO_MANY_FIELDS = 1262,
    ERR_OUT_OF_RANGE = 1264,
    ERR_NOT_LEADER = 1290, /* nothing was committed; the frontend that leads may do it */
    ERR_BAD_VALUE = 1292,
    ERR_CANNOT_PREPARE = 1295,
    ERR_VAULT = 1296, /* a storage vault cannot be read, and another backend would do no better */
    ERR_UNKNOWN_TIME_ZONE = 1298,
    ERR_NOT_UTF8 = 1300,
    ERR_RESULT_TOO_LARGE = 1301,
    ERR_UNKNOWN_FUNCTION = 1305,
    ERR_CANCELLED = 1317,
    ERR_WRONG_OBJECT = 1347,
    ERR_VIEW_COLUMN_COUNT = 1353,
    ERR_VIEW_INVALID = 1356,
    ERR_NO_DEFAULT = 1364,
    ERR_BAD_FIELD = 1366,
    ERR_USER_OPERATION = 1396,
    ERR_TOO_LONG = 1406,
    ERR_NO_CURSOR = 1421,
    ERR_BAD_PRECISION = 1426,
    ERR_VIEW_RECURSIVE = 1462,
    ERR_TOO_DEEP = 1473,
    ERR_ARGUMENT_COUNT = 1582,
    ERR_OVERFLOW = 1690,
    ERR_PROTOCOL = 1835,
    ERR_TIMEOUT = 3024,
    ERR_TYPE = 3064,
    ERR_UNKNOWN_ROLE = 3523,
    ERR_UNKNOWN_WINDOW = 3579,
    ERR_WINDOW_FRAME = 3586,
    ERR_MISPLACED_WINDOW = 3593,
    ERR_COLOCATE = 5063,
} Status;

typedef struct {
    Status status;
    char message[1020];
} Error;

extern const Error NO_ERROR;

/* Returns any status but OK, so use it only with nothing to release. */
#define TRY(call)              \
    do {                       \
        Status tried = (call); \
        if (tried != OK)       \
            return tried;      \
    } while (0)

PRINTF_LIKE(3) void error_set(Error *err, Status status, const char *format, ...);

/* Records an error and yields its status. A macro, so that analysers see that it is never OK. */
#define fail(err, status, ...) (error_set(err, status, __VA_ARGS__), (Status)(status))

/* As fail(ERR_IO), with the text of errno after the message. */
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), ERR_IO)
PRINTF_LIKE(2) void error_set_errno(Error *err, const char *format, ...);

/* Puts "context: " before the message and returns the error's status. */
PRINTF_LIKE(2) Status error_context(Error *err, const char *format, ...);
