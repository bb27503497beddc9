"""Times the program and its peers."""
