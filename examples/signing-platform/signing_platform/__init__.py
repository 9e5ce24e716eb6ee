"""A small e-signature backend that sends its webhooks through Lacre."""
