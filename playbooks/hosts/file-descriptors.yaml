name: file-descriptors
target: host
extends: process
replaces: [pid]
title: "{{ host }} is running out of file descriptors"

probes:
  system: cat /proc/sys/fs/file-nr
  # Open, percent of its limit, that limit, and PID.
  processes: >-
    { grep -s '^Max open files' /proc/[0-9]*/limits; {{ sudo }} timeout 5 find /proc/[0-9]*/fd -type l
    {% if not sudo %}2>/dev/null{% endif %}; } | awk '{split($1, path, "/"); pid = path[3]} NF > 1 {limit[pid] = $4} NF == 1 {n[pid]++}
    END {for (pid in n) if (limit[pid] + 0) print n[pid], int(100 * n[pid] / limit[pid]), limit[pid], pid}' | sort -rn | head -n 20
  # What they are, with each number as N.
  kinds: >-
    {% if pid %}{{ sudo }} ls -l /proc/{{ pid }}/fd | sed -n 's/[0-9][0-9]*/N/g; s/.* -> //p' | sort | uniq -c | sort -rn
    | head -n 3{% endif %}

values:
  system: probes.system.stdout | table('open free limit') | first
  is_host_short: system and system.open * 2 > system.limit
  processes: probes.processes.stdout | table('open percent limit pid')
  holder: processes | first if is_host_short else processes | selectattr('percent', 'ge', 70) | first
  pid: holder and holder.pid
  kind: probes.kinds.stdout | table('count name') | first
  of_which: "', of which ' ~ kind.count ~ ' are ' ~ ('sockets' if kind.name == 'socket:[N]' else 'like ' ~ kind.name) if kind else ''"

findings:
  - when: is_host_short and holder and holder.open * 5 > system.open
    say: "The host has {{ system.open }} of {{ system.limit }} files open, and {{ culprit }} holds {{ holder.open }}{{ of_which }}."
    next: &leak If that only ever grows, it is a leak, and a restart buys time. If it follows the load, raise the limit.

  - when: not found and is_host_short
    say: The host has {{ system.open }} of {{ system.limit }} files open, and no one process that stanch could see holds a fifth.
    next: Raise fs.file-max, or look with `sudo lsof`.

  - when: not found and holder
    say: "{{ culprit }} has {{ holder.open }} files open against a limit of {{ holder.limit }}{{ of_which }}."
    next: *leak

  - when: not found and system and processes
    say: The host has {{ system.open }} files open, and neither it nor a process that stanch could see is near its limit.
    next: Without root, stanch sees only its own user's processes.

prompt: Tell a leak from a limit that is too low.

tests:
  - probes:
      system: &plenty "3000\t0\t9223372036854775807"
      processes: "2000 1 524288 1\n1021 99 1024 80"
      kinds: "1000 socket:[N]"
      process: &shop "400.0 1.0\n80 (shop) S 1 80 80 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 10000 0\n0::/system.slice/shop.service"
    findings: has 1021 files open against a limit of 1024, of which 1000 are sockets
  - probes: {system: "95000\t0\t100000", processes: 90000 17 524288 80, kinds: 89000 /tmp/upload-N, process: *shop}
    findings: holds 90000, of which 89000 are like /tmp/upload-N
  - probes: {system: *plenty, processes: 90 8 1024 80}
    findings: near its limit
