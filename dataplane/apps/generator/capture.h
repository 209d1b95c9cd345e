/* A pcap file held in memory as what replay keeps of each frame: time, size, flow and payload. */
#ifndef POLLBENCH_GENERATOR_CAPTURE_H
#define POLLBENCH_GENERATOR_CAPTURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

struct capture_frame {
    double position; /* its time, in units of the capture's mean gap */
    uint64_t flow;   /* a hash of its addresses and ports, which chooses a test flow */
    uint32_t payload_offset;
    uint16_t payload_bytes; /* as captured, which may be fewer than were sent */
    uint16_t size;          /* with the FCS, and grown to hold a stamp */
    bool ipv6;
    bool tcp;
};

struct capture {
    struct capture_frame *frames;
    size_t count;
    uint8_t *payloads;
    size_t payload_bytes;
    double span_ns;     /* from its first frame to its last */
    uint64_t skipped;   /* not UDP or TCP over IP, or oversize */
    uint64_t oversize;  /* larger than the link takes */
    uint64_t largest;   /* of those, with the FCS */
    uint64_t truncated; /* kept, with zeroes for the payload that was not captured */
};

int capture_read(struct capture *capture, const char *path, unsigned max_size,
                 struct pb_error *error);
/* Returns how many five-tuples it has. Its frames are then out of order. */
uint64_t capture_sort_flows(struct capture *capture);
void capture_free(struct capture *capture);

#endif
