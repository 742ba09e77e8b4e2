"""The page, the Prometheus endpoint and the downloads."""
