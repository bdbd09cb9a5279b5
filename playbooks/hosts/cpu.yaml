name: cpu
target: host
extends: process
replaces: [pid]
title: "{{ host }} is short of CPU"

# Two readings of /proc, half a second apart. `ps` would give each process's average since it began.
probes:
  shares: >-
    { head -n 1 /proc/stat; sleep 0.5; head -n 1 /proc/stat; } | awk 'NR == 1 {split($0, was)}
    NR == 2 {for (i = 2; i < 10; i++) all += $i -= was[i]; all /= 100;
    printf "busy=%d\niowait=%d\nsteal=%d\n", 100 - ($5 + $6 + $9) / all, $6 / all, $9 / all}';
    echo "cpus=$(nproc)"; echo "load=$(cut -d ' ' -f 1 /proc/loadavg)"
  # By name: percent of one CPU, how many run, and the busiest.
  processes: >-
    { cat /proc/uptime /proc/[0-9]*/stat; sleep 0.5; cat /proc/uptime /proc/[0-9]*/stat; } 2>/dev/null
    | awk 'NF == 2 {was = now; now = $1; next} {pid = $1; name = $0; sub(/^[^(]*./, "", name); sub(/[)] [^)]*$/, "", name);
    sub(/.*[)] /, ""); used = $12 + $13 - ticks[pid]; ticks[pid] += used}
    was && used {cpu[name] += used; n[name]++; if (used > most[name]) {most[name] = used; top[name] = pid}}
    END {for (name in top) print int(cpu[name] / (now - was)), n[name], top[name], name}' | sort -rn | head -n 6
  # By name, how many wait for a disk or a network filesystem.
  blocked: grep -sh ') D ' /proc/[0-9]*/stat | sed 's/^[^(]*.//; s/) [^)]*$//' | sort | uniq -c | sort -rn | head -n 3

values:
  cpu: probes.shares.stdout | fields
  is_busy: cpu.busy is defined and cpu.busy >= 70
  busiest: probes.processes.stdout | table('percent count pid name') | first
  is_hogged: is_busy and busiest and busiest.percent * 3 > cpu.busy * cpu.cpus
  pid: is_hogged and busiest.pid
  how_busy: "'The ' ~ cpu.cpus ~ ' CPUs are ' ~ cpu.busy ~ '% busy, at a load of ' ~ cpu.load"
  blocked: probes.blocked.stdout | table('count name')

findings:
  - when: cpu.steal | default(0) >= 10 and (not is_busy or 'Steal' in labels.alertname)
    say: The hypervisor gives {{ cpu.steal }}% of this machine's CPU time to others.
    next: Look for spent CPU credits. Otherwise move it to another server, which a stop and start often does.

  - when: is_hogged
    say: >-
      {{ how_busy }}, and {% if busiest.count > 1 %}{{ busiest.count }} processes called {{ busiest.name }} use
      {{ busiest.percent }}% of a CPU. The busiest is {{ culprit }}{% else %}{{ culprit }} uses {{ busiest.percent }}% of a CPU{% endif %}.
    next: If that is no real work, stop it. If it can wait, `renice` it; if not, the host needs more CPUs.

  - when: not found and cpu.busy is defined and (cpu.iowait >= 20 or blocked | map(attribute='count') | sum >= [cpu.cpus, 3] | max)
    say: >-
      The load is {{ cpu.load }}, and the CPUs spend {{ cpu.iowait }}% of their time waiting for storage
      {%- for each in blocked %}{{ '. Stuck on it: ' if loop.first else ', ' }}{{ each.count }} × {{ each.name }}{% endfor %}.
    next: Run `stanch try disk-io {{ host }}`, and look for a network filesystem that does not answer.

  - when: not found and is_busy
    say: >-
      {{ how_busy }}, and no one program that stanch could see uses a third of that
      {%- for each in (probes.processes.stdout | table('percent count pid name'))[:3] %}{{ '. The busiest: ' if loop.first else ', ' }}
      {{- each.name }} at {{ each.percent }}%{% endfor %}.
    next: If those do not add up, look for many short-lived processes, as from a loop in a script.

  - when: not found and cpu.busy is defined
    say: "CPU is not short now. {{ how_busy }}."

prompt: Tell real work from a runaway. A load that is high while the CPUs are idle means waiting for storage.

tests:
  - probes:
      shares: &busy "busy=99\niowait=0\nsteal=0\ncpus=2\nload=9.10"
      processes: "187 1 80 ffmpeg\n3 1 9 sshd"
      process: "400.0 1.0\n80 (ffmpeg) R 1 80 80 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 10000 0\n0::/user.slice/session-4.scope"
    findings: ffmpeg (PID 80, running for 5m) uses 187% of a CPU
  - probes: {shares: *busy, processes: 3 1 9 sshd, blocked: ""}
    findings: no one program
  - probes: {shares: "busy=40\niowait=0\nsteal=45\ncpus=2\nload=3", processes: ""}
    findings: gives 45%
  - probes: {shares: "busy=2\niowait=0\nsteal=0\ncpus=2\nload=14", processes: "", blocked: 14 rsync}
    findings: 14 × rsync
  - probes: {shares: "busy=2\niowait=0\nsteal=0\ncpus=2\nload=0.1", processes: 2 1 9 sshd, blocked: ""}
    findings: CPU is not short now
