"""The scan: from a description of a service to its races and ownership bugs, with no plan written.

Theory of operation

A *source* (openapi/, traffic/) learns *recipes*: for each operation, a request that the service serves, and the
recipes that must run before it. A source only suggests. Every guess is sent as a *probe*, an ordinary plan that is
run but not judged, and the service's answer decides. Every request first passes the *gate* (safety.py), which
needs proof that it leaves older data as it is.

Nothing after that knows where a recipe came from. Each write is run once more between reads, and what changed is its
*footprint* (footprints.py). Strangers try each recipe on the owner's things (strangers.py); trespasses.py finds where
the service contradicts itself. Footprints suggest which writes to race and what to read afterwards (races.py), and
limits.py brings a race near a limit. campaign.py runs those plans, and triage.py turns their violations into one
finding for each cause. survey.py gives each of these stages its share of the time. The *ledger* (coverage.py) keeps
what became of each operation, and decides whether the scan may hold.

All of it is sent from one *bench* (bench.py), which lends things to probes, and deletes what the scan has made.
"""
