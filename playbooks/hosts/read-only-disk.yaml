name: read-only-disk
target: host
extends: kernel-log
replaces: [kernel_words]
title: "{{ labels.mountpoint }} is read-only or failing on {{ host }}"

probes:
  mounts: grep -wF {{ labels.mountpoint }} /proc/mounts
  fstab: >-
    grep -s -v '^ *#' /etc/fstab | awk 'NF > 3 {print $2, ($4 ~ /(^|,)ro(,|$)/ ? "ro" : "rw")}'
  answer: timeout 1 stat -f -c %T {{ labels.mountpoint }}

values:
  mount: probes.mounts.stdout | table('device path type options rest') | selectattr('path', 'eq', labels.mountpoint) | last
  planned: probes.fstab.stdout | table('path mode') | selectattr('path', 'eq', labels.mountpoint) | last
  is_read_only: mount and mount.options | grep('(^|,)(emergency_)?ro(,|$)')
  disk: labels.mountpoint ~ ' (' ~ mount.type ~ ' on ' ~ mount.device ~ ')'
  kernel_words: "'I/O error|remounting filesystem|-fs error|corrupt|shutting down filesystem|forced readonly|not responding'"
  # The kernel calls a mapped device by its number.
  kernel_name: "'dm-' if '/mapper/' in mount.device else mount.device | extract('[^/]*$')"
  error: mount and kernel_name and kernel_lines | map(attribute='text') | join('\n') | grep('\\b' ~ kernel_name | extract('[\\w-]+')) | last

findings:
  - when: not mount
    say: Nothing is mounted at {{ labels.mountpoint }}{% if planned %}, though /etc/fstab lists it{% endif %}.
    next: Whatever writes there now fills the disk beneath. Find why the mount failed before you mount it.

  - when: mount and probes.answer.status in [124, 137, 143]
    say: "{{ disk }} does not answer."
    next: Look at its server or its storage, and at the way there. Programs that touch it will hang.

  - when: not found and is_read_only and error
    say: "{{ disk }} is read-only, and the kernel has logged errors on its disk."
    quote: "{{ error }}"
    next: Check the disk, then unmount the filesystem and repair it. Making it writable first can destroy data.

  - when: not found and is_read_only and planned and planned.mode == 'ro'
    say: "{{ disk }} is read-only, as /etc/fstab asks."

  - when: not found and is_read_only
    say: >-
      {{ disk }} is mounted read-only{% if planned %}, against /etc/fstab{% endif %}.
      {{ 'The kernel has logged no error on it.' if sees_kernel else "stanch may not read the kernel's log, which would say why." }}
    next: Someone may have done it on purpose. If not, and `dmesg` is clean, run `mount -o remount,rw` on it.

  - when: not found and 'Permission denied' in probes.answer.stderr
    say: "{{ disk }} is mounted for writing, but an ordinary user may not look at it."
    next: node-exporter reports that as a device error. Leave this mount point out of its filesystem collector.

  - when: not found and probes.answer.status == 1
    say: "{{ disk }} cannot be read: {{ probes.answer.stderr | extract('[^:]*$') | trim }}."

  - when: not found and probes.answer.status == 0
    say: "{{ disk }} is mounted for writing, and answers{% if error %}, but the kernel has logged errors on its disk{% endif %}."
    quote: "{{ error or '' }}"

prompt: Never make a filesystem writable while the kernel reports errors on it.

tests:
  - labels: &data {mountpoint: /data}
    probes:
      mounts: &ro /dev/vdb1 /data ext4 ro,relatime 0 0
      fstab: /data rw
      answer: ext2/ext3
      kernel: "900.0 1.0\n[  800.1] EXT4-fs error (device vdb1): ext4_journal_check_start:83: Detected aborted journal"
    findings: Detected aborted journal
  - labels: *data
    probes: {mounts: *ro, fstab: /data rw, answer: ext2/ext3, kernel_access: "1", kernel: "900.0 1.0\n[  8.1] I/O error, dev sr0, sector 0"}
    findings: against /etc/fstab
  - labels: *data
    probes: {mounts: *ro, fstab: /data ro, answer: ext2/ext3, kernel: 900.0 1.0}
    findings: as /etc/fstab asks
  - labels: *data
    probes: {mounts: &nfs "nas:/x /data nfs4 rw,hard 0 0", answer: {status: 124}}
    findings: (nfs4 on nas:/x) does not answer
  - labels: *data
    probes: {mounts: *nfs, answer: {status: 1, stderr: "stat: cannot read '/data': Stale file handle"}}
    findings: "cannot be read: Stale file handle"
  - labels: *data
    probes: {mounts: *nfs, answer: nfs, kernel: 9.0 1.0}
    findings: is mounted for writing, and answers
  - labels: *data
    probes: {mounts: {status: 1}, fstab: /data rw}
    findings: Nothing is mounted
