# It reads only the counters that a JVM publishes, so it never pauses one.
name: jvm
target: host
extends: process
replaces: [pid]

probes:
  jvms: pidof java
  listener: "{% if port %}{{ sudo }} ss -Htlnp 'sport = :{{ port }}'{% endif %}"
  heap: "{% if pid %}{{ sudo }} jstat -gc {{ pid }} && {{ sudo }} jstat -gccapacity {{ pid }}{% endif %}"
  size: "{% if pid %}grep -E '^(Threads|VmRSS):' /proc/{{ pid }}/status{% endif %}"
  # Its threads by name, with each number as N.
  threads: >-
    {% if pid and 'Thread' in labels.alertname %}cat /proc/{{ pid }}/task/*/comm | sed 's/[0-9][0-9]*/N/g' | sort | uniq -c
    | sort -rn | head -n 3{% endif %}

values:
  port: labels.instance | default('') | extract(':(\\d+)$')
  jvms: probes.jvms.stdout | split | list
  listener: probes.listener.stdout | extract('"java",pid=(\\d+)')
  pid: listener or (jvms | length == 1 and jvms[0])
  gc: (probes.heap.stdout | lines)[:2] | join('\n') | table | first
  capacity: (probes.heap.stdout | lines)[2:] | join('\n') | table | first
  size: probes.size.stdout | fields
  pool: probes.threads.stdout | table('count name') | first

findings:
  - when: not pid
    say: "{{ jvms | length }} JVMs run on this host{% if jvms %}, and stanch cannot tell which the alert is about{% endif %}."

  - when: pool and size.Threads and 'Count' in labels.alertname
    say: "{{ culprit }} has {{ size.Threads }} threads, and {{ pool.count }} of them are called like {{ pool.name }}."
    next: If that number only grows, a pool is being made and never shut down.

  - when: gc and capacity and gc.ou * 10 >= capacity.ogcmx * 8
    say: >-
      The old generation of {{ culprit }} is {{ gc.ou | percent_of(capacity.ogcmx) }}% full, at {{ (gc.ou * 1024) | size }} of
      {{ (capacity.ogcmx * 1024) | size }}, after {{ gc.fgc }} full collections that took {{ gc.fgct | duration }}.
    next: Take a heap dump before you restart it, to tell a leak from an -Xmx that is too low.

  - when: not found and pid and size.Threads
    say: >-
      {{ culprit }} holds {{ size.VmRSS | size }} and has {{ size.Threads }} threads
      {%- if gc and capacity %}. Its old generation is {{ gc.ou | percent_of(capacity.ogcmx) }}% full, its metaspace holds
      {{ (gc.mu * 1024) | size }}, and it has spent {{ gc.gct | duration }} collecting{% endif %}.
    next: "{% if 'Thread' in labels.alertname %}`jcmd {{ pid }} Thread.print` shows which threads wait for which. It pauses the JVM briefly.{% endif %}"

prompt: A heap dump or a thread dump pauses the JVM, so say so when you propose one.

tests:
  - probes:
      jvms: "80"
      process: &shop "7300.0 1.0\n80 (java) S 1 80 80 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 10000 0\n0::/system.slice/shop.service"
      heap: "OU MU FGC FGCT GCT\n1024000.0 90000.0 412 660.5 700.1\nOGCMX\n1048576.0"
    findings: is 98% full, at 1000 MiB of 1 GiB, after 412 full collections that took 11m
  - labels: {alertname: JvmThreadCountHigh}
    probes: {jvms: "80", process: *shop, size: "VmRSS: 9000 kB\nThreads:\t930", threads: 900 pool-N-thread-N}
    findings: 900 of them are called like pool-N-thread-N
  - probes: {jvms: 80 81}
    findings: cannot tell which
