"""The back office: an MQTT client that holds a fleet's master templates, orders and events.

`service` runs the loop, and gives each message to `message_handler`. That answers questions from
`devices`, `customers` and `orders`, commits `changes`, and stores `events`. `web` only
reads. `tables` says what is stored.
"""
