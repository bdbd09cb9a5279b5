name: no-target
target: none
findings:
  - when: "true"
    say: "{{ annotations.summary | default(annotations.description) | default('It has no summary.') }}"
    next: It names no host or workload, so nothing was looked at. A rule can give it a `target`, or `ignore` it.
    sure: true
