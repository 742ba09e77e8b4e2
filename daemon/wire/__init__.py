"""Everything that travels over MQTT. Clients and the office share it, so it loads no numpy."""
