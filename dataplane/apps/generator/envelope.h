/* What goes around a test frame's IP packet: the user's MAC addresses, VLAN tags and a tunnel. */
#ifndef POLLBENCH_GENERATOR_ENVELOPE_H
#define POLLBENCH_GENERATOR_ENVELOPE_H

#include "apps/generator/headers.h"
#include "common/options.h"

#define VXLAN_BYTES (ETHERNET_BYTES + IPV4_BYTES + UDP_BYTES + 8)
#define ENVELOPE_MAX_BYTES (MAX_TAGS * VLAN_BYTES + VXLAN_BYTES)

struct envelope {
    /* For each side, the first of its stations' addresses. A count of 0 leaves it to the port. */
    uint64_t macs[2];
    uint32_t mac_counts[2];
    uint16_t tags[MAX_TAGS]; /* the outer one first */
    unsigned tag_count;
    bool tunnel;
    uint32_t vni;
    uint8_t tunnel_ends[2][2][4]; /* for each direction, source and destination */
    unsigned bytes;               /* that it adds to a frame */
};

static inline bool envelope_has_macs(const struct envelope *envelope)
{
    return envelope->mac_counts[0] > 0 || envelope->mac_counts[1] > 0;
}

int envelope_read(struct envelope *envelope, struct pb_options *options, struct pb_error *error);
/* Leaves mac as it is if that side has none of its own. */
void envelope_station(const struct envelope *envelope, unsigned side, uint32_t flow, uint8_t *mac);
/* Writes the tags behind a frame's addresses, and returns where its EtherType goes. */
uint8_t *envelope_tag(const struct envelope *envelope, uint8_t *frame);
/* The plain frame begins at data + envelope->bytes, and length is that of the whole. */
void envelope_wrap(const struct envelope *envelope, unsigned direction, uint32_t flow,
                   uint8_t *data, unsigned length);

#endif
