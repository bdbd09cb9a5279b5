name: out-of-memory
target: kubernetes
extends: workload
fixed_when_ready: true
title: "{{ target.kind }}/{{ target.name }} ran out of memory"

prompt: >-
  Tell a limit that is too low from a leak or a new revision. A higher limit helps only with the first.
