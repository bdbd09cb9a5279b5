name: service-down
target: host
title: "{{ labels.name }} is down on {{ host }}"

probes:
  state: >-
    systemctl show {{ labels.name }} -p LoadState -p ActiveState -p SubState -p Result -p Type -p NRestarts
    -p ExecMainCode -p ExecMainStatus -p MemoryMax -p StateChangeTimestamp
  log: journalctl -u {{ labels.name }} -n 60 --no-pager --no-hostname

findings:
  - when: "'LoadState=not-found' in probes.state.stdout"
    say: "There is no unit called {{ labels.name }} on this host."
    next: Check whether it was removed, and whether the alert names the right host.

  - when: "'ActiveState=active' in probes.state.stdout"
    say: >-
      {% set restarts = probes.state.stdout | extract('^NRestarts=([1-9]\\d*)') %}
      {{ labels.name }} is running again, since {{ probes.state.stdout | extract('^StateChangeTimestamp=(.+)') }}
      {%- if restarts %}; systemd has restarted it {{ restarts }} times{% endif %}.

  - when: not found and 'Result=oom-kill' in probes.state.stdout
    say: >-
      {% set limit = probes.state.stdout | extract('^MemoryMax=(\\d+)') %}
      {{ labels.name }} was killed for using too much memory{% if limit %}: its limit is {{ limit | int | size }}{% endif %}.
    quote: "{{ probes.log.stdout | grep('(?i)\\\\boom|out of memory') | last }}"
    next: A restart brings it back, but it may grow again.
    remedy: restart

  - when: not found and probes.state.stdout | grep('^ExecMainStatus=(200|203|216|217)$')
    say: >-
      systemd cannot start {{ labels.name }}:
      {{ {'200': 'its working folder is missing', '203': 'its program is missing or not executable',
          '216': 'its group does not exist', '217': 'its user does not exist'}
         [probes.state.stdout | extract('^ExecMainStatus=(\\d+)')] }}.
    quote: "{{ probes.log.stdout | grep('Failed at step') | last }}"
    next: Correct the unit file or put back what is missing. A restart would fail the same way.

  - when: >-
      not found and probes.log.stdout | last_run
      | grep('(?i)address already in use|no space left|permission denied|syntax error|(invalid|bad) config|\\[emerg\\]')
    say: "{{ labels.name }} stopped on an error that a restart would meet again."
    quote: >-
      {{ probes.log.stdout | last_run
      | grep('(?i)address already in use|no space left|permission denied|syntax error|(invalid|bad) config|\\[emerg\\]') | last }}
    next: Remove that cause, then restart it.

  - when: not found and probes.state.stdout | grep('^ExecMainCode=[23]$')
    say: >-
      {% set signal = probes.state.stdout | extract('^ExecMainStatus=(\\d+)') %}
      {{ labels.name }} was killed by
      {{ {'6': 'SIGABRT', '9': 'SIGKILL', '11': 'SIGSEGV', '15': 'SIGTERM'}[signal] | default('signal ' ~ signal) }}
      at {{ probes.state.stdout | extract('^StateChangeTimestamp=(.+)') }}, and has stayed down.
    quote: "{{ probes.log.stdout | grep('Main process exited') | last }}"
    remedy: restart

  - when: not found and 'ActiveState=failed' in probes.state.stdout
    say: >-
      {% set status = probes.state.stdout | extract('^ExecMainStatus=([1-9]\\d*)') %}
      {{ labels.name }} {% if status %}exited with status {{ status }}{% else %}failed
      ({{ probes.state.stdout | extract('^Result=(.+)') }}){% endif %}
      at {{ probes.state.stdout | extract('^StateChangeTimestamp=(.+)') }}.
    quote: "{{ probes.log.stdout | last_run | grep(' systemd.1.: |^-- ', false) | last }}"
    remedy: restart

  - when: not found and 'SubState=auto-restart' in probes.state.stdout
    say: "{{ labels.name }} is in a crash loop, with {{ probes.state.stdout | extract('^NRestarts=(\\\\d+)') }} restarts so far."
    quote: "{{ probes.log.stdout | grep(' systemd.1.: |^-- ', false) | last }}"
    next: systemd is already restarting it, so look for the cause in its log.

  - when: not found and 'ActiveState=inactive' in probes.state.stdout
    say: "{{ labels.name }} is stopped, and did not fail: someone may have stopped it on purpose."

prompt: >-
  Find why the unit stopped. A restart helps only if that cause has passed; if it would fail the same way, fix the
  cause or say what a person must do.

remedies:
  restart:
    # A unit that has hit its start limit refuses a plain restart.
    run: >-
      {% if 'Start request repeated too quickly' in probes.log.stdout | last_run %}systemctl reset-failed {{ labels.name }} &&
      {% endif %}systemctl restart {{ labels.name }}
    # A job that has done its work is inactive, not active.
    verify: >-
      {% if 'Type=oneshot' in probes.state.stdout %}systemctl show {{ labels.name }} -p Result | grep -q =success
      {% else %}systemctl is-active {{ labels.name }}{% endif %}
    settle: 60s

tests:
  - labels: {name: shop.service}
    probes:
      state: "ActiveState=failed\nResult=oom-kill\nMemoryMax=67108864"
      log: "systemd[1]: shop.service: A process of this unit has been killed by the OOM killer."
    findings: its limit is 64 MiB
    remedy: restart
    runs: systemctl restart shop.service
  - labels: {name: shop.service}
    probes:
      state: "ActiveState=failed\nResult=exit-code\nExecMainStatus=1"
      log: "shop[80]: bind: Address already in use"
    findings: a restart would meet again
  - labels: {name: shop.service}
    probes: {state: "ActiveState=inactive\nResult=success", log: ""}
    findings: stopped it on purpose
