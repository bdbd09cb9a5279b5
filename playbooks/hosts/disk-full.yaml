name: disk-full
target: host
extends: process
replaces: [pid]
title: "{{ labels.mountpoint }} is filling up on {{ host }}"

# Each search is cut short, so that a huge disk neither holds up the answer nor is worn by it.
probes:
  space: df -P -k {{ labels.mountpoint }} && stat -c 'device %d' {{ labels.mountpoint }}
  # Blocks of 512 bytes, inode, last write, name. Only twenty files can each take a twentieth.
  largest: >-
    {% if is_full %}{{ sudo }} timeout 5 find {{ labels.mountpoint }} -xdev -type f -size +{{ disk.kib // 20 }}k
    ! -name swapfile ! -name swap.img -exec stat -c '%b %i %Y %n' {} ';' {% if not sudo %}2>/dev/null{% endif %} | sort -rn | head -n 5{% endif %}
  # Blocks, inode, links, descriptor. A file with no links has been deleted.
  held_open: >-
    {% if is_full %}{{ sudo }} timeout 5 find /proc/[0-9]*/fd -type l -exec stat -L -c '%d %b %i %h %n' {} +
    {% if not sudo %}2>/dev/null{% endif %}
    | awk '$1 == {{ disk.device }} && $2 > {{ disk.kib // 10 }} && !seen[$3]++ {print $2, $3, $4, $5}' | sort -rn | head -n 20{% endif %}
  deleted_name: "{% if is_deleted %}{{ sudo }} readlink {{ deleted.descriptor }}{% endif %}"
  folders: >-
    {% if is_full and not is_deleted and not is_one_file %}{{ sudo }} timeout 5 du -k -x -d 8 {{ labels.mountpoint }}
    {% if not sudo %}2>/dev/null{% endif %} | sort -rn | head -n 15{% endif %}
  apt_cache: >-
    {% if disk and disk.percent >= 90 %}{ du -s -k -x /var/cache/apt/archives; stat -c 'device %d' /var/cache/apt/archives; }
    2>/dev/null{% endif %}

values:
  disk: probes.space.stdout | rows(' (?<kib>\\d+) +(?<free>\\d+) +(?<percent>\\d+)% .*\\ndevice (?<device>\\d+)') | first
  # An alert that predicts a full disk fires early, and still wants its culprit.
  is_full: disk and disk.percent >= (10 if 'Fill' in labels.alertname else 60)
  how_full: labels.mountpoint ~ ' is ' ~ disk.percent ~ '% full'
  file: probes.largest.stdout | table('blocks inode written path') | first
  open_files: probes.held_open.stdout | table('blocks inode links descriptor')
  deleted: open_files | selectattr('links', 'eq', 0) | first
  is_deleted: deleted and deleted.blocks * 2.5 > disk.kib and (not file or deleted.blocks > file.blocks)
  deleted_path: probes.deleted_name.stdout | trim | replace(' (deleted)', '')
  # A database's log has a number for a name, or lies beside its data.
  log_name: >-
    '^/var/log/|/logs?/[^/]*[a-z][^/]*$|^/(srv|opt|home|tmp)/(.*/)?[a-z][^/]*\\.(log|out)$'
  is_one_file: file and file.blocks * 1.5 > disk.kib
  holder: deleted if is_deleted else file and open_files | selectattr('inode', 'eq', file.inode) | first
  pid: holder and holder.descriptor | extract('\\d+')
  # Those that hold over half lie one within the other, so the last by name is the deepest.
  folder: >-
    probes.folders.stdout | table('kib path') | selectattr('kib', 'gt', disk.kib / 2)
    | rejectattr('path', 'eq', labels.mountpoint) | sort(attribute='path') | last
  whole: probes.folders.stdout | table('kib path') | selectattr('path', 'eq', labels.mountpoint) | first
  apt: probes.apt_cache.stdout | rows('^(?<kib>\\d+)\\s.*\\ndevice (?<device>\\d+)') | first

findings:
  - when: not disk and probes.space.stderr
    say: "stanch cannot measure {{ labels.mountpoint }}: {{ probes.space.stderr | lines | first }}"
    next: If node-exporter runs in a container, its mount points may differ from the host's.

  - when: disk and not is_full
    say: "{{ labels.mountpoint }} is only {{ disk.percent }}% full now, with {{ (disk.free * 1024) | size }} free."

  # Downloaded packages can be fetched again, so they are the one thing that is safe to delete unseen.
  - when: not found and apt and apt.device == disk.device and apt.kib * 4 > disk.kib and not (file and file.blocks > apt.kib * 2)
    say: "{{ how_full }}, and apt's downloaded packages take {{ (apt.kib * 1024) | size }} of it."
    remedy: clean_apt_cache

  # A database deletes its scratch files as it opens them, and a restart of these others would end much else.
  - when: >-
      not found and is_deleted and disk.percent >= 80 and deleted_path | grep(log_name) and process_unit
      and not process_unit | grep('^(ssh|dbus|cron|docker|containerd|crio|kubelet|k3s|rke2|postgres|mysql|maria|mongo|redis|valkey)')
    say: &deleted >-
      {{ how_full }}: {{ deleted_path }} was deleted, but {{ culprit }} holds it open, so it still takes
      {{ (deleted.blocks * 512) | size }}.
    next: Have whatever rotates that log tell the service to reopen it.
    remedy: restart_holder

  - when: not found and is_deleted
    say: *deleted
    next: The space comes back when that process closes the file or ends. Until then, {{ deleted.descriptor }} can be copied.

  - when: not found and is_full and not is_one_file and folder and not (file and file.blocks > folder.kib)
    say: "{{ how_full }}, and the files under {{ folder.path }} take {{ (folder.kib * 1024) | size }} of it."
    next: Remove those that are not needed, but never a database's, and see what should have removed them.

  - when: not found and is_full and not is_one_file and whole and whole.kib * 2 < disk.kib
    say: >-
      {{ how_full }}, and only {{ (whole.kib * 1024) | size }} of the {{ (disk.kib * 1024) | size }} in use is in files that stanch can see.
    next: >-
      The rest is in deleted files held open (`sudo lsof +L1`), in folders closed to stanch (`sudo du -xh -d2`), in snapshots, or
      hidden under a mount point.

  - when: not found and is_full and file and file.blocks * 2 > disk.kib
    say: >-
      {{ how_full }}, and {{ file.path }} takes {{ (file.blocks * 512) | size }} of it. It was last written at
      {{ file.written | time }}{% if pid %}, and {{ culprit }} has it open{% endif %}.
    next: >-
      {% if not file.path | grep(log_name ~ '|/core[.\\d]*$|\\.hprof$') %}Find out whose it is. Never remove or empty a file of a
      database; enlarge the disk instead.{% elif pid %}If it is not needed, empty it. Removing an open file frees nothing.
      {% else %}If it is not needed, remove it.{% endif %}

  - when: not found and is_full
    say: "{{ how_full }}, with {{ (disk.free * 1024) | size }} left, and no one file or folder that stanch could see explains it."
    quote: "{% for each in (probes.folders.stdout | table('kib path'))[1:4] %}{{ each.path }} {{ (each.kib * 1024) | size }}{{ '' if loop.last else ', ' }}{% endfor %}"
    next: Look further with `sudo du -xh -d2`.

prompt: >-
  Find what is using the space, and whether it is still growing. Delete only what can be rebuilt or fetched again;
  otherwise say what a person should decide.

remedies:
  clean_apt_cache:
    run: apt-get clean
    verify: df -P {{ labels.mountpoint }} | grep -Eq ' [1-8]?[0-9]% '
    settle: 10s
  restart_holder:
    run: "{% if is_deleted %}systemctl restart {{ process_unit }}{% endif %}"
    verify: systemctl is-active {{ process_unit }} && df -P {{ labels.mountpoint }} | grep -Eq ' [1-7]?[0-9]% '

tests:
  - labels: &var {mountpoint: /var}
    probes:
      space: &full "/dev/vdb 1000000 970000 30000 97% /var\ndevice 65"
      largest: 1638400 12 1798859460 /var/log/shop/debug.log
      held_open: 1638400 12 1 /proc/80/fd/3
      process: &shop "7300.0 1.0\n80 (shop) S 1 80 80 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 10000 0\n0::/system.slice/shop.service"
      apt_cache: "300000\t/var/cache/apt/archives\ndevice 65"
    findings: >-
      /var/log/shop/debug.log takes 800 MiB of it. It was last written at 2027-01-02 03:11 UTC, and shop (PID 80, in
      shop.service, running for 2h) has it open
  - labels: *var
    probes: {space: *full, largest: "", apt_cache: "409600\t/var/cache/apt/archives\ndevice 65"}
    findings: apt's downloaded packages take 400 MiB
    remedy: clean_apt_cache
  - labels: *var
    probes: {space: *full, largest: "", held_open: 1638400 12 0 /proc/80/fd/3, process: *shop, deleted_name: /var/log/a.log (deleted)}
    findings: /var/log/a.log was deleted
    remedy: restart_holder
    runs: systemctl restart shop.service
  - labels: *var
    probes: {space: *full, largest: "", held_open: 1638400 12 0 /proc/80/fd/3, process: *shop, deleted_name: /var/tmp/sort (deleted)}
    findings: /proc/80/fd/3 can be copied
  - labels: *var
    probes: {space: *full, largest: "", held_open: "", folders: "970000\t/var\n716800\t/var/spool\n716800\t/var/spool/mail\n9000\t/var/tmp"}
    findings: under /var/spool/mail take 700 MiB
  - labels: *var
    probes: {space: *full, largest: 204800 12 1798859460 /var/a.db, held_open: "", folders: "102400\t/var"}
    findings: only 100 MiB of the 947.3 MiB in use
  - labels: *var
    probes: {space: *full}
    findings: no one file or folder that stanch could see
  - labels: *var
    probes: {space: "/dev/vdb 1000000 200000 819200 20% /var\ndevice 65"}
    findings: only 20% full now
  - labels: *var
    probes: {space: {stderr: "df: /var: No such file or directory", status: 1}}
    findings: cannot measure /var
  - labels: *var
    probes: {space: *full, largest: "", held_open: 1638400 12 0 /proc/80/fd/3, process: *shop, deleted_name: /var/queue/0000.log (deleted)}
    findings: can be copied
  - labels: *var
    probes: {space: *full, largest: 1638400 12 1798859460 /var/lib/mysql/ibdata1, held_open: ""}
    findings: Never remove or empty a file of a database
