# A base for others. Set `pid`, and `culprit` says which process that is, whose it is, and since when it runs.
name: process
target: host

probes:
  process: "{% if pid %}cat /proc/uptime /proc/{{ pid }}/stat /proc/{{ pid }}/cgroup{% endif %}"

values:
  pid: labels.pid
  process: probes.process.stdout | rows('^\\d+ \\((?<name>.*)\\) (?<state>\\S) (?:\\S+ ){18}(?<ticks>\\d+) ') | first
  process_unit: probes.process.stdout | extract(':/system.slice/(?:.*/)?([^/\\n]+\\.service)(?:/|$)')
  process_container: probes.process.stdout | extract('[/-]([0-9a-f]{12})[0-9a-f]{52}')
  culprit: >-
    process.name ~ ' (PID ' ~ pid
    ~ (', in the container ' ~ process_container if process_container else ', in ' ~ process_unit if process_unit else '')
    ~ ', running for ' ~ (probes.process.stdout | extract('^\\S+') | float - process.ticks / 100) | duration ~ ')'
    if process else 'PID ' ~ pid ~ ' (which has ended, or is hidden from stanch)'
