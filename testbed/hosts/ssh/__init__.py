"""Reaching a host over SSH, with the settings that Ansible and ssh itself would use."""
