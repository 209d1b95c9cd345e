"""Programs that share the DUT's CPUs during a trial."""
