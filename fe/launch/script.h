/* fe/launch/script.h: runs statements as root, through the frontend's own sessions. */
#pragma once
#include "fe/frontend.h"
#include "sql/base/list.h"

typedef LIST(Str) Script;

/* On the loop, which it serves until the statements have run or one has failed. None may return rows. */
MUST_USE Status script_run(Frontend *frontend, Script script, Error *err);
