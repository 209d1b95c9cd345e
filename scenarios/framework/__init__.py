"""What scenarios are made of, and the way from their settings to a result."""
