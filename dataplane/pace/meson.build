pace_sleep_dep = declare_dependency(
  link_with: static_library('pace-sleep', 'sleep.c',
    dependencies: common_dep, gnu_symbol_visibility: 'hidden', pic: true),
  dependencies: common_dep,
)
