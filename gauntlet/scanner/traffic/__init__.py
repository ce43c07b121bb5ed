"""Recorded traffic as a source of recipes.

har.py reads the file, and origins.py keeps the calls to the service. Each call has *slots*, the values that it sends
(calls.py), and *gifts*, the values that its answer gives (gifts.py). people.py tells who sent each call. flows.py links
slots to earlier gifts, and so finds the operations. None of that sends anything.

Then the recording only suggests, and replay decides. cast.py and sign_ins.py give the scan its users. composer.py turns
one call into a recipe in one *way*, with what values.py puts in the place of the literals. learner.py tries those ways,
and sends a write only with ids that ownership.py has seen to be the scan's own.
"""
