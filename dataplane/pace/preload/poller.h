/* Paces the threads of someone else's program, from an Rx callback on each of its queues. */
#ifndef PACE_PRELOAD_POLLER_H
#define PACE_PRELOAD_POLLER_H

#include "pace/waiter.h"

/* Reads the PACE_* variables. Like the next call, it ends the program if they cannot be followed.
 */
void pace_pollers_start(void);
void pace_pollers_check(const struct pace_queue *queues, unsigned count);
const struct pace_plan *pace_pollers_plan(void);

/* An rte_rx_callback_fn, whose argument is the struct pace_queue. */
uint16_t pace_poller_after_poll(uint16_t port, uint16_t queue_id, struct rte_mbuf *packets[],
                                uint16_t count, uint16_t asked, void *queue);

/* No waiter comes or goes during the call. */
void pace_pollers_with_waiters(void (*use)(struct pace_waiter *const waiters[], unsigned count,
                                           void *context),
                               void *context);

/* Once this returns, no thread touches a queue again before it has polled it. */
void pace_pollers_forget_queues(void);

#endif
