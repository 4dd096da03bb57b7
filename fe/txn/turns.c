/* A turn joins all of its tablets' lines in one step, so every line agrees on who came first. */
#include "fe/txn/turns.h"
#include <stdlib.h>
#include <sys/queue.h>

struct Place {
    Turn *turn;
    uint64_t tablet;
    TAILQ_ENTRY(Place) link;
};
typedef TAILQ_HEAD(Line, Place) Line;

static void lease_ended(Timer *timer)
{
    turn_end(CONTAINER_OF(timer, Turn, lease));
}

static void grant(Turn *turn)
{
    turn->lease.fire = lease_ended;
    timer_start(turn->loop, &turn->lease, turn->lease_micros);
    turn->granted(turn);
}

static void join_line(Turn *turn, Place *place, uint64_t tablet)
{
    Line *line = id_map_get(&turn->turns->lines, tablet);
    turn->waiting_for += line != NULL;
    if (!line) {
        line = heap_new(sizeof *line);
        TAILQ_INIT(line);
        id_map_put(&turn->turns->lines, tablet, line);
    }
    *place = (Place){.turn = turn, .tablet = tablet};
    TAILQ_INSERT_TAIL(line, place, link);
}

void turn_ask(Turn *turn, Ids tablets, int64_t lease_micros)
{
    turn_end(turn);
    turn->lease_micros = lease_micros;
    turn->waiting_for = 0;
    turn->place_count = tablets.count;
    turn->places = heap_new(tablets.count * sizeof *turn->places);
    for (size_t i = 0; i < tablets.count; i++)
        join_line(turn, &turn->places[i], tablets.items[i]);
    if (turn->waiting_for == 0)
        grant(turn);
}

static void leave_line(Turns *turns, Place *place)
{
    Line *line = id_map_get(&turns->lines, place->tablet);
    bool was_first = TAILQ_FIRST(line) == place;
    TAILQ_REMOVE(line, place, link);
    if (TAILQ_EMPTY(line)) {
        id_map_remove(&turns->lines, place->tablet);
        free(line);
    } else if (was_first && --TAILQ_FIRST(line)->turn->waiting_for == 0) {
        grant(TAILQ_FIRST(line)->turn);
    }
}

void turn_end(Turn *turn)
{
    timer_stop(turn->loop, &turn->lease);
    for (size_t i = 0; i < turn->place_count; i++)
        leave_line(turn->turns, &turn->places[i]);
    free(turn->places);
    turn->places = NULL;
    turn->place_count = 0;
}
