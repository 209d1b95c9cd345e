# grout as a router between two NIC ports. Written from grout's documentation, and never run.
label: grout
caveat: The recipe for grout has not been verified against a real grout.
links: [cable]
defaults: {ports: 2, gateway: 198.18.255.254+198.19.255.254}
start: grout -s {folder}/grout.sock
ready: grcli -s {folder}/grout.sock interface show
configure:
  - grcli -s {folder}/grout.sock affinity cpus set datapath {cpus}
  - grcli -s {folder}/grout.sock interface add port p0 devargs {port0} rxqs {queues} qsize {ring_size}
  - grcli -s {folder}/grout.sock interface add port p1 devargs {port1} rxqs {queues} qsize {ring_size}
  - grcli -s {folder}/grout.sock address add 198.18.255.254/16 iface p0
  - grcli -s {folder}/grout.sock address add 198.19.255.254/16 iface p1
