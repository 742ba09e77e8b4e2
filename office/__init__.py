"""The back office: an MQTT client that holds a chain's master templates, orders and events.

`service` runs the loop. It gives letters to the `clerk`, who answers from `devices`, `customers`,
`changes` and `orders`, and events to `intake`. `web` only reads. `tables` says what is stored.
"""
