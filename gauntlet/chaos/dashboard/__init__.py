"""One live page on loopback. The server holds all state, and the page only draws it."""
