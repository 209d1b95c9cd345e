---
- name: Take the lab's own tools
  when: pollbench_state == 'present'
  block:
    - name: Make the folder for archives
      ansible.builtin.file:
        path: "{{ tools_folder }}"
        state: directory
        mode: "0755"
      when: tools_packed | length > 0

    - name: Upload an archive
      ansible.builtin.copy:
        src: "{{ tools_archive }}"
        dest: "{{ tools_folder }}/{{ item.name }}.archive"
        mode: "0644"
      loop: "{{ tools_packed }}"
      diff: false

    - name: Check the lab's own tools
      pollbench_tool:
        name: "{{ item.name }}"
        folder: "{{ tools_folder }}"
        path: "{{ item.path }}"
        archive_checksum: "{{ tools_archive | file_checksum if item.archive else '' }}"
        parsec_input: "{{ pollbench_parsec_input }}"
        library_path: "{{ pollbench_dpdk_prefix | dpdk_library_path }}"
      loop: "{{ tools_wanted }}"

- name: Remove the unpacked tools
  ansible.builtin.file:
    path: "{{ tools_folder }}"
    state: absent
  throttle: 1  # two hosts may be one machine
  when: pollbench_state == 'absent' and tools_wanted | length > 0
