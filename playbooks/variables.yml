---
- name: Read the inventory, without contacting any of its hosts
  hosts: localhost
  gather_facts: false
  vars:
    # What the inventory says of all its hosts is not meant for this one.
    ansible_connection: local
    ansible_port: 22
    ansible_become: false
  tasks:
    - name: Tell the variables
      pollbench_variables:
        roles: [dut, generator]
