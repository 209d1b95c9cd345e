"""The benchmarks of RFC 2544 (Bradner and McQuaid), with RFC 9004 for back-to-back frames."""
