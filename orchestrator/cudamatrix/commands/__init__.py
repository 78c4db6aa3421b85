"""What each command does. The command line only parses its options and prints its answer."""
