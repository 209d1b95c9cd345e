pace_sleep_library = static_library('pace-sleep', 'calibrate.c', 'sleep.c',
  dependencies: common_dep, gnu_symbol_visibility: 'hidden', pic: true)
pace_sleep_dep = declare_dependency(link_with: pace_sleep_library, dependencies: common_dep)
pace_headers = files('budget.h', 'calibrate.h', 'embed.h', 'frequency.h', 'mode_clock.h', 'pace.h',
  'plan.h', 'policy.h', 'probation.h', 'promise.h', 'sleep.h', 'vacation.h', 'wait_meter.h')

pace_library = static_library('pace-core',
  'batcher.c', 'budget.c', 'counters.c', 'frequency.c', 'instance.c', 'lane.c',
  'loop.c', 'mode_clock.c', 'plan.c', 'probation.c', 'promise.c', 'queue.c', 'telemetry.c',
  'vacation.c', 'wait_meter.c', 'waiter.c',
  'policies/auto.c', 'policies/backoff.c', 'policies/busy.c', 'policies/dpdk_pmgmt.c',
  'policies/grout.c', 'policies/interrupt.c', 'policies/l3fwd_power.c', 'policies/metronome.c',
  'policies/ovs_sleep.c', 'policies/vpp_adaptive.c',
  dependencies: [pace_sleep_dep, dpdk_dep], gnu_symbol_visibility: 'hidden', pic: true,
)
pace_dep = declare_dependency(link_with: pace_library, dependencies: [pace_sleep_dep, dpdk_dep])

pace_pollers = files('preload/account.c', 'preload/poller.c', 'preload/rounds.c', 'preload/unseen.c')
libpace = shared_library('pace', pace_pollers, 'preload/ports.c', 'preload/vhost.c',
  link_whole: pace_library,
  dependencies: [pace_sleep_dep, dpdk_dep],
  gnu_symbol_visibility: 'hidden',
  soversion: '0',
  install: true,
)
# For a program that holds DPDK itself, and lends it to this. So the archives are named by path,
# which leaves their DPDK libraries behind. Such a program need not hold the library power.
pace_archives = [pace_library, pace_sleep_library, common_library]
shared_module('pace-static', pace_pollers, 'preload/watch.c', 'frequency.c', 'policies/dpdk_pmgmt.c',
  c_args: '-DPACE_WITHOUT_POWER',
  include_directories: root_include,
  link_args: [pace_archives[0].full_path(), pace_archives[1].full_path(), pace_archives[2].full_path()],
  link_depends: pace_archives,
  dependencies: [dpdk_dep.partial_dependency(compile_args: true), jansson_dep, math_dep, threads_dep,
    cc.find_library('dl')],
  gnu_symbol_visibility: 'hidden',
  install: true,
)
shared_module('pace-preload', 'preload/shim.c', 'preload/signals.c',
  include_directories: root_include,
  dependencies: [dpdk_dep.partial_dependency(compile_args: true), cc.find_library('dl'), threads_dep],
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
    'parts': declare_dependency(sources: ['preload/rounds.c', 'preload/unseen.c']),
    'policies': [],
    'rivals': declare_dependency(link_args: '-Wl,--wrap=pace_frequency_step_down,' +
      '--wrap=pace_frequency_step_up,--wrap=pace_frequency_highest'),
  }
    test('pace-' + name, executable('test-pace-' + name, 'tests/test_' + name + '.c',
      dependencies: [pace_dep, cmocka_dep, extra],
    ), timeout: 120)
  endforeach
endif
