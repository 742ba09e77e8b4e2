"""The service on the box. It takes requests over MQTT, and publishes committed decisions."""
