executable('pollbench-sleep', 'main.c', 'calibration.c',
  dependencies: pace_sleep_dep, install: true,
)
