"""The scan: from requests that are known to work to a service's races and ownership bugs, with no plan written.

Theory of operation

A *source* (sources/, explorer/) gives *walkthroughs*: sequences of requests that work. Nothing after that knows where
one came from. dataflow.py tells what each step rests on. A name may order the guesses, and an experiment decides.

A *site* is one write in the state before it. That *state* (state/) comes from rewinding the database, or from
replaying the shortest slice of the walkthrough. Each *shape* (shapes/) proposes races for a site, and schedule.py runs
the likeliest of every write first. confirming.py has each violation shown again, and triage.py gives it a severity
and one cause. In ownership/, strangers try each step with the owner's values. Time that is left goes to the other
*variants* of each operation (variants.py).

Every request first passes the *gate* (safety.py, permits.py), which needs proof that it leaves older data as it is.
All of that is told as events.py, to which progress, `--verbose` and the *ledger* (coverage.py) listen. The ledger
decides whether the scan may hold. survey.py gives each stage its share of the time.
"""
