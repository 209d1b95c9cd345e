pace_sleep_dep = declare_dependency(
  link_with: static_library('pace-sleep', 'sleep.c',
    dependencies: common_dep, gnu_symbol_visibility: 'hidden', pic: true),
  dependencies: common_dep,
)

pace_library = static_library('pace-core',
  'batcher.c', 'calibrate.c', 'counters.c', 'frequency.c', 'instance.c', 'lane.c', 'loop.c',
  'plan.c', 'queue.c', 'waiter.c',
  'policies/backoff.c', 'policies/busy.c', 'policies/interrupt.c', 'policies/metronome.c',
  dependencies: [pace_sleep_dep, dpdk_dep], gnu_symbol_visibility: 'hidden', pic: true,
)
pace_dep = declare_dependency(link_with: pace_library, dependencies: [pace_sleep_dep, dpdk_dep])
