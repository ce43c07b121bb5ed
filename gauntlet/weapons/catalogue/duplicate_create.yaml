title: What is unique stays unique
description: >-
  Find values that the service treats as unique, such as names, emails and slugs, and test how that is enforced under
  pressure.
blockers:
  - text: Of 10 simultaneous creates with one unique value, those that succeed all name the same record, and a lookup
      finds at most one
    needs: [race]
  - text: After two records are simultaneously renamed to one unique value, at most one of them shows it
    needs: [race]
