/* fe/console/console.h: the frontend's HTTP port: health checks, metrics and the console. On the loop. */
#pragma once
#include "fe/frontend.h"

typedef struct Console Console;

/* At start-up, once the frontend has its other parts. Fails with ERR_IO if the port is taken. */
MUST_USE Status console_start(Frontend *frontend, Console **out, Error *err);

/* Before those parts stop. NULL is fine. */
void console_stop(Console *console);
