name: inodes
target: host
title: "{{ labels.mountpoint }} is running out of inodes on {{ host }}"

probes:
  inodes: df -P -i {{ labels.mountpoint }}
  # How many entries lie under each folder. The search is cut short on a huge disk.
  folders: >-
    {% if is_full %}{{ sudo }} timeout 5 find {{ labels.mountpoint }} -xdev {% if not sudo %}2>/dev/null{% endif %}
    | awk -F/ '{path = ""; for (i = 2; i < NF && i < 10; i++) n[path = path "/" $i]++} END {for (path in n) print n[path], path}'
    | sort -rn | head -n 15{% endif %}
  # The folder's last change, and some of its names.
  sample: >-
    {% if folder %}{{ sudo }} stat -c %Y {{ folder.path }}
    && {{ sudo }} find {{ folder.path }} -xdev -type f | head -n 3{% endif %}

values:
  disk: probes.inodes.stdout | rows(' (?<all>\\d+) +(?<used>\\d+) +\\d+ +(?<percent>\\d+)% ') | first
  is_full: disk and disk.percent >= (10 if 'Fill' in labels.alertname else 60)
  how_full: labels.mountpoint ~ ' has used ' ~ disk.percent ~ '% of its ' ~ disk.all ~ ' inodes'
  folders: probes.folders.stdout | table('count path')
  # Of those that hold most of what was seen, the last by name is the deepest.
  folder: >-
    folders and folders[0].count * 10 > disk.used
    and folders | selectattr('count', 'gt', folders[0].count / 2) | sort(attribute='path') | last

findings:
  - when: disk and not is_full
    say: "{{ labels.mountpoint }} has used only {{ disk.percent }}% of its inodes now."

  - when: is_full and folder
    say: >-
      {% set changed = probes.sample.stdout | extract('^\\d+$') %}
      {{ how_full }}, and {{ folder.count }} or more are under {{ folder.path }}
      {%- if changed %}, which last changed at {{ changed | time }}{% endif %}.
    quote: "{{ probes.sample.stdout | extract('^/.*') }}"
    next: Remove the files that are not needed, and see what should have. stanch does not guess what is safe to delete.

  - when: not found and is_full
    say: "{{ how_full }}, and no folder that stanch could see holds many of them."
    next: Look further with `sudo du -x --inodes -d3`.

prompt: Find which program makes these files, and why nothing removes them.

tests:
  - labels: &var {mountpoint: /var}
    probes:
      inodes: &full /dev/vdb 65536 65000 536 100% /var
      folders: "64990 /var\n60100 /var/lib\n60000 /var/lib/php/sessions\n60001 /var/lib/php\n4000 /var/log"
      sample: "1798859460\n/var/lib/php/sessions/sess_1"
    findings: 60000 or more are under /var/lib/php/sessions, which last changed at 2027-01-02 03:11 UTC
  - labels: *var
    probes: {inodes: *full, folders: 12 /var}
    findings: no folder that stanch could see
  - labels: *var
    probes: {inodes: /dev/vdb 65536 900 64636 2% /var}
    findings: only 2%
