"""From a plan to judged and journalled trials."""
