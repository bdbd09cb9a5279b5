# Also a base for others, which set `unit`. With none, it runs nothing and finds nothing.
name: service-down
target: host
extends: process
replaces: [pid]
title: "{{ labels.name }} is down on {{ host }}"

probes:
  state: >-
    {% if unit %}systemctl show {{ unit }} -p LoadState,ActiveState,SubState,Result,Type,NRestarts,MainPID,ExecMainCode
    -p ExecMainStatus,MemoryMax,StateChangeTimestamp,StateChangeTimestampMonotonic,User,Group,WorkingDirectory
    -p EnvironmentFiles,TimeoutStartUSec && cat /proc/uptime{% endif %}
  log: "{% if unit %}journalctl -u {{ unit }} -n 120 --no-pager --no-hostname{% endif %}"
  # A command line can hold a secret, so only its program and its numbers leave the host.
  program: "{% if state.ExecMainStatus == 203 %}systemctl show {{ unit }} -p ExecStart | grep -oE 'path=[^ ]+'{% endif %}"
  numbers: >-
    {% if in_use and not logged_ports %}systemctl show {{ unit }} -p ExecStart | grep -oE 'argv[^;]*' | grep -oE '[ :=][0-9]{2,5} '{% endif %}
  ports: "{% if in_use %}{{ sudo }} ss -Htlnp || {{ sudo }} netstat -tlnp{% endif %}"
  full_disks: "{% if no_space %}df -P -k | grep -E ' (9[89]|100)% ' | grep -vE '^/dev/loop| /snap/'{% endif %}"

values:
  unit: labels.name
  # How a sentence names it.
  who: unit
  # The last lines of a log that it keeps outside the journal.
  own_log: "''"
  state: >-
    dict({'LoadState': '', 'ActiveState': '', 'SubState': '', 'Result': '', 'Type': '', 'NRestarts': 0, 'ExecMainCode': 0,
    'ExecMainStatus': 0, 'StateChangeTimestamp': '', 'StateChangeTimestampMonotonic': 0}, **probes.state.stdout | fields)
  at: "' at ' ~ state.StateChangeTimestamp if state.StateChangeTimestamp else ''"
  is_new: (probes.state.stdout | extract('^(\\d+)\\.\\d+ ') or 0) | int - state.StateChangeTimestampMonotonic / 1000000 < 120
  is_looping: state.SubState == 'auto-restart' or (state.NRestarts >= 3 and state.ActiveState in ['active', 'activating'] and is_new)
  # A port that must be open once it is back.
  port_to_check: none
  has_failed: state.ActiveState == 'failed'
  # Starting a job again repeats its work, which only a person can weigh.
  may_restart: has_failed and state.Type != 'oneshot' and not was_stopped
  was_stopped: run | grep('systemd.1.. Stopping ')
  # The last run that ended. In a crash loop, the one after it may have said nothing yet.
  run: (probes.log.stdout | extract('(?s)^.*Failed with result[^\\n]*') or probes.log.stdout) | last_run
  # What the program itself said last, without the indented frames of a stack trace.
  # An error that it lived through, long before, is not why it stopped.
  said: >-
    ((run | grep('systemd.1.: |^-- |^\\s|\\]: \\s', false) | map('extract', '(?:^[^\\[]*\\[\\d+\\]: )?(.*)') | list)[-8:] | join('\n') ~ '\n' ~ own_log)
    if (has_failed or is_looping) and state.Result not in ['signal', 'core-dump', 'oom-kill', 'watchdog', 'timeout'] else ''
  last_words: >-
    said | grep('(?i)fatal|panic|error|exception|cannot|could not|unable|refused|fail') | last or said | grep('\\S') | last or ''
  in_use: said | grep('(?i)address (already )?in use|EADDRINUSE') | last
  logged_ports: >-
    said | rows('(?i)(?:(?:\\d\\.\\d+\\.\\d+|[\\]* ]|::|localhost):|port[ =:"]+|\', )(?<port>\\d{2,5})\\b') | map(attribute='port') | list
  wanted_ports: >-
    logged_ports or probes.numbers.stdout | rows('(?<port>\\d+)') | map(attribute='port') | list
  listener: >-
    probes.ports.stdout | rows(':(?<port>\\d+) +\\S+:\\*(?:(?:.*?pid=| +LISTEN +)(?<pid>\\d+))?')
    | selectattr('port', 'in', wanted_ports) | first
  pid: listener.pid if listener else state.MainPID
  no_space: said | grep('(?i)no space left') | last
  bad_config: >-
    said | grep('(?i)syntax error|(invalid|bad|error (in|\\w+ing)) (the )?config|config\\w* (file )?error|unknown (directive|variable)|bad directive|\\[emerg\\](?:.* in /)|(unrecognized|invalid value for)( configuration)? parameter|^>>> ')
  denied: said | grep('(?i)\\b(warn|info|debug)|continuing|ignor', false) | join('\n') | grep('(?i)permission denied|read-only file system') | last

