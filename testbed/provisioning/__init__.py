"""Running the playbooks."""
