---
- name: Say what sudo is needed for
  ansible.builtin.debug:
    msg: using sudo to install {{ pollbench_host.missing_packages | join(' ') }}
  when:
    - pollbench_host.missing_packages | length > 0
    - pollbench_host.user != 'root'
    - not ansible_check_mode

- name: Install the missing packages
  pollbench_packages:
    names: "{{ pollbench_host.missing_packages }}"
    family: "{{ pollbench_host.family }}"
  become: "{{ pollbench_host.user != 'root' and not ansible_check_mode }}"
  when: pollbench_host.missing_packages | length > 0