findings:
  - when: not found and state.LoadState == 'not-found'
    say: "There is no unit called {{ unit }} on this host."
    next: Check whether it was removed, and whether the alert names the right host.

  - when: not found and state.LoadState in ['masked', 'bad-setting', 'error']
    say: "systemd will not start {{ who }}: {{ 'it is masked' if state.LoadState == 'masked' else 'its unit file has a mistake' }}."
    next: "`systemctl status {{ unit }}` says more."

  - when: not found and state.ActiveState == 'active' and not is_looping
    say: >-
      {{ who }} is running again{% if state.StateChangeTimestamp %}, since {{ state.StateChangeTimestamp }}{% endif %}
      {%- if state.NRestarts %}; systemd has restarted it {{ state.NRestarts | counted('time') }}{% endif %}.

  - when: not found and has_failed and was_stopped
    say: "{{ who }} was told to stop{{ at }}, and counts as failed only for how it ended ({{ state.Result }})."
    next: If it was not meant to stay down, run `systemctl start {{ unit }}`.

  - when: not found and may_restart and state.Result == 'oom-kill'
    say: &oom >-
      {{ who }} was killed for using too much memory{{ at }}
      {%- if state.MemoryMax is number %}: its limit is {{ state.MemoryMax | size }}{% endif %}.
    quote: "{{ run | grep('(?i)\\\\boom|out of memory') | last or '' }}"
    next: A restart brings it back, but it may grow again.
    remedy: restart

  - when: not found and (is_looping or has_failed) and "result 'oom-kill'" in run
    say: *oom
    next: Raise the limit, or find what grows.

  - when: not found and (has_failed or is_looping) and state.ExecMainStatus in [200, 203, 216, 217]
    say: >-
      systemd cannot start {{ who }}:
      {% if state.ExecMainStatus == 200 %}its working folder {{ state.WorkingDirectory | default('') }} is missing or closed to it
      {%- elif state.ExecMainStatus == 203 %}its program {{ probes.program.stdout | extract('path=(\\S+)') }} is missing or not executable
      {%- elif state.ExecMainStatus == 216 %}its group {{ state.Group | default('') }} does not exist
      {%- else %}its user {{ state.User | default('') }} does not exist{% endif %}.
    quote: "{{ run | grep('Failed at step') | last or '' }}"
    next: &put_back Correct the unit file or put back what is missing. A restart would fail the same way.

  - when: not found and state.Result == 'resources' and 'Failed to load environment files' in probes.log.stdout
    say: >-
      systemd cannot start {{ who }}: it cannot read
      {{ probes.state.stdout | rows('^EnvironmentFiles=(?<path>.*) .ignore_errors=no') | map(attribute='path') | join(' or ') }}.
    next: *put_back

  - when: not found and in_use and listener
    say: >-
      {{ who }} cannot start, because {{ culprit if listener.pid else 'a process that stanch may not see' }} holds port
      {{ listener.port }}.
    quote: "{{ in_use }}"
    next: Stop that process or move one of the two to another port, then restart {{ unit }}.

  - when: not found and may_restart and in_use and logged_ports and probes.ports.status == 0
    say: "{{ who }} stopped{{ at }} because port {{ logged_ports | last }} was taken. Nothing listens on it now."
    quote: "{{ in_use }}"
    remedy: restart

  - when: not found and no_space and probes.full_disks.stdout
    say: >-
      {{ who }} stopped{{ at }} for want of disk space, and this is still full:
      {{ probes.full_disks.stdout | lines | map('extract', '% (.*)') | join(', ') }}.
    quote: "{{ no_space }}"
    next: Make room, then restart it. `stanch try disk-full {{ host }} mountpoint=…` says what takes the space.

  - when: not found and bad_config
    say: "{{ who }} stopped{{ at }} on a mistake in its config: {{ (bad_config | unique | list)[-3:] | join(' ') }}"
    next: Correct that, then restart it.

  - when: not found and (in_use or no_space or denied)
    say: "{{ who }} stopped{{ at }} on an error that a restart would meet again: {{ in_use or no_space or denied }}"
    next: Remove that cause, then restart it.

  - when: not found and has_failed and not may_restart
    say: >-
      The job {{ who }} {{ 'exited with status ' ~ state.ExecMainStatus if state.Result == 'exit-code' else 'failed (' ~ state.Result ~ ')' }}{{ at }}.
    quote: "{{ last_words }}"
    next: It may have done part of its work. If that can safely be done twice, run `systemctl start {{ unit }}`.

  - when: not found and has_failed and state.Result in ['timeout', 'watchdog']
    say: >-
      systemd ended {{ who }}{{ at }}, because it
      {% if state.Result == 'watchdog' %}stopped answering its watchdog{% elif 'start operation timed out' in run %}took over
      {{ state.TimeoutStartUSec | default('its time') }} to start{% else %}ran out of time{% endif %}.
    remedy: restart

  - when: not found and has_failed and state.ExecMainCode in [2, 3]
    say: >-
      {{ who }} was killed by
      {{ {6: 'SIGABRT', 9: 'SIGKILL', 11: 'SIGSEGV', 15: 'SIGTERM'}[state.ExecMainStatus] | default('signal ' ~ state.ExecMainStatus) }}
      {{- at }}, and has stayed down.
    quote: "{{ run | grep('Main process exited') | last or '' }}"
    remedy: restart

  - when: not found and has_failed
    say: >-
      {{ who }} {% if state.ExecMainStatus %}exited with status {{ state.ExecMainStatus }}{% else %}failed ({{ state.Result }}){% endif %}{{ at }}.
    quote: "{{ last_words }}"
    remedy: restart

  - when: not found and is_looping
    say: >-
      {% set ending = run | extract('Main process exited, code=\\w+, (status=\\S+)') %}
      {{ who }} is in a crash loop, with {{ state.NRestarts | counted('restart') }} so far{% if ending %}; the last run ended with {{ ending }}{% endif %}.
    quote: "{{ last_words }}"
    next: systemd is already restarting it, so look for the cause in its log.

  - when: not found and state.ActiveState == 'inactive' and 'Dependency failed' in (probes.log.stdout | lines)[-3:] | join
    say: "{{ who }} was not started, because a unit that it needs has failed."
    next: "`systemctl list-dependencies {{ unit }}` shows which."

  - when: not found and state.ActiveState == 'inactive'
    say: "{{ who }} was stopped{{ at }}, and did not fail: someone may have stopped it on purpose."
    next: If not, run `systemctl start {{ unit }}`.

  - when: not found and state.ActiveState in ['activating', 'deactivating']
    say: "{{ who }} began to {{ 'start' if state.ActiveState == 'activating' else 'stop' }}{{ at }}, and has not finished."
    quote: "{{ probes.log.stdout | lines | last or '' }}"

