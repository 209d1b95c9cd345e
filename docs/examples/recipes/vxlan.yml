# The kernel as a tunnel's end: what arrives on port 0 leaves port 1 in VXLAN.
label: VXLAN gateway
ports: kernel
defaults: {ports: 2, dut_tunnels: on}
keys:
  vni: {default: 42, range: [0, 16777215], help: the tunnel's number}
prepare:
  - ip address add 198.19.255.254/24 dev {port1}
  - ip link add tunnel0 up type vxlan id {vni} remote 198.19.255.253 dstport 4789
  - ip link add bridge0 up type bridge mcast_snooping 0
  - ip link set tunnel0 master bridge0
  - ip link set {port0} master bridge0
