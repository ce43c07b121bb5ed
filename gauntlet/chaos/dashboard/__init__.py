"""One live page on loopback. Every view is drawn from audit events as they happen."""
