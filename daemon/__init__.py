"""The service at the till: requests in over MQTT, committed decisions out."""
