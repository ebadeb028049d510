"""What recorders state about a recording: its time, its place and its length."""
