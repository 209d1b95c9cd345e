/* What ethdev does not tell about a driver, from the sources of DPDK 22.11 and 25.11. */
#ifndef POLLBENCH_COMMON_DRIVERS_H
#define POLLBENCH_COMMON_DRIVERS_H

#include <rte_ethdev.h>
#include <stdbool.h>
#include <string.h>

/* Whether imissed counts the frames that find an Rx ring full. */
enum pb_missed {
    PB_MISSED_PERHAPS, /* as its firmware and its hypervisor allow */
    PB_MISSED_ALWAYS,
    PB_MISSED_NEVER,
};

struct pb_driver {
    const char *name;
    enum pb_missed missed;
    bool in_software; /* it has no device, and no vector code that rounds a burst down */
    bool no_wire;     /* its speed is made up */
    bool copies;      /* its rings hold no mbufs */
    bool shares_ring; /* its Tx ring is its peer's Rx ring */
    bool any_length;  /* it states 1518 bytes, but carries whatever fits its buffers */
    /* It takes any ring size, and uses that of the device. */
    bool hides_ring_size;
    /* While a queue's interrupt is off, it does not write back the last few descriptors. */
    bool holds_back_frames;
    /* It frees sent buffers all at once, when fewer than tx_free_thresh slots are not yet sent. */
    bool frees_at_once;
    /* rte_eth_read_clock gives the host's time, not that of its Rx timestamps. */
    bool reads_host_clock;
    /* The extended statistics that count drops which imissed leaves out. */
    const char *other_drops[3];
};

/* One that is not listed is taken for a NIC's. */
static inline const struct pb_driver *pb_driver_of(uint16_t port)
{
#define SOFTWARE .in_software = true, .no_wire = true, .missed = PB_MISSED_NEVER
    static const struct pb_driver other = {.name = ""};
    static const struct pb_driver known[] = {
        {"net_memif", SOFTWARE, .copies = true, .shares_ring = true, .any_length = true},
        {"net_vhost", SOFTWARE, .copies = true, .shares_ring = true},
        {"net_virtio_user", SOFTWARE, .shares_ring = true, .frees_at_once = true},
        {"net_pcap", SOFTWARE, .copies = true},
        {"net_null", SOFTWARE, .copies = true},
        {"net_af_packet", SOFTWARE, .copies = true, .any_length = true},
        {"net_ring", SOFTWARE},
        {"net_tap", SOFTWARE},
        {"net_af_xdp", PB_MISSED_ALWAYS, .in_software = true, .no_wire = true},
        {"net_virtio", PB_MISSED_NEVER, .no_wire = true, .hides_ring_size = true,
         .frees_at_once = true},
        {"net_e1000_igb_vf", .missed = PB_MISSED_NEVER},
        {"net_ixgbe_vf", .missed = PB_MISSED_NEVER},
        {"net_e1000_em", .missed = PB_MISSED_ALWAYS},
        {"net_iavf", .missed = PB_MISSED_ALWAYS},
        {"net_i40e", PB_MISSED_ALWAYS, .holds_back_frames = true},
        {"net_ice", PB_MISSED_ALWAYS, .reads_host_clock = true},
        {"mlx5_pci", .other_drops = {"rx_phy_discard_packets"}},
        {"net_ena", .other_drops = {"pps_allowance_exceeded", "bw_in_allowance_exceeded",
                                    "bw_out_allowance_exceeded"}},
    };
#undef SOFTWARE
    struct rte_eth_dev_info info;
    bool named = rte_eth_dev_info_get(port, &info) == 0 && info.driver_name != NULL;
    for (size_t i = 0; named && i < RTE_DIM(known); i++) {
        if (strcmp(info.driver_name, known[i].name) == 0)
            return &known[i];
    }
    return &other;
}

#endif
