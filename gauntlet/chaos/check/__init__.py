"""`gauntlet chaos check`: an agent's runs under faults, judged against its clean runs.

The clean runs are the *controls*. A run under a fault passes only on proof: `--verify` passes, or its trace equals a
control's up to a renaming of fresh values. It *broke* only on evidence of damage. Whatever is left is inconclusive.

A run is read from its whole audit log, which every gateway that the agent started has written to (runs.py). traces.py
takes its trace from that, and proof.py and equality.py compare it with the controls'. Each fault adds what it alone can
do (damage.py), and verdicts.py combines these *findings*. Controls can agree by chance, so one more runs before a
difference is blamed on a fault (matrix.py).
"""
