"""The read-only page, the Prometheus endpoint and the downloads."""
