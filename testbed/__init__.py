"""Labs, hosts, DUTs, generators and probes, and the runner that drives trials on them."""
