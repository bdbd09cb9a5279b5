name: crash-loop
target: kubernetes
extends: workload
fixed_when_ready: true
title: "{{ target.kind }}/{{ target.name }} is crash looping"

prompt: >-
  Find why the container exits, and quote the log line that shows it. Kubernetes already restarts it, so a restart
  is no fix. Roll back only if the crashes began with the latest revision.
