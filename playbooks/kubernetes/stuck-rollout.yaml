name: stuck-rollout
target: kubernetes
extends: workload
fixed_when_ready: true
title: "The rollout of {{ target.kind }}/{{ target.name }} is stuck"

findings:
  # A pod that fails is often why it was paused, and matters more.
  - when: "' paused=true' in state and not crash and not is_unready"
    say: Someone has paused the rollout.
    next: Resume it when it should go on.

prompt: >-
  Compare the pods of the newest revision with those before it. If only the new ones fail, roll back.

tests:
  - probes: {state: "deployment/web wants=2 ready=2 paused=true, made 2h ago"}
    findings: Someone has paused the rollout
