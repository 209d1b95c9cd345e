---
- name: Set access to RAPL and IPMI
  pollbench_power:
    state: "{{ pollbench_state }}"
    user: "{{ pollbench_host.user }}"
  become: "{{ survey_sudo }}"
