/* A UDP echo server on plain blocking sockets, which leaves receiving to the kernel. */
#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/control.h"
#include "common/counter.h"
#include "common/options.h"
#include "common/report.h"

#define MAX_THREADS 64
/* About as many small datagrams as a deep NIC ring holds. */
#define BUFFER_BYTES (2 << 20)

static const char HELP[] =
    "Usage: pollbench-echo [--port=N] [--threads=N] [--busy-poll-ns=N] [--prefer-busy-poll=1]\n"
    "Echoes UDP over IPv4 and IPv6. Requests and replies are JSON lines on standard input and\n"
    "output. Choose its CPUs with taskset.\n\n"
    "  --port=N          0 picks a free one (9)\n"
    "  --threads=N       each has a socket of its own, and flows are hashed over them (1)\n"
    "  --busy-poll-ns=N  poll the device for this long before blocking: SO_BUSY_POLL (0)\n"
    "  --prefer-busy-poll=1  keep the softirq off the device meanwhile: SO_PREFER_BUSY_POLL (0)\n";

enum counter {
    RX_PACKETS,
    TX_PACKETS,
    DROPS_SEND_FAILED,
    DROPS_SOCKET_FULL,
    COUNTERS,
};

static const char *const COUNTER_NAMES[COUNTERS] = {"rx_packets", "tx_packets", "drops_send_failed",
                                                    "drops_socket_full"};

struct worker {
    _Alignas(64) int fd;
    uint64_t live[COUNTERS];
    uint64_t at_mark[COUNTERS];
};

struct server {
    uint16_t port;
    int busy_poll_us;
    bool prefers_busy_poll;
    unsigned threads;
    struct worker workers[MAX_THREADS];
};

static void *keep_echoing(void *context)
{
    struct worker *worker = context;
    char data[UINT16_MAX];
    for (;;) {
        struct sockaddr_storage peer;
        struct sockaddr *address = (struct sockaddr *)&peer;
        socklen_t length = sizeof(peer);
        ssize_t size = recvfrom(worker->fd, data, sizeof(data), 0, address, &length);
        if (size < 0)
            continue;
        pb_counter_add(&worker->live[RX_PACKETS], 1);
        bool sent = sendto(worker->fd, data, (size_t)size, 0, address, length) == size;
        pb_counter_add(&worker->live[sent ? TX_PACKETS : DROPS_SEND_FAILED], 1);
    }
    return NULL;
}

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value));
}

/* One IPv6 socket serves both families. A kernel without IPv6 gets an IPv4 one. */
static int open_socket(struct server *server, struct pb_error *error)
{
    /* The port is at the same place in both kinds of address, and the wildcard is all zeroes. */
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(server->port)};
    socklen_t length = sizeof(address);
    int fd = socket(AF_INET6, SOCK_DGRAM, 0);
    if (fd >= 0) {
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    } else {
        address.sin6_family = AF_INET;
        fd = socket(AF_INET, SOCK_DGRAM, 0);
    }
    if (fd < 0)
        return pb_fail_lab(error, "raise the limit on open files", "no socket: %s",
                           strerror(errno));

    /* Only root may pass net.core.rmem_max. */
    if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES) < 0)
        set_option(fd, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);
    set_option(fd, SOL_SOCKET, SO_REUSEPORT, server->threads > 1);
    if (set_option(fd, SOL_SOCKET, SO_BUSY_POLL, server->busy_poll_us) < 0 && server->busy_poll_us)
        return pb_fail_lab(error, "run as root, on a kernel with CONFIG_NET_RX_BUSY_POLL",
                           "cannot busy-poll the socket: %s", strerror(errno));
    if (server->prefers_busy_poll && set_option(fd, SOL_SOCKET, SO_PREFER_BUSY_POLL, 1) < 0)
        return pb_fail_lab(error, "run as root, on Linux 5.11 or later",
                           "cannot prefer busy polling: %s", strerror(errno));
    if (bind(fd, (struct sockaddr *)&address, length) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) < 0)
        return pb_fail_lab(error, "choose a free port, above 1023 unless you are root",
                           "cannot listen on UDP port %u: %s", server->port, strerror(errno));
    server->port = ntohs(address.sin6_port);
    return fd;
}

static uint64_t read_counter(const struct worker *worker, enum counter counter)
{
    if (counter != DROPS_SOCKET_FULL)
        return pb_counter_read(&worker->live[counter]);
    uint32_t info[SK_MEMINFO_VARS] = {0};
    socklen_t length = sizeof(info);
    getsockopt(worker->fd, SOL_SOCKET, SO_MEMINFO, info, &length);
    return info[SK_MEMINFO_DROPS];
}

static int mark(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request, (void)reply, (void)error;
    struct server *server = context;
    for (struct worker *w = server->workers; w < server->workers + server->threads; w++)
        for (enum counter counter = 0; counter < COUNTERS; counter++)
            w->at_mark[counter] = read_counter(w, counter);
    return 0;
}

static int counters(void *context, const json_t *request, json_t *reply, struct pb_error *error)
{
    (void)request, (void)error;
    const struct server *server = context;
    for (const struct worker *w = server->workers; w < server->workers + server->threads; w++)
        for (enum counter counter = 0; counter < COUNTERS; counter++) {
            uint64_t grown = read_counter(w, counter) - w->at_mark[counter];
            /* The kernel's counter wraps at 32 bits. */
            pb_report_count(reply, COUNTER_NAMES[counter],
                            counter == DROPS_SOCKET_FULL ? (uint32_t)grown : grown);
        }
    return 0;
}

static int start(struct server *server, struct pb_options *options, struct pb_error *error)
{
    server->port = (uint16_t)pb_option_uint(options, "port", 9, 0, UINT16_MAX);
    server->threads = (unsigned)pb_option_uint(options, "threads", 1, 1, MAX_THREADS);
    uint64_t busy_poll_ns = pb_option_uint(options, "busy-poll-ns", 0, 0, PB_NS_PER_S);
    server->busy_poll_us = (int)((busy_poll_ns + 999) / 1000);
    server->prefers_busy_poll = pb_option_bool(options, "prefer-busy-poll", false);
    if (pb_options_finish(options, error) < 0)
        return -1;

    for (struct worker *w = server->workers; w < server->workers + server->threads; w++) {
        w->fd = open_socket(server, error);
        if (w->fd < 0)
            return -1;
        pthread_t thread;
        int failure = pthread_create(&thread, NULL, keep_echoing, w);
        if (failure != 0)
            return pb_fail_lab(error, "ask for fewer threads", "cannot start a thread: %s",
                               strerror(failure));
    }
    return 0;
}

int main(int argc, char *argv[])
{
    if (pb_help_wanted(argc, argv))
        return fputs(HELP, stdout) == EOF;
    pb_control_open();

    static struct server server;
    struct pb_error error = {0};
    struct pb_options *options = pb_options_from_words(argc - 1, argv + 1, &error);
    if (options == NULL || start(&server, options, &error) < 0)
        pb_control_fail(&error);
    pb_options_free(options);

    pb_control_send("ready", json_pack("{s:i}", "port", server.port));
    const struct pb_command commands[] = {{"mark", mark}, {"counters", counters}, {NULL, NULL}};
    pb_control_serve(commands, &server);
    return EXIT_SUCCESS;
}
