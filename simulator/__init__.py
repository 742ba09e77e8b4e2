"""Virtual pads and synthetic signers."""
