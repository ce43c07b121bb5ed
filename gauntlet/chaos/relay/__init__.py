"""The transparent part of the gateway. It relays JSON-RPC messages as they are, and rebuilds none."""
