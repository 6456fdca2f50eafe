"""What a source comes to: its highlights."""
