"""Joins the drone to the judge: executes plans, runs controls, builds results, replays and shrinks."""
