name: memory
target: host
extends: kernel-log
replaces: [pid, kernel_words]
title: "{{ host }} is short of memory"

probes:
  memory: grep -E '^(MemTotal|MemAvailable|SwapTotal|SwapFree|Shmem|SUnreclaim|Hugetlb):' /proc/meminfo
  # By name: KiB of their own in memory and in swap, how many they are, and the largest.
  processes: >-
    cat /proc/[0-9]*/status 2>/dev/null | awk '/^Name:/ {name = substr($0, 7)} /^Pid:/ {pid = $2} /^RssAnon:/ {own = $2}
    /^VmSwap:/ {own += $2; kib[name] += own; n[name]++; if (own > most[name]) {most[name] = own; top[name] = pid}}
    END {for (name in top) printf "%.0f %d %d %s\n", kib[name], n[name], top[name], name}' | sort -rn | head -n 6
  tmpfs: "{% if is_short and memory.Shmem * 5 > used %}df -P -k -t tmpfs | sort -rn -k 3 | head -n 3{% endif %}"

values:
  memory: probes.memory.stdout | fields
  used: memory.MemTotal - memory.MemAvailable
  swapped: memory.SwapTotal - memory.SwapFree
  is_short: memory.MemAvailable is defined and memory.MemAvailable * 4 < memory.MemTotal
  how_short: >-
    memory.MemAvailable | size ~ ' of ' ~ memory.MemTotal | size ~ ' is available'
    ~ (', with ' ~ swapped | size ~ ' in swap' if swapped else '')
  largest: probes.processes.stdout | table('kib count pid name') | first
  pid: is_short and largest and largest.pid
  tmpfs: probes.tmpfs.stdout | rows(' (?<kib>\\d+) +\\d+ +\\d+% (?<path>.*)') | first
  kernel_words: "'oom-kill:|killed process'"
  kill: kernel_lines | selectattr('at', 'gt', uptime - 3600) | map(attribute='text') | join('\n')
  victim: >-
    kill | rows('(?<scope>cgroup )?[Oo]ut of memory.*: Killed process (?<pid>\\d+) \\((?<name>.*)\\).* anon-rss:(?<kib>\\d+)') | last

findings:
  - when: victim and ('oom' in labels.alertname | lower or not victim.scope)
    say: >-
      {% set group = kill | grep('task_memcg=.*,pid=' ~ victim.pid ~ ',') | join | extract('task_memcg=[^,]*?([^/,]+),') %}
      {% set container = group | extract('([0-9a-f]{12})[0-9a-f]{52}') %}
      {{ (uptime - (kernel_lines | last).at) | duration }} ago the kernel killed {{ victim.name }} (PID {{ victim.pid }}
      {%- if container %}, in the container {{ container }}{% elif group %}, in {{ group }}{% endif %}), which held {{ (victim.kib * 1024) | size }}, because
      {% if victim.scope %}its cgroup reached its own limit{% else %}the host ran out of memory{% endif %}.
    quote: "{{ kill | grep('Killed process') | last }}"
    next: See whether it came back. If it grows steadily, more memory only buys time.

  - when: is_short and tmpfs and tmpfs.kib * 5120 > used and (not largest or tmpfs.kib > largest.kib)
    say: "{{ how_short }}, and the files in the tmpfs {{ tmpfs.path }} take {{ (tmpfs.kib * 1024) | size }}."
    next: They live in memory. Move or remove those that are not needed.

  - when: not found and is_short and largest and largest.kib * 5120 > used
    say: >-
      {{ how_short }}, and {% if largest.count > 1 %}{{ largest.count }} processes called {{ largest.name }} hold
      {{ (largest.kib * 1024) | size }}. The largest is {{ culprit }}{% else %}{{ culprit }} holds {{ (largest.kib * 1024) | size }}{% endif %}.
    next: If that is far more than usual, restart it at a moment of your choosing, before the kernel kills it.

  - when: not found and is_short and memory.SUnreclaim * 5 > used
    say: "{{ how_short }}, and the kernel itself holds {{ memory.SUnreclaim | size }}."
    next: "`sudo slabtop -o` says for what. A leak there ends only with a reboot."

  - when: not found and is_short and memory.Hugetlb | default(0) * 5 > used
    say: "{{ how_short }}, and {{ memory.Hugetlb | size }} is set aside as huge pages."

  - when: not found and is_short
    say: "{{ how_short }}, and no one program that stanch could see holds a fifth of what is used."

  - when: not found and 'oom' in labels.alertname | lower and memory.MemAvailable is defined
    say: >-
      {{ "The kernel's log has no kill in the last hour" if sees_kernel else "stanch may not read the kernel's log, which names what was killed" }}.
      Now {{ how_short }}.

  - when: not found and memory.MemAvailable is defined
    say: "Memory is not short now: {{ how_short }}."
    next: "{% if swapped * 2 > memory.SwapTotal %}Pages stay in swap until they are used, so that tells of an earlier shortage.{% endif %}"

prompt: Tell a leak from a load that has outgrown the host. Never kill a database to free memory.

tests:
  - probes:
      memory: &short "MemTotal: 4194304 kB\nMemAvailable: 102400 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\nShmem: 100 kB\nSUnreclaim: 9000 kB"
      processes: "3145728 1 80 shop\n20000 4 9 sshd"
      process: "7300.0 1.0\n80 (shop) S 1 80 80 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 10000 0\n0::/system.slice/shop.service"
    findings: 100 MiB of 4 GiB is available, and shop (PID 80, in shop.service, running for 2h) holds 3 GiB
  - probes:
      memory: "MemTotal: 4194304 kB\nMemAvailable: 102400 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\nShmem: 3145728 kB\nSUnreclaim: 9 kB"
      processes: 20000 4 9 sshd
      tmpfs: tmpfs 4000000 3145728 854272 79% /dev/shm
    findings: the tmpfs /dev/shm take 3 GiB
  - probes: {memory: *short, processes: 20000 4 9 sshd}
    findings: no one program
  - labels: {alertname: HostOomKillDetected}
    probes:
      memory: &plenty "MemTotal: 4194304 kB\nMemAvailable: 3145728 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB"
      kernel: |
        9000.0 1.0
        [ 8700.0] oom-kill:constraint=CONSTRAINT_MEMCG,task_memcg=/system.slice/shop.service,task=shop,pid=80,uid=0
        [ 8700.0] Memory cgroup out of memory: Killed process 80 (shop) total-vm:900000kB, anon-rss:524288kB, file-rss:0kB
    findings: 5m ago the kernel killed shop (PID 80, in shop.service), which held 512 MiB, because its cgroup
  - probes: {memory: *plenty, kernel: "90000.0 1.0\n[ 87.0] Out of memory: Killed process 80 (shop) total-vm:9kB, anon-rss:5kB"}
    findings: Memory is not short now
  - labels: {alertname: HostOomKillDetected}
    probes: {memory: *plenty, kernel: 9.0 1.0, kernel_access: "0"}
    findings: may not read
