"""The explorer writes a walkthrough from an OpenAPI document, by sending requests and learning from the answers.

Theory of operation

A *draft* (drafts.py) is a set of choices for one operation. Its plain values come from values.py. Its ids come from
the *pool* (pool.py) of what earlier answers offered: addresses.py chooses those of the path, and references.py the
others. Either may have another operation learnt first.

search.py sends a draft through the gate, on *fixtures* (fixtures.py) that it shares between tries. refusals/ reads
the answer into complaints, and moves.py gives the drafts to try next: other values, another user, or a *preparation*
(preparations.py), which is an earlier write. A refusal that has not been seen before counts as progress.

A draft that is served becomes a step. variants.py learns it once more with all that is optional, and homes.py finds
how what it makes is read and deleted. learning.py does all that for one operation, as one of the users of users.py, and
explorer.py has the order of the operations. Late in a scan, choices.py learns each value of its enums and booleans.
memory.py keeps the steps for the next scan, and exports.py writes them out as plans.
"""
