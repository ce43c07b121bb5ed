"""A reverse proxy that writes what passes through it to a HAR file.

Each client connection has its own connection to the service, and messages are handed from one to the other as they
arrive. So keep-alive, `Expect`, streams and upgrades stay a matter between the two ends. HTTP is read and written by
`h11`, because aiohttp adds headers of its own and refuses methods that it does not know.
"""
