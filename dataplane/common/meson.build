# Hidden symbols: this code also ends up in libraries that are loaded into other people's programs.
common_deps = [jansson_dep, threads_dep, math_dep, cc.find_library('dl')]
common_library = static_library('common',
  'control.c', 'declaration.c', 'error.c', 'histogram.c', 'options.c', 'report.c', 'series.c',
  include_directories: root_include,
  dependencies: common_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
common_dep = declare_dependency(
  link_with: common_library, include_directories: root_include, dependencies: common_deps)
common_headers = files('clock.h', 'counter.h', 'declaration.h', 'error.h', 'histogram.h',
  'options.h', 'random.h', 'report.h', 'series.h', 'test_flows.h')

port_dep = declare_dependency(
  link_with: static_library('port', 'eal.c', 'pool.c', 'port.c', 'unmap_guard.c', 'vhost_wake.c',
    dependencies: [common_dep, dpdk_dep],
  ),
  dependencies: [common_dep, dpdk_dep],
)

if build_tests
  foreach name : ['declaration', 'histogram', 'options', 'report', 'series']
    test('common-' + name, executable('test-common-' + name, 'tests/test_' + name + '.c',
      dependencies: [common_dep, cmocka_dep],
    ))
  endforeach
endif
