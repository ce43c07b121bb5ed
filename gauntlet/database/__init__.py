"""The service's own database, seen as a guest: its changes, holds on its writes, and rewinding.

Theory of operation

Nothing stands between the service and its database, so any driver, pooler and TLS work. A back end needs only the
URL (address.py), and offers the few operations of protocol.py.

In PostgreSQL, triggers write each statement and each row to a log in a schema of our own. They do so only while a
connection of ours holds an advisory lock, so they are dead as soon as we are. A hold is a statement trigger that waits
for another such lock.

An SQLite file gets no triggers. Its changes come from a comparison with a copy, and a hold is its one write lock.

rewinding.py puts the rules around a back end's bare `rewind`.
"""
