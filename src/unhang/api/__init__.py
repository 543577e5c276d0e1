"""What a program calls. Importing any of it starts nothing."""
