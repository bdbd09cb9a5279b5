name: no-target
target: none
findings:
  - when: "true"
    say: "{{ annotations.summary | default(annotations.description) | default('It has no summary.') }}"
    next: It names no host or workload, so there is nothing to run a command on. A rule can give it a `target`, or `ignore` it.
