#include "apps/generator/packet_sockets.h"

#include <linux/if_packet.h>
#include <sys/socket.h>

#define MAX_SOCKETS 8
#define HIGHEST_FD 1024
/* With the usual 200 kB, frames would wait in our ring whenever the DUT holds a few jumbo ones. */
#define SEND_BUFFER_BYTES (128 << 20)

static int sockets[MAX_SOCKETS];
static unsigned socket_count;

void packet_sockets_adopt(void)
{
    for (int fd = 0; fd < HIGHEST_FD && socket_count < MAX_SOCKETS; fd++) {
        int domain = 0;
        socklen_t bytes = sizeof(domain);
        if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &bytes) < 0 || domain != AF_PACKET)
            continue;
        setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){SEND_BUFFER_BYTES}, sizeof(int));
        sockets[socket_count++] = fd;
    }
}

uint64_t packet_sockets_dropped(void)
{
    static uint64_t dropped; /* reading the kernel's counter clears it */
    for (unsigned i = 0; i < socket_count; i++) {
        struct tpacket_stats stats;
        socklen_t bytes = sizeof(stats);
        if (getsockopt(sockets[i], SOL_PACKET, PACKET_STATISTICS, &stats, &bytes) == 0)
            dropped += stats.tp_drops;
    }
    return dropped;
}
