- fingerprint: fp_7d42806af8ab
  reason: "Only one person edits a note."
  until: 2131-06-30
