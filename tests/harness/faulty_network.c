/* Preloaded into a daemon by faulty_network.py. While the daemon is cut off, whatever reaches its sockets is
 * thrown away, so its links fall silent and no new one gets past its handshake. */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The test changes it while the daemon runs. */
typedef struct {
    _Atomic int cut;
    _Atomic int spared_port;                /* connections to it still work */
    _Atomic bool cut_ports[UINT16_MAX + 1]; /* connections to these do not, even while the rest do */
} Links;

static Links *links;

__attribute__((constructor)) static void map_links(void)
{
    const char *path = getenv("FAULTY_NETWORK");
    links = mmap(NULL, sizeof *links, PROT_READ, MAP_SHARED, open(path ? path : "", O_RDONLY), 0);
    if (links == MAP_FAILED)
        abort();
}

static bool is_cut(int fd)
{
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof peer;
    if (!links || getpeername(fd, (struct sockaddr *)&peer, &size) != 0 || peer.sin_family != AF_INET)
        return false;
    uint16_t port = ntohs(peer.sin_port);
    return links->cut_ports[port] || (links->cut && port != links->spared_port);
}

static ssize_t unless_cut(int fd, ssize_t got)
{
    if (got <= 0 || !is_cut(fd))
        return got;
    errno = EAGAIN;
    return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
ssize_t read(int fd, void *data, size_t size)
{
    return unless_cut(fd, syscall(SYS_read, fd, data, size));
}

ssize_t recv(int fd, void *data, size_t size, int flags)
{
    return unless_cut(fd, syscall(SYS_recvfrom, fd, data, size, flags, NULL, NULL));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
