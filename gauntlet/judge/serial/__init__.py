"""The serial oracle: a raced round must come out as some one-at-a-time run of the same requests does.

Theory of operation

Two runs of a correct service never give the same bytes: there are clocks, ids, nonces, and totals that grow. No name
or size tells such noise from damage, so the service is made to show which is which. A *control* is a run with the
racers sent one at a time. Controls of one order can differ only in noise, and some run before the raced rounds and
some after, so whatever drifts differs between them too. A field that is steady in all of them is compared as it is.

Each field that does differ goes down a table of *normalisers* (values.py, and structure.py for objects and lists).
The first that makes the controls agree takes it. They are ordered by how much of the field they still compare, so a
field is explained before it is masked. The result is a *rule*, which turns a body into comparable fields.

A run's *outcome* is those fields, with how each racer was answered (outcome.py). The outcomes of the controls are the
*standard* (standard.py), and a raced round holds if it meets one of them. Four doubts remain, and each is settled by
a further experiment (blindness.py, baseline.py, violations.py and drift.py):

- The plan may see nothing of what the racers do. A blank control, which sends none, must then look different.
- A difference may pass, since work can finish after its answer. The last reads are sent again, and it must last.
  If the controls' own reads change in that way, they are run anew with pauses.
- The controls may have agreed by chance. Before a violation stands, more of them are run.
- Damage that lasts can pass for noise. A masked field must also differ between controls with no round between them.

The judge sends nothing. Wherever it lacks a control it names it, rules `inconclusive`, and is asked again.
"""
