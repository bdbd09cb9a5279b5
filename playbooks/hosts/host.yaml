name: host
target: host

probes:
  load: cat /proc/loadavg
  cpus: nproc
  memory: free -m
  disks: df -P -h -x squashfs -x iso9660 -x erofs -x devtmpfs
  failed_units: systemctl --failed --plain --no-legend --no-pager
  by_cpu: ps -eo pid,pcpu,rss,comm --sort=-pcpu | head -n 6
  by_memory: ps -eo pid,pcpu,rss,comm --sort=-rss | head -n 6
  errors: journalctl -p err --since=-30min -n 20 -q --no-pager --no-hostname

# The alert may be about anything, so these say what is unusual on the host, and propose nothing.
findings:
  - when: probes.disks.stdout | grep(' (9[5-9]|100)% /')
    say: >-
      {% for disk in probes.disks.stdout | rows(' (?<percent>9[5-9]|100)% (?<path>/.*)') | sort(attribute='percent', reverse=true) %}
      {{- disk.path }} is {{ disk.percent }}% full. {% endfor %}

  - when: >-
      probes.memory.status == 0
      and probes.memory.stdout | extract('^Mem:.* (\\d+)$') | int * 10 < probes.memory.stdout | extract('^Mem: +(\\d+)') | int
    say: >-
      Only {{ probes.memory.stdout | extract('^Mem:.* (\\d+)$') }} MiB of memory is available. The largest process is
      {{ probes.by_memory.stdout | extract('^ *\\d+ +\\S+ +\\d+ (.+)') }}, with
      {{ (probes.by_memory.stdout | extract('^ *\\d+ +\\S+ +(\\d+)') | int * 1024) | size }}.

  - when: >-
      probes.load.status == 0 and probes.cpus.status == 0
      and probes.load.stdout | extract('^\\S+') | float > probes.cpus.stdout | trim | int * 2
    say: >-
      The load is {{ probes.load.stdout | extract('^\\S+') }} on {{ probes.cpus.stdout | trim }} CPUs. The busiest process is
      {{ probes.by_cpu.stdout | extract('^ *\\d+ +\\S+ +\\d+ (.+)') }}.

  - when: probes.failed_units.status == 0 and probes.failed_units.stdout | trim
    say: "These units have failed: {{ probes.failed_units.stdout | lines | map('extract', '\\\\S+') | join(', ') }}."

prompt: >-
  The probes are a general look at the host, and may have nothing to do with this alert. Start from what the alert
  says, and find its cause.

tests:
  - probes:
      load: 9.10 4.00 1.20 7/210 4411
      cpus: "2"
      by_cpu: "PID %CPU RSS COMMAND\n4410 187 9000 ffmpeg"
    findings: The busiest process is ffmpeg
  - probes: {load: 0.10 0.08 0.02 1/210 4411, cpus: "2", failed_units: ""}
    findings: []
