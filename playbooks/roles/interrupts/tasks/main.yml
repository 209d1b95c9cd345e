---
- name: Set the interrupts' CPUs
  pollbench_interrupts:
    state: "{{ pollbench_state if survey_machine_isolated else 'absent' }}"
    cores: "{{ survey_machine_isolated }}"
    ports: "{{ survey_machine_ports }}"
  become: "{{ survey_sudo }}"
