"""What travels over MQTT, and how: shared by the daemon and its clients. Loads no numpy."""
