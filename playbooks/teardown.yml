---
# Undoes site.yml in reverse, from what each host recorded. Packages stay.
- name: Tear the lab down
  hosts: dut:generator
  gather_facts: false
  vars:
    pollbench_state: absent
  roles:
    - role: survey
    - role: tools
    - role: kernel_modules
    - role: dataplane
    - role: power
      when: survey_power_access
    - role: interrupts
      when: survey_ports | length > 0
    - role: ports
      when: survey_ports | length > 0
    - role: hugepages
      when: survey_ports | length > 0
    - role: boot
      when: survey_ports | length > 0
