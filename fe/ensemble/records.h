/* fe/ensemble/records.h: what the frontends keep in etcd. These are stored forms, which README.md lists. Any
 * thread; a call that takes a deadline blocks. */
#pragma once
#include "fe/catalog/replication.h"
#include "fe/ensemble/ensemble.h"
#include "proto/etcd/etcd.h"

enum { ENSEMBLE_FORMAT = 1 };

#define KEYS_OF_STATE STR("state/")
#define KEY_CHARTER STR("state/charter")
#define KEY_HEAD STR("state/head")
#define KEY_FLOOR STR("state/floor")
#define KEY_LEADER STR("state/leader")
#define KEY_VACANT STR("state/vacant")
#define KEYS_OF_SEATS "state/seats/"
#define KEYS_OF_PRESENCE "state/present/"
#define KEYS_OF_LOG "log/"
#define KEYS_OF_PARTS "parts/"

Str numbered_key(const char *folder, uint64_t number, Arena *arena); /* they sort as their numbers do */

/* Written once, when the log is founded. */
typedef struct {
    uint32_t catalog_format;
    uint64_t cluster, log;
    uint64_t first_epoch; /* revisions begin again in a new etcd, and epochs must not */
    uint64_t founder;     /* its directory's identity */
} Charter;

/* What a frontend says of itself while its lease lasts. */
typedef struct {
    LogPosition durable; /* it will never need the log before this */
    bool follows;        /* it keeps up, and so could lead */
} Presence;

/* A frontend's place in the roster. */
typedef struct {
    Colleague colleague;
    uint64_t identity; /* of its directory */

    int64_t modified, lease; /* these three are not stored with it */
    Presence presence;
} Seat;

/* The state of the ensemble at one revision. */
typedef struct {
    Arena arena;
    bool founded; /* if not, the rest is zero */
    Charter charter;
    LogPosition head, floor; /* the log runs from the second to the first */
    uint32_t leader;
    int64_t leader_key, leader_lease; /* the first is the revision that made it */
    int64_t vacated;                  /* if not 0, when the last leader left with no promise outstanding */
    LIST(Seat) seats;                 /* in order of id */
} Survey;

/* Linearizable. The caller frees the arena either way. Fails with ERR_INVALID under another token or
 * format. */
MUST_USE Status survey_take(Etcd *etcd, Str token, int64_t deadline, Survey *out, Error *err);
const Seat *survey_seat(const Survey *survey, uint32_t id); /* or NULL */

/* Each writes or reads one value. */
typedef void ValueCodec(Codec *codec, void *value);
ValueCodec charter_codec, seat_codec, presence_codec, position_codec, frontend_id_codec, log_entry_codec;

/* A value starts with its format. With a token, the rest is encrypted and authenticated. */
Str value_write(ValueCodec *code, const void *value, Str token, Arena *arena);
MUST_USE Status value_read(Str bytes, ValueCodec *code, Str token, Arena *arena, void *out, Error *err);

#define UNSEALED ((Str){0})

static inline Str position_value(LogPosition position, Arena *arena)
{
    return value_write(position_codec, &position, UNSEALED, arena);
}
