"""Networks that come from other frameworks, and networks that leave for them."""
