name: pending-pod
target: kubernetes
extends: workload
fixed_when_ready: true
title: "{{ target.kind }}/{{ target.name }} has a pod that is pending or not ready"

prompt: >-
  If the pod is pending, the scheduler's message says what no node offers. If it runs, find why it is not ready.
