name: shop-down
target: host
title: "{{ labels.service }} is down on {{ host }}"

probes:
  health: curl -fsS -m 2 {{ labels.url }}
  log: tail -n 5 {{ labels.folder }}/shop.log
  pid_file: cat {{ labels.folder }}/shop.pid
  holder: kill -0 {{ probes.pid_file.stdout | trim }}

findings:
  - when: probes.health.status != 0 and 'already exists' in probes.log.stdout and probes.holder.status != 0
    say: >-
      {{ labels.service }} cannot start: process {{ probes.pid_file.stdout | trim }} died and left its pid file behind.
    quote: "{{ probes.log.stdout | grep('already exists') | last }}"
    remedy: remove_pid_file

prompt: A supervisor starts the service again every half second. Find what keeps it from coming up.

remedies:
  remove_pid_file:
    run: rm {{ labels.folder }}/shop.pid
    verify: curl -fsS -m 2 {{ labels.url }}
    settle: 10s
