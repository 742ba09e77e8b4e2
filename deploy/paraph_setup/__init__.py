"""`paraph-setup` creates the files under /etc/paraph that must differ from box to box."""
