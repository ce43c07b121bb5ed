"""Two ways to get the state before a step, as often as a race needs it: by replay, and by rewinding."""
