pace_sleep_library = static_library('pace-sleep', 'calibrate.c', 'sleep.c',
  dependencies: common_dep, gnu_symbol_visibility: 'hidden', pic: true)
pace_sleep_dep = declare_dependency(link_with: pace_sleep_library, dependencies: common_dep)
pace_headers = files('budget.h', 'calibrate.h', 'embed.h', 'frequency.h', 'mode_clock.h', 'pace.h',
  'plan.h', 'policy.h', 'sleep.h')

pace_library = static_library('pace-core',
  'batcher.c', 'budget.c', 'counters.c', 'frequency.c', 'instance.c', 'lane.c',
  'loop.c', 'mode_clock.c', 'plan.c', 'queue.c', 'waiter.c',
  'policies/auto.c', 'policies/backoff.c', 'policies/busy.c', 'policies/dpdk_pmgmt.c',
  'policies/grout.c', 'policies/interrupt.c', 'policies/l3fwd_power.c', 'policies/metronome.c',
  'policies/ovs_sleep.c', 'policies/vpp_adaptive.c',
  dependencies: [pace_sleep_dep, dpdk_dep], gnu_symbol_visibility: 'hidden', pic: true,
)
pace_dep = declare_dependency(link_with: pace_library, dependencies: [pace_sleep_dep, dpdk_dep])

libpace = shared_library('pace',
  'preload/account.c', 'preload/poller.c', 'preload/ports.c', 'preload/rounds.c',
  link_whole: pace_library,
  dependencies: [pace_sleep_dep, dpdk_dep],
  gnu_symbol_visibility: 'hidden',
  soversion: '0',
  install: true,
)
shared_module('pace-preload', 'preload/shim.c',
  c_args: '-DPACE_SONAME="libpace.so.0"',
  include_directories: root_include,
  dependencies: [dpdk_dep.partial_dependency(compile_args: true), cc.find_library('dl')],
  gnu_symbol_visibility: 'hidden',
  install: true,
)
install_headers('pace.h')
import('pkgconfig').generate(
  name: 'pace',
  description: 'A DPDK receive loop that waits for packets by a policy',
  libraries: ['-L${libdir}', '-lpace'],
  requires: 'libdpdk',
)

if build_tests
  foreach name, extra : {
    'auto': [],
    'loop': cc.find_library('rte_net_ring', dirs: libdpdk.get_variable('libdir')),
    'parts': declare_dependency(sources: 'preload/rounds.c'),
    'policies': [],
    'rivals': declare_dependency(link_args: '-Wl,--wrap=pace_frequency_step_down,' +
      '--wrap=pace_frequency_step_up,--wrap=pace_frequency_highest'),
  }
    test('pace-' + name, executable('test-pace-' + name, 'tests/test_' + name + '.c',
      dependencies: [pace_dep, cmocka_dep, extra],
    ), timeout: 120)
  endforeach
endif
