executable('pollbench-forwarder',
  'footprint.c', 'lane.c', 'layout.c', 'main.c', 'ports.c', 'settings.c', 'workers.c',
  dependencies: [port_dep, pace_dep, nf_dep],
  # A loaded function then shares tables and devices with the built-in ones.
  link_args: '-Wl,--export-dynamic-symbol=nf_*',
  install: true,
)