prompt: >-
  Find why the unit stopped. A restart helps only if that cause has passed; if it would fail the same way, fix the
  cause or say what a person must do.

remedies:
  restart:
    # A unit that has hit its start limit refuses a plain restart.
    run: >-
      {% if 'Start request repeated too quickly' in probes.log.stdout | last_run %}systemctl reset-failed {{ unit }} &&
      {% endif %}systemctl restart {{ unit }}
    # A job that has done its work is inactive, not active.
    verify: >-
      {% if state.Type == 'oneshot' %}systemctl show {{ unit }} -p Result | grep -q =success
      {% else %}systemctl is-active {{ unit }}{% endif %}
      {% if port_to_check %}&& { ss -Htln || netstat -tln; } | grep ':{{ port_to_check }} '{% endif %}
    settle: 60s

tests:
  - labels: &shop {name: shop.service}
    probes:
      state: "ActiveState=failed\nResult=oom-kill\nMemoryMax=67108864"
      log: "systemd[1]: shop.service: A process of this unit has been killed by the OOM killer."
    findings: its limit is 64 MiB
    remedy: restart
    runs: systemctl restart shop.service
  - labels: *shop
    probes:
      state: &exited "ActiveState=failed\nResult=exit-code\nExecMainStatus=1"
      log: "Jan 02 03:22:80 shop[80]: OSError: [Errno 98] Address already in use"
      numbers: " 8080 "
      ports: "tcp 0 0 0.0.0.0:22 0.0.0.0:* LISTEN 7/sshd\ntcp 0 0 0.0.0.0:8080 0.0.0.0:* LISTEN 90/nc"
      process: "400.0 1.0\n90 (nc) S 1 80 80 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 10000 0\n0::/"
    findings: nc (PID 90, running for 5m) holds port 8080
  - labels: *shop
    probes: {state: *exited, log: "shop[80]: listen tcp :8080: bind: address already in use", ports: "LISTEN 0 9 *:22 *:*"}
    findings: Nothing listens on it now
    remedy: restart
  - labels: *shop
    probes: {state: *exited, log: "shop[80]: bind: Address already in use", numbers: "", ports: {status: 127}}
    findings: a restart would meet again
  - labels: *shop
    probes: {state: *exited, log: "shop[80]: write: No space left on device", full_disks: /dev/vdb 9 9 0 100% /srv}
    findings: "still full: /srv"
  - labels: *shop
    probes: {state: "ActiveState=failed\nResult=signal\nExecMainCode=2\nExecMainStatus=9", log: "shop[80]: GET /admin: permission denied"}
    findings: killed by SIGKILL
    remedy: restart
  - labels: *shop
    probes:
      state: "ActiveState=active\nNRestarts=40\nStateChangeTimestampMonotonic=899000000\n900.5 1.0"
      log: |
        systemd[1]: Started shop.service.
        shop[80]: cannot reach db-1:5432
        systemd[1]: shop.service: Main process exited, code=exited, status=3/NOTIMPLEMENTED
        systemd[1]: shop.service: Failed with result 'exit-code'.
        systemd[1]: Started shop.service.
    findings: cannot reach db-1:5432
  - labels: *shop
    probes: {state: "ActiveState=active\nNRestarts=40\nStateChangeTimestampMonotonic=9000000\n900.5 1.0", log: ""}
    findings: is running again
  - labels: *shop
    probes: {state: "ActiveState=inactive\nResult=success", log: ""}
    findings: stopped it on purpose
  - labels: *shop
    probes: {state: "ActiveState=failed\nType=oneshot\nResult=exit-code\nExecMainStatus=1", log: "shop[80]: charged 412 of 900"}
    findings: It may have done part of its work
  - labels: *shop
    probes: {state: *exited, log: "systemd[1]: Stopping shop.service...\nsystemd[1]: shop.service: Failed with result 'exit-code'."}
    findings: was told to stop
  - labels: *shop
    probes: {state: *exited, log: "shop[80]: WARN cache: Permission denied\nshop[80]: panic: nil pointer"}
    findings: "exited with status 1. panic: nil pointer"
    remedy: restart
