- operations: ["PATCH /tasks/{id}"]
  anomaly: wrong_state
  reason: Only one person edits a task.
  until: 2031-06-30    # optional: the last day on which it counts
