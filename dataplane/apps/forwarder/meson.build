executable('pollbench-forwarder',
  'footprint.c', 'lane.c', 'layout.c', 'main.c', 'ports.c', 'settings.c', 'workers.c',
  dependencies: [port_dep, pace_dep, nf_dep],
  install: true,
)
