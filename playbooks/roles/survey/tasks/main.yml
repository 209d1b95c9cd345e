---
- name: Read the host's variables
  ansible.builtin.set_fact:
    survey_ports: "{{ pollbench_ports | pci_addresses('pollbench_ports') }}"
    survey_isolated: "{{ pollbench_cores | cpu_list('pollbench_cores') if pollbench_isolate | bool else [] }}"
    survey_hugepages_mb: "{{ pollbench_hugepages_mb | megabytes_per_node('pollbench_hugepages_mb') }}"
    survey_duts: "{{ [pollbench_duts, survey_also_duts | default([])] | words('pollbench_duts') if 'dut' in group_names else [] }}"
    survey_kernel_modules: "{{ pollbench_kernel_modules | words('pollbench_kernel_modules') }}"

- name: Decide on access to power sensors
  ansible.builtin.set_fact:
    survey_power_access: "{{ pollbench_power_access | bool }}"

- name: Survey the host
  pollbench_survey:
    cores: "{{ pollbench_cores | cpu_list('pollbench_cores') }}"
    kernel: "{{ pollbench_kernel_release }}"
    packages: >-
      {{ survey_purposes | dict2items | selectattr('value') | map(attribute='key')
         | map('extract', survey_packages) }}

- name: Say that sudo is about to be used
  ansible.builtin.debug:
    msg: using sudo to check and set up ports, hugepages, interrupts and kernel settings
  when:
    - pollbench_host.user != 'root'
    - survey_ports | length > 0 or survey_kernel_modules | length > 0 or survey_power_access
