name: volume-full
target: kubernetes
title: "The volume {{ target.name }} is filling up"

probes:
  state: {kubernetes_get: {}}
  space:
    pod_execute:
      pod: &pod "{{ mount.pod if mount else '' }}"
      container: &container "{{ mount.container if mount else '' }}"
      command: "{% if mount %}df -P -k {{ mount.path }} && df -P -i {{ mount.path }}{% endif %}"
  # KiB, or else entries, under each name. The search is cut short on a huge volume.
  largest:
    pod_execute:
      pod: *pod
      container: *container
      command: >-
        {% if is_full and lacks_inodes %}timeout 5 find {{ mount.path }} -xdev
        | awk -F/ '{path = ""; for (i = 2; i < NF && i < 10; i++) n[path = path "/" $i]++} END {for (path in n) print n[path], path}'
        | sort -rn | head -n 15
        {% elif is_full %}timeout 5 du -a -k -x -d 6 {{ mount.path }} 2>/dev/null | sort -rn | head -n 15{% endif %}

values:
  mount: probes.state.stdout | rows('mounted in pod=(?<pod>\\S+) container=(?<container>\\S+) path=(?<path>.*)') | first
  readings: probes.space.stdout | rows(' (?<all>\\d+) +(?<used>\\d+) +\\d+ +(?<percent>\\d+)% ')
  lacks_inodes: readings | length > 1 and readings[1].percent > readings[0].percent
  volume: readings[1] if lacks_inodes else readings | first
  is_full: volume and volume.percent >= 50
  how_full: >-
    'The volume has used ' ~ volume.percent ~ '% of its ' ~ (volume.all ~ ' inodes' if lacks_inodes else (volume.all * 1024) | size)
  entries: probes.largest.stdout | table('amount path') | selectattr('path', 'gt', mount.path) | list
  # Of those that hold over half, the last by name is the deepest.
  entry: entries | selectattr('amount', 'gt', volume.used / 2) | sort(attribute='path') | last or entries | first

findings:
  - when: probes.state.status != 0
    say: The claim {{ target.name }} does not exist any more.

  - when: not found and not mount
    say: No running pod mounts this claim, so stanch cannot look into it.

  - when: is_full and entry
    say: >-
      {{ how_full }}, and {{ entry.path }} takes {{ entry.amount if lacks_inodes else (entry.amount * 1024) | size }} of that, in
      pod/{{ mount.pod }}.
    next: &grow Remove what is not needed, or enlarge the claim if its class allows. stanch does not guess what is safe to delete.

  - when: not found and is_full
    say: "{{ how_full }}, and stanch could not see what takes it."
    next: *grow

  - when: not found and volume
    say: "{{ how_full }}, so it is not nearly full now."

  - when: not found and mount
    say: pod/{{ mount.pod }} mounts it at {{ mount.path }}, and stanch could not run `df` there.

prompt: Find what is using the volume, and whether it is still growing. Delete only what can be rebuilt.

tests:
  - target: &claim persistentvolumeclaim/shop/data
    probes:
      state: &mounted "persistentvolumeclaim/data phase=Bound\n  mounted in pod=db-0 container=db path=/data"
      space: "/dev/vdb 1048576 1000000 48576 96% /data\n/dev/vdb 65536 900 64636 2% /data"
      largest: "1000000\t/data\n819200\t/data/wal\n16384\t/data/wal/0001"
    findings: 96% of its 1 GiB, and /data/wal takes 800 MiB
  - target: *claim
    probes:
      state: *mounted
      space: "/dev/vdb 1048576 100000 948576 10% /data\n/dev/vdb 65536 65000 536 100% /data"
      largest: "64990 /data\n60000 /data/tmp"
    findings: 65536 inodes, and /data/tmp takes 60000
  - target: *claim
    probes: {state: *mounted}
    findings: could not run `df`
  - target: *claim
    probes: {state: persistentvolumeclaim/data phase=Bound}
    findings: No running pod mounts
