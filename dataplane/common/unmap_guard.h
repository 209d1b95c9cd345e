/* Keeps a peer that goes away from taking this program with it.
 *
 * When its peer disconnects, DPDK's memif driver marks the port as down and unmaps the rings from
 * its interrupt thread, without waiting for a thread that is in the middle of a burst. So this
 * program supplies munmap itself, and holds that thread back until every lcore is between bursts.
 */
#ifndef POLLBENCH_COMMON_UNMAP_GUARD_H
#define POLLBENCH_COMMON_UNMAP_GUARD_H

/* An lcore enters before it uses a port, and again between bursts; it leaves before it blocks. */
void pb_unmap_guard_enter(void);
void pb_unmap_guard_leave(void);

#endif
