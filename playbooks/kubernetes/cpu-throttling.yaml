name: cpu-throttling
target: kubernetes
extends: workload
title: "{{ target.kind }}/{{ target.name }} is held back by its CPU limit"

probes:
  # Where cgroup v2 and v1 keep it.
  throttling:
    pod_execute:
      pod: "{{ labels.exported_pod or labels.pod or '' }}"
      container: "{{ limited.name if limited else '' }}"
      command: grep -sh '^nr_' /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat

values:
  limits: state | rows('container (?<name>\\S+) state=running .*cpu_limit=(?<cpu>\\S+)')
  limited: limits | selectattr('name', 'eq', labels.container | default('')) | first or (not labels.container and limits | first)
  periods: probes.throttling.stdout | fields
  share: periods.nr_throttled | percent_of(periods.nr_periods)
  how_often: "'The container ' ~ limited.name ~ ' has met its CPU limit of ' ~ limited.cpu ~ ' in ' ~ share ~ '% of the periods in which it ran'"

findings:
  - when: limited and periods.nr_periods and share >= 20
    say: "{{ how_often }}."
    next: If it is slow for its users, raise or remove that limit. If not, this does no harm.

  - when: not found and limited and periods.nr_periods
    say: "{{ how_often }}, counted since it started."

  - when: not found and limited
    say: The container {{ limited.name }} has a CPU limit of {{ limited.cpu }}, and stanch could not read how often it meets it.

prompt: Throttling matters only if the service is slow for it. Look for a busy loop before you raise the limit.

tests:
  - labels: {container: app}
    probes:
      state: &web "pod/web-1 ready=true\n  container app state=running ready=true restarts=0 cpu_limit=100m image=web:2"
      throttling: "nr_periods 1000\nnr_throttled 870"
    findings: its CPU limit of 100m in 87%
  - probes: {state: *web}
    findings: could not read how often
