"""From trials to figures with intervals."""
