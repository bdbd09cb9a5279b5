name: disk-io
target: host
extends: process
replaces: [pid]
title: "A disk of {{ host }} is slow or saturated"

# Two readings, half a second apart.
probes:
  # Percent of the time in use, KiB a second read and written, milliseconds for each request.
  disks: >-
    { cat /proc/diskstats; sleep 0.5; cat /proc/diskstats; } | awk '$3 ~ /^(loop|ram|zram)/ {next} !($3 in was) {was[$3] = $0; next}
    {split(was[$3], old); for (i = 4; i < 14; i++) $i -= old[i]; n = $4 + $8;
    print ($13 > 500 ? 100 : int($13 / 5)), $6, $10, (n ? int(($7 + $11) / n) : 0), $3}' | sort -rn | head -n 20
  # KiB a second, and PID.
  processes: >-
    { {{ sudo }} grep -sE '^(read|write)_bytes' /proc/[0-9]*/io; sleep 0.5; {{ sudo }} grep -sE '^(read|write)_bytes' /proc/[0-9]*/io; }
    | awk '{split($1, path, "/"); if ($1 in was) kib[path[3]] += ($2 - was[$1]) / 512; was[$1] = $2}
    END {for (pid in kib) if (kib[pid]) print int(kib[pid]), pid}' | sort -rn | head -n 5

values:
  disks: probes.disks.stdout | table('busy read written wait name')
  disk: disks | selectattr('name', 'eq', labels.device | default('')) | first or disks | first
  is_strained: disk and (disk.busy >= 50 or disk.wait >= 50)
  heaviest: probes.processes.stdout | table('kib pid') | first
  traffic: disk.read + disk.written
  # One that does far more than this disk is using another.
  is_hogged: is_strained and heaviest and heaviest.kib * 3 > traffic and heaviest.kib < traffic * 2
  pid: is_hogged and heaviest.pid
  how_busy: >-
    disk.name ~ ' is ' ~ disk.busy ~ '% busy, reading ' ~ (disk.read * 1024) | size ~ '/s and writing '
    ~ (disk.written * 1024) | size ~ '/s at ' ~ disk.wait ~ ' ms a request'

findings:
  - when: is_strained and disk.wait >= 50 and traffic < 1024
    say: "{{ how_busy }}: it is slow with little to do."
    next: Look for a failing disk, a spent burst balance, or trouble in the storage behind it.

  - when: not found and is_hogged
    say: "{{ how_busy }}. The heaviest user of this host's disks is {{ culprit }}, with {{ (heaviest.kib * 1024) | size }}/s."
    next: If its work can wait, stop it or lower it with `ionice -c3`.

  - when: not found and is_strained
    say: "{{ how_busy }}, and stanch cannot put that down to one process."
    next: Look for swapping, a RAID rebuild, or a process of another user with `sudo iotop`.

  - when: not found and disk
    say: "The disk is not strained now: {{ how_busy }}."

prompt: Tell a disk that is asked too much from one that is failing.

tests:
  - labels: {device: vdb}
    probes:
      disks: "99 0 0 1 vda\n97 0 204800 12 vdb"
      processes: 199680 80
      process: "400.0 1.0\n80 (rsync) D 1 80 80 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 10000 0\n0::/system.slice/backup.service"
    findings: rsync (PID 80, in backup.service, running for 5m), with 195 MiB/s
  - probes: {disks: 100 8 40 900 vda, processes: ""}
    findings: it is slow with little to do
  - probes: {disks: 90 80000 0 9 vda, processes: 4 9}
    findings: down to one process
  - probes: {disks: 1 0 40 0 vda, processes: 40 9}
    findings: not strained now
