"""The `paraph` command. Each module is one subcommand and imports what it needs when it runs."""
