name: image-pull
target: kubernetes
extends: workload
fixed_when_ready: true
title: "{{ target.kind }}/{{ target.name }} cannot pull its image"

prompt: >-
  Read the registry's answer in the events: a wrong name or tag, missing credentials, or no connection. Never guess a tag.
