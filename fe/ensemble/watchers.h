/* fe/ensemble/watchers.h: those who want to hear of a change among the frontends. On the loop. */
#pragma once

/* Its owner embeds it, and sets `changed`, which may remove it. A list is its first, or NULL. */
typedef struct EnsembleWatcher {
    void (*changed)(struct EnsembleWatcher *watcher);
    struct EnsembleWatcher *next;
} EnsembleWatcher;

static inline void watchers_add(EnsembleWatcher **list, EnsembleWatcher *watcher)
{
    watcher->next = *list;
    *list = watcher;
}

/* One that is not in the list is fine. */
static inline void watchers_remove(EnsembleWatcher **list, EnsembleWatcher *watcher)
{
    while (*list && *list != watcher)
        list = &(*list)->next;
    if (*list)
        *list = watcher->next;
}

static inline void watchers_tell(EnsembleWatcher *list)
{
    for (EnsembleWatcher *watcher = list, *next; watcher; watcher = next) {
        next = watcher->next;
        watcher->changed(watcher);
    }
}
