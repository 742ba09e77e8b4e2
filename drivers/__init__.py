"""From pad bytes and files to signatures."""
