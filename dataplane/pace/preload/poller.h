/* Paces the threads of someone else's program, from an Rx callback on each of its queues. */
#ifndef PACE_PRELOAD_POLLER_H
#define PACE_PRELOAD_POLLER_H

#include "pace/waiter.h"

/* Reads the PACE_* variables, and measures the waits before any thread spins. Interrupts need ports
 * that pace sees being configured and stopped. Like the next two, it ends the program if the
 * variables cannot be followed. */
void pace_pollers_load(bool with_interrupts);
/* Once the EAL is up. */
void pace_pollers_start(void);
void pace_pollers_check(const struct pace_queue *queues, unsigned count);
const struct pace_plan *pace_pollers_plan(void);

/* After each poll by the calling thread, which may wait in here. Returns whether the thread's
 * queues have just changed. */
bool pace_poller_note(const struct pace_queue *queue, uint16_t count, uint16_t asked);

/* An rte_rx_callback_fn, whose argument is the struct pace_queue. */
uint16_t pace_poller_after_poll(uint16_t port, uint16_t queue_id, struct rte_mbuf *packets[],
                                uint16_t count, uint16_t asked, void *queue);

/* Once this returns, no thread touches a queue again before it has polled it. */
void pace_pollers_forget_queues(void);

#endif
