"""`paraph-setup`: everything under /etc/paraph that must differ from box to box."""
