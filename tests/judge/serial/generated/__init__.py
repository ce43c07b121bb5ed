"""Small services whose truth is known by construction, for testing the serial oracle.

A seed makes an example: a service and a plan for it. The real engine runs the plan in virtual time, the service keeps
a ledger of what really happened, and the properties compare the verdict with that.

    python -m tests.judge.serial.generated SEED            one example, with its trace
    python -m tests.judge.serial.generated.sweep COUNT     the properties over many
"""
