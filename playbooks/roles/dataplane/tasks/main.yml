---
- name: Build the C programs
  pollbench_build:
    folder: "{{ pollbench_host.cache }}/builds/{{ 'dataplane' | source_hash }}"
    archive: "{{ 'dataplane' | source_archive }}"
    march: "{{ pollbench_march }}"
    dpdk_prefix: "{{ pollbench_dpdk_prefix }}"
    packages_missing: "{{ pollbench_host.missing_packages | length > 0 }}"
  when: pollbench_state == 'present'

- name: Remove the builds
  ansible.builtin.file:
    path: "{{ pollbench_host.cache }}/builds"
    state: absent
  throttle: 1  # two hosts may be one machine
  when: pollbench_state == 'absent'
