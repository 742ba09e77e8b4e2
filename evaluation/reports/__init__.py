"""Tables, files and plots that present what was measured."""
