"""What keeps the promises of docs/compatibility.md: old folders, and lists of public names."""
