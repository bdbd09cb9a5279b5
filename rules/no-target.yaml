# An alert that names nothing to look at is passed on as it came.
rules:
  - name: built-in-no-target
    match: []
    playbook: no-target
