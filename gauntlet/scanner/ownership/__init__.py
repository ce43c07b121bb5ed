"""Finds where one user can read, change or use what is another's.

Theory of operation

A *stranger* has the owner's role and no part in the owner's resources (parties.py). They take the same walkthrough, and
then send each step with one value at a time changed to the owner's, and with all of them (attempts.py).

That they are served proves nothing by itself, since much is public. So privacy.py reads each kind of resource as both
users, and reads.py and writes.py take a success for a *suspicion* only where the service contradicts itself. effects.py
tells what a write has done, and judging.py whether the service may mean it. additions.py has the experiments for what
is added to a public resource, assignment.py and roles.py those for fields that a request should not set, and
revocation.py those for rights that should have ended.

evidence.py words what was seen as assertions, and proving.py runs each suspicion as a plan that needs nothing else.
audit.py has the order of all that.
"""
