/* What the generator does with pcap files when it has no port. */
#ifndef POLLBENCH_GENERATOR_WRITE_PCAP_H
#define POLLBENCH_GENERATOR_WRITE_PCAP_H

#include "common/options.h"

/* Writes a window's frames, for a DUT that replays them from memory. Takes --write-pcap, --count
 * and the frames' options. */
int write_pcap(struct pb_options *options, struct pb_error *error);
/* Prints, as JSON, what would be sent of the capture --describe-pcap. Takes --max-frame-bytes. */
int describe_pcap(struct pb_options *options, struct pb_error *error);

#endif
