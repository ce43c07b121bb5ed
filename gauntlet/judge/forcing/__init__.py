"""What a trace shows of its forced orders: what each racer does alone, how the orders came out, and why one broke."""
