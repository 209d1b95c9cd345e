/* Writes the frames of a window to a file, for a DUT that replays them from memory. */
#ifndef POLLBENCH_GENERATOR_WRITE_PCAP_H
#define POLLBENCH_GENERATOR_WRITE_PCAP_H

#include "common/options.h"

/* Takes --write-pcap, --count and the frames' options. Needs no EAL. */
int write_pcap(struct pb_options *options, struct pb_error *error);

#endif
