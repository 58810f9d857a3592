"""What the suites share: real servers on loopback, and Noctua's binaries."""
