/* The addresses of test traffic, shared by the generator and by tables that must pass it.
 *
 * The two sides of a test are 198.18.0.0/16 and 198.19.0.0/16 (RFC 2544), or 2001:2::/64 and
 * 2001:2:0:8000::/64 (RFC 5180). Direction 0 goes from side 0 to side 1. Direction 1 has the same
 * flows with addresses and ports swapped.
 */
#ifndef POLLBENCH_COMMON_TEST_FLOWS_H
#define POLLBENCH_COMMON_TEST_FLOWS_H

#include <stdint.h>
#include <string.h>

#define PB_TEST_MAX_FLOWS 1000000
#define PB_TEST_HOSTS 65000
#define PB_TEST_FIRST_PORT 1024
#define PB_TEST_SERVICE_PORT 9

/* In host byte order. A host is the low 16 bits of an address on its side. */
struct pb_test_flow {
    uint16_t src_host;
    uint16_t dst_host;
    uint16_t src_port;
    uint16_t dst_port;
};

static inline struct pb_test_flow pb_test_flow(uint32_t index, unsigned direction)
{
    uint16_t host = (uint16_t)(1 + index % PB_TEST_HOSTS);
    uint16_t port = (uint16_t)(PB_TEST_FIRST_PORT + index / PB_TEST_HOSTS);
    if (direction == 0)
        return (struct pb_test_flow){host, host, port, PB_TEST_SERVICE_PORT};
    return (struct pb_test_flow){host, host, PB_TEST_SERVICE_PORT, port};
}

/* In host byte order. The source's side is the direction, and the destination's is the other. */
static inline uint32_t pb_test_ipv4(unsigned side, uint16_t host)
{
    return UINT32_C(0xc6120000) | side << 16 | host;
}

static inline void pb_test_ipv6(unsigned side, uint16_t host, uint8_t address[16])
{
    const uint8_t bytes[16] = {
        0x20, 0x01, 0x00, 0x02, [6] = side ? 0x80 : 0, [14] = host >> 8, [15] = host & 0xff,
    };
    memcpy(address, bytes, sizeof(bytes));
}

#endif
