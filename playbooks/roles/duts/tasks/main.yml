---
- name: Install the named DUTs
  pollbench_duts:
    names: "{{ survey_duts }}"
    folder: "{{ pollbench_host.cache }}/tools"
    family: "{{ pollbench_host.family }}"
    relax: "{{ lookup('file', 'relax.c') }}"
    march: "{{ pollbench_march }}"
  when: survey_duts | length > 0
