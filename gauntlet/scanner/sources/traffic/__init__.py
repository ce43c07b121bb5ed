"""From recorded traffic to a walkthrough. Nothing here sends a request.

har.py, repeats.py and origins.py give the calls to the service. offers.py lists the values that each answer gives, and
links.py finds where each value that a later call sends came from. users.py tells who sent what. steps.py then writes
each call as a step, with every recorded value kept unless it came from an answer or names something new.
"""
