# Route tables need no DPDK: the XDP router links them too.
routes_sources = files('routes.c', 'table_file.c')
routes_dep = declare_dependency(
  link_with: static_library('routes', routes_sources, dependencies: common_dep),
  dependencies: common_dep,
)

nf_sources = files(
  # What functions share.
  'chain.c', 'crc32.c', 'crypto.c', 'dedup_store.c', 'esp.c', 'exact_match.c', 'flow.c',
  'flow_export.c', 'keys.c', 'lpm.c', 'set.c',
  # The functions.
  'aes.c', 'crc.c', 'dedup.c', 'dedup_decode.c', 'firewall.c', 'ipsec.c', 'ipsec_in.c', 'l2.c',
  'l3.c', 'l3_em.c', 'l4.c', 'monitor.c', 'synthetic.c',
)
nf_dep = declare_dependency(
  link_with: static_library('nf', nf_sources, 'memory.c', dependencies: [routes_dep, dpdk_dep]),
  dependencies: [routes_dep, dpdk_dep],
)

if cc.get_id() == 'clang'
  subdir('fuzz')
endif
