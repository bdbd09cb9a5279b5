name: quota
target: kubernetes
title: "The quota {{ target.name }} is running out"

probes:
  state: {kubernetes_get: {}}

values:
  limits: probes.state.stdout | rows('^  quota (?<resource>\\S+) used=(?<used>\\S+) hard=(?<hard>\\S+) (?<percent>\\d+)%')
  limit: limits | selectattr('resource', 'eq', labels.resource | default('')) | first or limits | first
  user: >-
    probes.state.stdout | rows('^  user of (?<resource>\\S+): (?<name>\\S+) pods=(?<pods>\\d+) takes=(?<amount>.*)')
    | selectattr('resource', 'eq', limit.resource) | first
  how_full: limit.used ~ ' of the ' ~ limit.hard ~ ' ' ~ limit.resource ~ ' that ' ~ target.name ~ ' allows is taken'

findings:
  - when: probes.state.status != 0
    say: The quota {{ target.name }} does not exist any more.

  - when: limit and limit.percent >= 80
    say: "{{ how_full }}.{% if user %} {{ user.name }} takes most: {{ user.amount }}, in {{ user.pods | counted('pod') }}.{% endif %}"
    next: A rollout needs room for an extra pod. Shrink what takes most, or ask for a larger quota.

  - when: not found and limit
    say: Only {{ how_full }} now.

prompt: Find what has grown. A quota is someone's decision, so do not propose to raise it.

tests:
  - target: &team resourcequota/shop/team
    labels: {resource: requests.cpu}
    probes:
      state: |
        resourcequota/team, made 9days ago
          quota pods used=10 hard=10 100%
          user of pods: job/export pods=6 takes=6
          quota requests.cpu used=1900m hard=2 95%
          user of requests.cpu: deployment/web pods=4 takes=1600m
    findings: 1900m of the 2 requests.cpu that team allows is taken. deployment/web takes most, 1600m, in 4 pods
  - target: *team
    probes: {state: "  quota pods used=1 hard=10 10%"}
    findings: Only 1 of the 10 pods
