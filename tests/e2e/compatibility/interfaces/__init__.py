"""What programs may rely on, as lines of text: a change that could break one removes a line."""
