"""Report to text, and to the file formats that a suffix picks."""
