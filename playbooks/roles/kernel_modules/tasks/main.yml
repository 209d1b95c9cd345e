---
- name: Set the kernel modules
  pollbench_kmod:
    state: "{{ pollbench_state }}"
    name: "{{ item }}"
    hash: "{{ ('kmod/' ~ item) | source_hash }}"
    archive: "{{ ('kmod/' ~ item) | source_archive }}"
    kernel: "{{ pollbench_host.kernel }}"
    load: "{{ not pollbench_kernel_release }}"
    user: "{{ pollbench_host.user }}"
  become: "{{ survey_sudo }}"
  loop: "{{ survey_kernel_modules }}"
