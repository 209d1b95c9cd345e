# Route tables need no DPDK: the XDP router links them too.
routes_sources = files('routes.c', 'table_file.c')
routes_dep = declare_dependency(
  link_with: static_library('routes', routes_sources, dependencies: common_dep),
  dependencies: common_dep,
)

nf_sources = files(
  'chain.c', 'lpm.c', 'memory.c', 'set.c',
  'l2.c', 'l3.c',
)
nf_dep = declare_dependency(
  link_with: static_library('nf', nf_sources, dependencies: [routes_dep, dpdk_dep]),
  dependencies: [routes_dep, dpdk_dep],
)
