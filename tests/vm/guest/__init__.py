"""What runs inside the VM, as root, on the installed package's own Python."""
