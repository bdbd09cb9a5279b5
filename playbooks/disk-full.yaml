name: disk-full
target: host
title: "{{ labels.mountpoint }} is filling up on {{ host }}"

probes:
  space: df -P -k {{ labels.mountpoint }}
  inodes: df -P -i {{ labels.mountpoint }}
  # Space in KiB, last write, name. The search is cut short so that a huge disk does not hold up the rest.
  largest: >-
    timeout 10 find {{ labels.mountpoint }} -xdev -type f -size +1024k -printf '%k %TY-%Tm-%Td %TH:%TM %p\n'
    | sort -rn | head -n 10
  apt_cache: du -s -k -x /var/cache/apt/archives && df -P /var/cache/apt/archives

findings:
  # An alert that predicts a full disk fires early, and still wants its culprit.
  - when: >-
      'Fill' not in labels.alertname and probes.space.status == 0
      and probes.space.stdout | extract(' (\\d+)% ') | int < 60
    say: "{{ labels.mountpoint }} is only {{ probes.space.stdout | extract(' (\\\\d+%) ') }} full now."

  - when: probes.inodes.stdout | grep(' (9[5-9]|100)% ')
    say: "{{ labels.mountpoint }} has used {{ probes.inodes.stdout | extract(' (\\\\d+%) ') }} of its inodes."
    next: Look for a folder of very many small files.

  # Downloaded packages can be fetched again, so they are the one thing that is safe to delete unseen.
  - when: >-
      not found and probes.space.stdout | grep(' (9.|100)% ')
      and probes.apt_cache.stdout | extract('% (/.*)$') == labels.mountpoint
      and probes.apt_cache.stdout | extract('^\\d+') | int * 10 > probes.space.stdout | extract(' (\\d+) +\\d+ +\\d+% ') | int
    say: >-
      {{ labels.mountpoint }} is {{ probes.space.stdout | extract(' (\\d+%) ') }} full, and apt's downloaded packages take
      {{ (probes.apt_cache.stdout | extract('^\\d+') | int * 1024) | size }} of it.
    remedy: clean_apt_cache

  - when: >-
      not found and probes.space.status == 0 and probes.largest.stdout
      and probes.largest.stdout | extract('^\\d+') | int * 10 > probes.space.stdout | extract(' (\\d+) +\\d+ +\\d+% ') | int
    say: >-
      {{ labels.mountpoint }} is {{ probes.space.stdout | extract(' (\\d+%) ') }} full, and
      {{ probes.largest.stdout | extract('^\\d+ \\S+ \\S+ (.+)') }} takes
      {{ (probes.largest.stdout | extract('^\\d+') | int * 1024) | size }} of it. It was last written at
      {{ probes.largest.stdout | extract('^\\d+ (\\S+ \\S+)') }}.
    next: If that file is not needed, remove or empty it. stanch does not guess what is safe to delete.

  - when: not found and probes.space.status == 0
    say: >-
      {{ labels.mountpoint }} is {{ probes.space.stdout | extract(' (\\d+%) ') }} full, with
      {{ (probes.space.stdout | extract(' (\\d+) +\\d+% ') | int * 1024) | size }} left, and no one file that stanch can
      see explains it.
    next: Look for a large folder with `sudo du -xh -d2`, and for deleted files held open with `sudo lsof +L1`.

prompt: >-
  Find what is using the space, and whether it is still growing. Delete only what can be rebuilt or fetched again;
  otherwise say what a person should decide.

remedies:
  clean_apt_cache:
    run: apt-get clean
    verify: df -P {{ labels.mountpoint }} | grep -Eq ' ([0-9]|[1-8][0-9])% '
    settle: 10s

tests:
  - labels: {mountpoint: /var}
    probes:
      space: /dev/vdb 1000000 970000 30000 97% /var
      inodes: /dev/vdb 65536 900 64636 2% /var
      largest: 819200 2027-01-02 03:11 /var/log/shop/debug.log
      apt_cache: "12\t/var/cache/apt/archives\n/dev/vdb 1000000 970000 30000 97% /var"
    findings: /var/log/shop/debug.log takes 800 MiB
  - labels: {mountpoint: /var}
    probes:
      space: /dev/vdb 1000000 970000 30000 97% /var
      inodes: /dev/vdb 65536 900 64636 2% /var
      largest: ""
      apt_cache: "409600\t/var/cache/apt/archives\n/dev/vdb 1000000 970000 30000 97% /var"
    findings: apt's downloaded packages take 400 MiB
    remedy: clean_apt_cache
