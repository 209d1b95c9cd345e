executable('pollbench-echo', 'main.c', dependencies: common_dep, install: true)
