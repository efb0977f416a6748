"""What builds and checks the source tree. None of it is installed."""
