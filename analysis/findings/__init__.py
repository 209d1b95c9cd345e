"""From figures to sentences, tables and verdicts."""
