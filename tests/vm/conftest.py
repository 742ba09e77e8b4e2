collect_ignore = ["guest"]  # those tests change the machine, so they run only inside the VM
