---
survey_packages:
  # One entry per purpose; {kernel} stands for the kernel's release.
  build:
    debian: [gcc, libc6-dev, meson, ninja-build, pkg-config, clang, libjansson-dev, libbpf-dev, libssl-dev, libpcap-dev]
    rhel: [gcc, meson, ninja-build, pkgconf-pkg-config, clang, jansson-devel, libbpf-devel, openssl-devel, libpcap-devel]
  run:
    debian: [iproute2, ethtool, stress-ng]
    rhel: [iproute, ethtool, stress-ng]
  dpdk:
    # libdpdk-dev brings every driver, and dpdk-dev has testpmd.
    debian: [dpdk, dpdk-dev, libdpdk-dev]
    rhel: [dpdk, dpdk-devel, dpdk-tools]
  hardware:
    debian: [kmod, pciutils, ipmitool]
    rhel: [kmod, pciutils, ipmitool, rdma-core]
  ovs:
    # The tools and libraries. The packages that have a service are only unpacked.
    debian: [openvswitch-common]
    rhel: []
  kernel_modules:
    debian: [dkms, "linux-headers-{kernel}"]
    rhel: [dkms, "kernel-devel-uname-r = {kernel}"]

survey_purposes:
  build: true
  run: true
  dpdk: "{{ not pollbench_dpdk_prefix }}"
  hardware: "{{ survey_ports | length > 0 }}"
  ovs: "{{ 'ovs' in survey_duts }}"
  kernel_modules: "{{ survey_kernel_modules | length > 0 }}"

# The hosts of this play that are this same machine, as when one server is DUT and generator.
survey_twins: >-
  {{ ansible_play_hosts | map('extract', hostvars)
     | selectattr('pollbench_host.boot_id', 'eq', pollbench_host.boot_id) | list }}
survey_machine_ports: "{{ survey_twins | map(attribute='survey_ports') | flatten | unique }}"
survey_machine_isolated: "{{ survey_twins | map(attribute='survey_isolated') | flatten | unique }}"
# A host that is reached as root need not have sudo.
survey_sudo: "{{ pollbench_host.user != 'root' }}"
