"""Real servers on loopback, shared by the Rust tests (through __main__) and the Python tests."""
