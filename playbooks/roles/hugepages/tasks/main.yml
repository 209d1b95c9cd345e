---
- name: Set the hugepages
  pollbench_hugepages:
    state: "{{ pollbench_state }}"
    requests: "{{ survey_twins | map(attribute='survey_hugepages_mb') }}"
    size_kb: "{{ pollbench_hugepage_size_kb }}"
  become: "{{ survey_sudo }}"
