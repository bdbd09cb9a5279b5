name: clock
target: host
extends: service
replaces: [service_name, unit_names, named_unit, answers]
title: "The clock of {{ host }} is off"

probes:
  chrony: "{% if 'chrony' in keeper %}chronyc -n tracking && chronyc -n sources{% endif %}"
  timesyncd: "{% if 'timesyncd' in keeper %}timedatectl show -p NTPSynchronized && timedatectl timesync-status{% endif %}"
  ntpd: "{% if keeper is startingwith('ntp') %}ntpq -pn{% endif %}"

values:
  service_name: "'a time service'"
  unit_names: "['chrony.service', 'chronyd.service', 'ntp.service', 'ntpd.service', 'ntpsec.service', 'systemd-timesyncd']"
  named_unit: (units | selectattr('state', 'eq', 'failed') | first or units | first or {}).name
  answers: running
  keeper: (running | first or {}).name or ''
  tracking: probes.chrony.stdout | fields
  sources: >-
    probes.chrony.stdout | rows('^[\\^=#](?<mark>.) (?<name>\\S+) +\\d+ +-?\\d+ +(?<reach>\\d+) ')
    + probes.ntpd.stdout | rows('^(?<mark>[ *+#ox.-])(?<name>[\\w.:]+) +\\S+ +\\d+ +[a-oq-z] +\\S+ +\\d+ +(?<reach>\\d+) ')
  offset: >-
    probes.chrony.stdout | rows('^System time *: (?<seconds>[\\d.]+) seconds (?<way>fast|slow)') | first
  timesyncd: probes.timesyncd.stdout | fields
  # What the other two say of it, where that is 50 ms or more.
  drift: >-
    probes.timesyncd.stdout | extract('Offset: ([+-](?:(?:[5-9]\\d|\\d{3})[\\d.]*ms|[\\d.]+(?:s|min|h|d)\\b.*))')
    or probes.ntpd.stdout | rows('^[*o].* (?<ms>[+-]?(?:[5-9]\\d|\\d{3,})\\.\\d+) +\\S+$') | map(attribute='ms') | join

findings:
  - when: not units and probes.units.status == 1 and not probes.units.stderr
    say: "No time service is installed or enabled: neither chrony, ntpd nor systemd-timesyncd."
    next: Install one. If the clock is far off, its first step can upset databases and timers.

  - when: sources and not sources | rejectattr('reach', 'eq', 0) | list
    say: "{{ keeper }} runs, and none of its sources answers: {{ (sources | map(attribute='name') | list)[:4] | join(', ') }}."
    next: &blocked Check that UDP port 123 is open on the way there, and that those servers are up.

  - when: not found and probes.chrony.status == 0 and not sources
    say: "{{ keeper }} runs, and has no source of time."
    next: Check the `server` and `pool` lines of its config, and that their names resolve.

  - when: not found and sources and not sources | selectattr('mark', 'in', ['*', 'o']) | list
    say: "{{ keeper }} hears from {{ sources | rejectattr('reach', 'eq', 0) | map(attribute='name') | join(', ') }}, and trusts none."
    next: They disagree or are not in step themselves, or it has only just started.

  - when: not found and offset and offset.seconds >= 0.05
    say: "The clock is {{ offset.seconds | round(2) }} s {{ offset.way }}, and {{ keeper }} is correcting that gradually."
    next: "`chronyc makestep` ends it at once. A jump can upset databases and timers, so choose the moment."

  - when: not found and drift
    say: "{{ keeper }} measures the clock as off by {{ drift }}{{ ' ms' if probes.ntpd.stdout else '' }}."

  - when: not found and timesyncd.NTPSynchronized | default('') == 'no'
    say: "systemd-timesyncd has had {{ timesyncd['Packet count'] | default(0) }} answers from {{ timesyncd.Server | default('no server') }}, and is not in step."
    next: *blocked

  - when: not found and (sources or timesyncd.NTPSynchronized)
    say: "{{ keeper }} has the clock in step now."

prompt: Find why the time service has no good source. Never set the clock by hand.

tests:
  - probes:
      units: &chrony chrony.service active
      chrony: "System time     : 0.000 seconds fast of NTP time\n^? 192.0.2.1     0   6     0     -     +0ns[   +0ns] +/-    0ns"
    findings: "none of its sources answers: 192.0.2.1"
  - probes: {units: *chrony, chrony: "System time     : 4.211 seconds slow of NTP time\n^* 192.0.2.1  2   6   377    9   +1ms"}
    findings: The clock is 4.21 s slow
  - probes: {units: *chrony, chrony: "System time     : 0.0001 seconds slow of NTP time\n^* 192.0.2.1  2   6   377    9   +1ms"}
    findings: in step now
  - probes: {units: ntpsec.service active, ntpd: " 192.0.2.1  .INIT.  16 u    -   64    0   0.0000   0.0000   0.0001"}
    findings: none of its sources answers
  - probes: {units: systemd-timesyncd.service active, timesyncd: "NTPSynchronized=no\n Server: 192.0.2.1 (ntp.example.com)\n Packet count: 0"}
    findings: 0 answers from 192.0.2.1
  - probes: {units: chrony.service failed, state: "ActiveState=failed\nResult=signal\nExecMainCode=2\nExecMainStatus=9", log: ""}
    findings: chrony.service was killed by SIGKILL
    remedy: restart
  - probes: {units: ntpsec.service active, ntpd: "*192.0.2.1  .GPS.  1 u    9   64  377   0.9000 -950.123   0.0001"}
    findings: off by -950.123 ms
  - probes: {units: systemd-timesyncd.service active, timesyncd: "NTPSynchronized=yes\n Offset: +2.3s"}
    findings: off by +2.3s
  - probes: {units: {status: 1}}
    findings: No time service
