"""Recipes from an OpenAPI document.

document.py reads the operations, and routes.py guesses how they relate. learner.py takes them one by one. It has
addresses.py fill in the path and drafts.py the rest, and sends the result until the service serves it. Both may need
a thing that another operation makes, and then that one is learnt first. source.py is all that the rest of the
scan sees of this.
"""
