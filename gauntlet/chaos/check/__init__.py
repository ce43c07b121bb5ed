"""`gauntlet chaos check`: an agent's runs under faults, judged against its clean runs.

The clean runs are the *controls*. What differs between them is noise, whether a model varies or state carries over.
A run under a fault *broke* if it did something that no control did, and passes only if the agent met the fault and did
all that the controls did. Whatever is left is inconclusive.

A run is read from its whole audit log, which every gateway that the agent started has written to (runs.py). Its writes
are compared with the controls' (writes.py, by usual.py, wording.py and repeats.py), each fault adds what it alone can
do (damage.py), and verdicts.py combines these *findings*. Controls can agree by chance, so one more runs before a
difference is blamed on a fault (matrix.py).
"""
