# For a container of Docker's, in the label `name`. Its alert needs a `host` label, since `instance` is only cAdvisor.
name: container
target: host
title: "The container {{ labels.name }} on {{ host }} is in trouble"

probes:
  state: >-
    {{ sudo }} docker inspect --format {% raw %}'{{.RestartCount}} {{.HostConfig.Memory}} {{json .State}}'{% endraw %}
    {{ labels.name }}
  log: "{{ sudo }} docker logs --tail 40 {{ labels.name }}"
  usage: >-
    {% if state and state.Running and labels.alertname | grep('(?i)memory|cpu') %}{{ sudo }} docker stats --no-stream
    --format {% raw %}'{{.CPUPerc}} {{.MemPerc}} {{.MemUsage}}'{% endraw %} {{ labels.name }}{% endif %}

values:
  container: probes.state.stdout | table('restarts memory state') | first
  state: container and container.state | json
  ended: state.FinishedAt[:16] | replace('T', ' ') ~ ' UTC'
  output: probes.log.stdout ~ probes.log.stderr
  last_words: output | grep('(?i)fatal|panic|error|exception') | last or output | grep('\\S') | last or ''
  usage: probes.usage.stdout | table('cpu percent memory') | first

findings:
  - when: not container
    say: "Docker shows stanch no container called {{ labels.name }}: {{ probes.state.stderr | lines | last or 'it gave no reason' }}"

  - when: state and state.OOMKilled and state.Status == 'exited'
    say: >-
      The container {{ labels.name }} was killed at {{ ended }} for using too much memory:
      {{ 'its limit is ' ~ container.memory | size if container.memory else 'it has no limit, so the host ran out' }}.
    next: &start Unless it is a job that must not run twice, `docker start {{ labels.name }}` brings it back.

  - when: not found and state and state.Restarting
    say: The container {{ labels.name }} is in a crash loop, with {{ container.restarts }} restarts. It last exited with status {{ state.ExitCode }}.
    quote: "{{ last_words }}"

  # These are the statuses of `docker stop`.
  - when: not found and state and state.Status == 'exited' and state.ExitCode in [0, 137, 143]
    say: The container {{ labels.name }} ended at {{ ended }} with status {{ state.ExitCode }}, so someone may have stopped it on purpose.

  - when: not found and state and state.Status == 'exited'
    say: The container {{ labels.name }} exited with status {{ state.ExitCode }} at {{ ended }}.
    quote: "{{ state.Error or last_words }}"
    next: *start

  - when: not found and state and state.Health and state.Health.Status == 'unhealthy'
    say: The container {{ labels.name }} runs, and has failed its health check {{ state.Health.FailingStreak }} times in a row.
    quote: "{{ (state.Health.Log | last).Output }}"

  - when: not found and state
    say: >-
      The container {{ labels.name }} is {{ state.Status }}{% if usage %}, with {{ usage.cpu }}% of a CPU and {{ usage.percent }}% of
      its memory ({{ usage.memory }}){% endif %}.

prompt: Find why the container stops or grows. Never remove a container or a volume.

tests:
  - labels: &shop {name: shop}
    probes:
      state: '0 268435456 {"Status": "exited", "OOMKilled": true, "FinishedAt": "2027-01-02T03:11:09.5Z"}'
    findings: at 2027-01-02 03:11 UTC for using too much memory, its limit is 256 MiB
  - labels: *shop
    probes:
      state: '9 0 {"Status": "restarting", "Restarting": true, "ExitCode": 3}'
      log: {stderr: "FATAL: no DATABASE_URL\nbye"}
    findings: no DATABASE_URL
  - labels: *shop
    probes: {state: '0 0 {"Status": "exited", "ExitCode": 143, "FinishedAt": "2027-01-02T03:11:09Z"}'}
    findings: on purpose
  - labels: {name: shop, alertname: ContainerHighMemoryUsage}
    probes: {state: '0 0 {"Status": "running", "Running": true}', usage: 3.10% 96.20% 246MiB / 256MiB}
    findings: 96.2% of its memory (246MiB / 256MiB)
