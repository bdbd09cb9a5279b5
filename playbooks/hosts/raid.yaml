name: raid
target: host
title: "A RAID array of {{ host }} is degraded"

probes:
  arrays: cat /proc/mdstat

values:
  arrays: >-
    probes.arrays.stdout
    | rows('^(?<name>md\\S+) : (?<members>.*)\\n.*\\[(?<wants>\\d+)/(?<has>\\d+)\\] \\[(?<map>[U_]+)\\](?<more>(?:\\n +\\S.*)*)')
  ailing: arrays | selectattr('name', 'eq', labels.device | default('') | extract('md.*')) | list or arrays
  array: ailing | selectattr('map', 'in', ailing | map(attribute='map') | join('\n') | grep('_')) | first or ailing | first
  failed: array.members | rows('(?<disk>\\w+)\\[\\d+\\]\\(F\\)') | map(attribute='disk') | join(' and ')
  # A container of the firmware's is always inactive.
  inactive: probes.arrays.stdout | replace('\n ', ' ') | grep('^md\\S+ . inactive') | join('\n') | grep('super external', false) | first
  rebuild: array.more | rows('recovery = *(?<percent>[\\d.]+)%.*finish=(?<minutes>[\\d.]+)min') | first

findings:
  - when: inactive
    say: "{{ inactive | extract('\\\\S+') }} is inactive, so its data cannot be reached."
    quote: "{{ inactive }}"
    next: Read each member with `mdadm --examine` before you assemble it. Never create it anew.

  - when: array and failed and array.has == array.wants
    say: "In {{ array.name }}, {{ failed }} failed, and a spare has taken its place."
    next: Replace that disk, so that there is a spare again.

  - when: array and array.has < array.wants
    say: >-
      {{ array.name }} runs on {{ array.has }} of {{ array.wants }} disks:
      {% if failed %}{{ failed }} failed{% else %}a member is missing{% endif %}.
      {% if rebuild %}It is {{ rebuild.percent }}% rebuilt, with {{ (rebuild.minutes * 60) | duration }} to go.{% endif %}
    quote: "{{ array.name }} : {{ array.members }}"
    next: Check the backup first{% if failed or not rebuild %}, then replace the disk{% endif %}. Another failure may lose the array.

  - when: not found and array
    say: "{{ array.name }} has all of its {{ array.wants }} disks now."

prompt: Propose no change to an array. A wrong one loses its data.

tests:
  - probes:
      arrays: |
        md0 : active raid1 sda1[0] sdb1[1]
              1046528 blocks super 1.2 [2/2] [UU]

        md1 : active raid5 sdd2[4] sda2[0] sdb2[1](F) sdc2[3]
              209584128 blocks super 1.2 level 5, 512k chunk, algorithm 2 [3/2] [U_U]
              [==>..................]  recovery = 12.6% (13203840/104792064) finish=47.5min speed=32100K/sec
    findings: "md1 runs on 2 of 3 disks: sdb2 failed. It is 12.6% rebuilt, with 47m to go"
  - labels: {device: /dev/md0}
    probes: {arrays: "md0 : active raid1 sda1[0]\n      1046528 blocks [2/1] [U_]"}
    findings: a member is missing
  - probes: {arrays: "md0 : inactive sda1[0](S)\n      1046528 blocks super 1.2"}
    findings: md0 is inactive
  - probes: {arrays: "md0 : active raid1 sda1[0] sdb1[1]\n      1046528 blocks [2/2] [UU]"}
    findings: all of its 2 disks
  - probes: {arrays: "md127 : inactive sda[0](S)\n      5 blocks super external:imsm\n\nmd0 : active raid1 sda1[0] sdb1[1](F) sdc1[2]\n      9 blocks [2/2] [UU]"}
    findings: a spare has taken its place
