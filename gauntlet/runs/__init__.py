"""The adversarial loop: runs, their records, the clearance, replay and shrinking."""
