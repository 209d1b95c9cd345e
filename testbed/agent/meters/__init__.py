"""The instruments that read a host during a traffic window."""
