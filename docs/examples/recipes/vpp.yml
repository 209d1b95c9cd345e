# VPP as a cross-connect between two NIC ports. Written from VPP's documentation, and never run.
label: VPP
caveat: The recipe for VPP has not been verified against a real VPP.
links: [cable]
defaults: {ports: 2}
keys:
  vpp_main_core: {default: 0, range: [0, 4095], help: a CPU that is not among the DUT's}
  vpp_rx_mode: {default: polling, choices: [polling, interrupt, adaptive], help: how it waits}
start: >-
  vpp unix { nodaemon cli-listen {folder}/cli.sock runtime-dir {folder} }
  cpu { main-core {vpp_main_core} corelist-workers {cpus} }
  dpdk { dev {port0} { name p0 num-rx-desc {ring_size} } dev {port1} { name p1 num-rx-desc {ring_size} } }
ready: vppctl -s {folder}/cli.sock show version
configure:
  - vppctl -s {folder}/cli.sock set interface l2 xconnect p0 p1
  - vppctl -s {folder}/cli.sock set interface l2 xconnect p1 p0
  - vppctl -s {folder}/cli.sock set interface state p0 up
  - vppctl -s {folder}/cli.sock set interface state p1 up
  - vppctl -s {folder}/cli.sock set interface rx-mode p0 {vpp_rx_mode}
  - vppctl -s {folder}/cli.sock set interface rx-mode p1 {vpp_rx_mode}
