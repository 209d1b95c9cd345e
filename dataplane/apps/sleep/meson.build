executable('pollbench-sleep', 'main.c', dependencies: pace_sleep_dep, install: true)
