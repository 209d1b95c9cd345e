/* DPDK's vhost library adds its listening socket to a thread that may already be in a poll of one
 * second, and does not wake it. A client would wait out that second. */
#ifndef POLLBENCH_COMMON_VHOST_WAKE_H
#define POLLBENCH_COMMON_VHOST_WAKE_H

/* Interrupts that poll with SIGURG, for which it installs an empty handler. */
void pb_vhost_wake(void);

#endif
