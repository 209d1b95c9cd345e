# Route tables need no DPDK: the XDP router links them too.
routes_sources = files('route_dialects.c', 'routes.c', 'table_file.c')
routes_library = static_library('routes', routes_sources, dependencies: common_dep)
routes_dep = declare_dependency(link_with: routes_library, dependencies: common_dep)

nf_sources = files(
  # What functions share.
  'chain.c', 'crc32.c', 'dedup_store.c', 'exact_match.c', 'flow.c', 'flow_export.c', 'lpm.c',
  'rules.c', 'set.c',
  # The functions.
  'crc.c', 'dedup.c', 'dedup_decode.c', 'firewall.c', 'l2.c', 'l3.c', 'l3_em.c', 'l4.c',
  'monitor.c', 'synthetic.c',
)
# A DPDK can be built without these libraries. chain.c asks the same macros.
foreach macro, sources : {
  'RTE_LIB_ACL': files('acl.c'),
  'RTE_LIB_CRYPTODEV': files('aes.c', 'crypto.c', 'keys.c'),
  'RTE_LIB_IPSEC': files('esp.c', 'ipsec.c', 'ipsec_in.c'),
}
  if cc.get_define(macro, dependencies: dpdk_dep) != ''
    nf_sources += sources
  endif
endforeach
nf_library = static_library('nf', nf_sources, 'memory.c', dependencies: [routes_dep, dpdk_dep])
nf_dep = declare_dependency(link_with: nf_library, dependencies: [routes_dep, dpdk_dep])
nf_headers = files('address.h', 'crc32.h', 'crypto.h', 'dedup_store.h', 'drops.h', 'esp.h',
  'exact_match.h', 'flow.h', 'flow_export.h', 'function.h', 'keys.h', 'l3_avx2.h', 'lpm.h', 'nf.h',
  'packet.h', 'routes.h', 'rules.h', 'table_file.h')

if cc.get_id() == 'clang'
  subdir('fuzz')
endif
