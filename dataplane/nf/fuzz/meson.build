# libFuzzer targets. They need clang, and are built only when named: ninja nf/fuzz/fuzz-packets
sanitizers = 'address,undefined'
fuzz_args = ['-fsanitize=fuzzer-no-link,' + sanitizers, '-fno-sanitize-recover=all']
fuzzed = static_library('fuzzed', nf_sources, routes_sources, 'memory.c',
  c_args: fuzz_args,
  dependencies: [common_dep, dpdk_dep],
  build_by_default: false,
)
foreach target : ['packets', 'tables']
  executable('fuzz-' + target, target + '.c',
    c_args: fuzz_args,
    link_args: '-fsanitize=fuzzer,' + sanitizers,
    link_with: fuzzed,
    dependencies: [common_dep, dpdk_dep],
    build_by_default: false,
  )
endforeach
