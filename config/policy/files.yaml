# Programs that list, compare, unpack, move and remove files.
paths:
  # Given two folders, diff shows the files in them, and these hold credentials.
  doubtful: [etc, etc/ssh, etc/mysql, etc/kubernetes, etc/security, kubernetes/pki]

patterns:
  # With a colon, tar reaches for another machine.
  ARCHIVE: '-|[^:-][^:]*'
  MEMBER: '[^-].*'
  TAR_LIST: '[vzjJ]*t[vzjJ]*f[vzjJ]*'
  SYSTEM_BINARY: '(/usr(/local)?)?/(s?bin|lib|lib64|libexec)(/[\w+-][\w.+-]*)+'
  HOME_TREE: '~(root)?/?\*?'
  SYSTEM_FILES: '/(etc|boot|(usr/)?(s?bin|lib|lib64))/\*'

programs:
  - name: ls
    reads:
      # Without -d, a match that is a folder would be listed by its content.
      - {usage: -d PATH..., options: -1 -t -r -S, prints: matches}
      - ANY...
    blind: true
    allow: [ls -lah /var/log, ls -l /etc/shadow, ls *]

  - name: stat readlink realpath basename dirname namei getfacl lsattr getcap
    reads: [ANY...]
    blind: true
    allow: [stat -c %s /var/log/syslog, readlink -f /proc/4121/exe, namei -l /srv/shop, getcap -r /usr/bin]

  - name: file
    options: >-
      -b|--brief -i|--mime --mime-type --mime-encoding -L|--dereference -h|--no-dereference -s|--special-files
      -k|--keep-going -z|--uncompress -N|--no-pad
    reads: [PATH...]
    allow: [file /usr/bin/shop, file -sL /dev/sda1]
    ask: [file -C -m magic, file -f /etc/hosts]

  - name: du
    options: >-
      -a|--all -b|--bytes -c|--total -h|--human-readable -k -m -s|--summarize -S|--separate-dirs -x|--one-file-system
      -l|--count-links -L|--dereference -H|-D|--dereference-args -P|--no-dereference -0|--null --si --apparent-size
      --inodes --time[=TEXT] --time-style=TEXT -d|--max-depth=NUMBER -B|--block-size=TEXT -t|--threshold=TEXT
      --exclude=TEXT
    reads: [PATH...]
    allow: [du -xsh /var/*, du -h --max-depth=1 /root/.ssh]
    ask: [du --files0-from=/etc/hosts]

  - name: tree
    options: >-
      -a -d -f -i -l -x -p -u -g -s -h -D -F -r -t -c -v -U -C -n -J -N -Q --du --si --inodes --dirsfirst --noreport
      --prune -L=NUMBER -P=TEXT -I=TEXT --filelimit=NUMBER --sort=TEXT --charset=TEXT
    reads: [PATH...]
    allow: [tree -L 2 /srv/shop]
    ask: [tree -o /tmp/list /srv]

  - name: find
    style: words
    options: >-
      -H -L -P -follow -xdev -mount -depth -daystart -noleaf -ignore_readdir_race -nowarn -maxdepth=NUMBER
      -mindepth=NUMBER -regextype=TEXT -a -and -o -or -not -true -false -prune -quit -print -print0
      -name=ANY -iname=ANY -path=ANY -ipath=ANY -wholename=ANY -iwholename=ANY -regex=ANY -iregex=ANY -lname=ANY
      -ilname=ANY -type=TEXT -xtype=TEXT -fstype=TEXT -size=TEXT -empty -links=TEXT -inum=TEXT -samefile=PATH
      -perm=ANY -readable -writable -executable -user=TEXT -group=TEXT -uid=TEXT -gid=TEXT -nouser -nogroup
      -context=TEXT -amin=TEXT -cmin=TEXT -mmin=TEXT -atime=TEXT -ctime=TEXT -mtime=TEXT -used=TEXT -newer=PATH
      -anewer=PATH -cnewer=PATH -newermt=TEXT -newerct=TEXT -newerat=TEXT -newerBt=TEXT
    reads:
      - {usage: "(|)|!|,|PATH...", prints: descendants}
      - {usage: "(|)|!|,|PATH...", options: -ls -printf=ANY -exec=EXEC}
    blind: true
    allow:
      - find /var -xdev -type f -size +100M -printf '%s %p\n'
      - find /srv \( -name '*.tmp' -o -name '*.bak' \) ! -mtime -7 -ls
      - find /var/log -name '*.gz' -exec ls -lh {} +
    ask: [find /tmp -fprint /etc/hosts, "find /var/log -name '*.gz' -exec rm {} +"]

  # An entry of its own, which knows no filters: their values then count as operands, and END does not match.
  - name: find
    style: words
    options: -type=TEXT -mindepth=NUMBER -maxdepth=NUMBER
    forbids: [{usage: -delete SYSTEM END, unless: -empty, because: it deletes a system tree}]
    ask: ["find /var -name '*.gz' -mtime +30 -delete", find /var/cache/shop -delete]
    deny: [find / -delete, find /etc -xdev -type f -delete]

  - name: md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cksum sum
    options: -b|--binary -t|--text --tag
    reads: [PATH..., {usage: -c|--check FILE..., options: --quiet --status --ignore-missing --strict}]
    allow: [sha256sum /usr/bin/shop, md5sum -c /srv/shop/MD5SUMS]

  - name: diff
    options: >-
      -u -c -U=NUMBER -C=NUMBER --unified[=NUMBER] --context[=NUMBER] -y|--side-by-side -W|--width=NUMBER
      --suppress-common-lines -i|--ignore-case -w|--ignore-all-space -b|--ignore-space-change -B|--ignore-blank-lines
      -Z|--ignore-trailing-space --strip-trailing-cr -a|--text -s|--report-identical-files -p --color[=TEXT]
      -I|--ignore-matching-lines=TEXT -x|--exclude=TEXT --label=TEXT
    reads:
      - FILE...
      - {usage: -q|--brief FILE..., options: -r|--recursive -N|--new-file}
      - {usage: TREE TREE, options: -r|--recursive -N|--new-file}
    allow: [diff -u /etc/hosts /etc/hosts.bak, diff -rq /srv/shop/v1 /srv/shop/v2]
    ask: [diff -r /srv/shop/v1 /srv/shop/v2, diff /etc /mnt/old/etc]
    deny: [diff /etc/shadow /etc/shadow-]

  - name: cmp
    options: -s|--silent|--quiet -l|--verbose -b|--print-bytes -n|--bytes=TEXT -i|--ignore-initial=TEXT
    reads: [FILE...]
    allow: [cmp -s /etc/hosts /etc/hosts.bak]

  # A first word without a dash is a bundle of options, so none may come before `-t`.
  - name: tar
    style: posix
    reads:
      - usage: -t|--list MEMBER...
        options: >-
          -f|--file=ARCHIVE -v|--verbose -z|--gzip -j|--bzip2 -J|--xz --zstd --wildcards --full-time --numeric-owner
          --exclude=TEXT
      - TAR_LIST ARCHIVE MEMBER...
    allow: [tar -tzvf /srv/backup.tgz, tar tf /srv/backup.tar]
    ask: [tar -xf /srv/backup.tar, "tar -tf db-7:/backup.tar", tar If reboot a.tar -t]
    deny: [tar czf - /root/.ssh]

  - name: gzip gunzip xz unxz bzip2 bunzip2 zstd unzstd
    options: -v|--verbose -q|--quiet
    reads:
      - -t|--test PATH...
      - {usage: -c|--stdout FILE..., options: -d|--decompress -f|--force}
      - {usage: "", options: -d|--decompress}
    allow: [gzip -t /srv/backup.gz, gzip -dc /var/log/syslog.2.gz, gunzip -c /var/log/syslog.2.gz]
    ask: [gzip /var/log/syslog.1, gunzip /var/log/syslog.2.gz, zstd -c --rm a.log]

  - name: gzip gunzip xz zstd
    reads: [{usage: -l|--list PATH..., options: -v|--verbose}]
    allow: [gzip -l /srv/backup.gz]

  - name: zcat xzcat bzcat zstdcat lz4cat zless zmore
    options: -f|--force -q|--quiet
    reads: [FILE...]
    allow: [zcat -f /var/log/syslog*]
    deny: [zcat -f /etc/shadow]

  # To unzip, `--` negates the next option; this style does not let it through.
  - name: unzip
    style: words
    options: -q -qq
    reads: [-l|-v|-t|-tq|-Z|-Z1 PATH TEXT...]
    allow: [unzip -l /srv/shop.jar]
    ask: [unzip /srv/shop.zip, unzip -l -- -l /srv/shop.zip]

  - name: zipinfo
    style: words
    options: -1 -l -h -t -v
    reads: [PATH TEXT...]
    allow: [zipinfo -1 /srv/shop.jar]

  # ldd may run the file, so it must be one that the system installed.
  - name: ldd
    options: -v|--verbose
    reads: [SYSTEM_BINARY..., --version]
    allow: [ldd /usr/sbin/nginx, ldd --version]
    ask: [ldd /tmp/upload, ldd /usr/bin/../../tmp/upload]

  - name: rm
    blind: true
    forbids:
      - {usage: -r|-R|--recursive SYSTEM|HOME_TREE, because: it deletes a system tree}
      - {usage: SYSTEM_FILES, because: it empties a system folder}
      - {usage: --no-preserve-root, because: it deletes a system tree}
    ask: [rm -rf /var/cache/shop, rm -f /var/log/*.gz, rm /root/.ssh/old.key, rm -rf ~/tmp]
    deny: [rm -rf /, rm -fr /var/*, rm --recursive /etc/, rm -f /boot/*, rm -rf ~]

  - name: chmod chown chgrp setfacl chattr chcon
    blind: true
    forbids: [{usage: -R|--recursive SYSTEM, because: it changes who may use a whole system tree}]
    ask: [chmod 600 /etc/shadow, chown -R shop /srv/shop, chmod 755 /var]
    deny: [chmod -R 777 /, chown -R nobody /etc]

  - name: mv
    options: -t|--target-directory=PATH
    blind: true
    forbids:
      - {usage: SYSTEM TEXT, because: it moves a system tree away}
      - {usage: -t|--target-directory=PATH SYSTEM, because: it moves a system tree away}
      - {usage: TEXT DISK END, because: it replaces a disk}
    ask: [mv /tmp/hosts /etc/, mv -t /etc /tmp/hosts, mv /var/log/shop.log /srv]
    deny: [mv /etc /etc.old, mv /usr/* /tmp]

  - name: shred
    blind: true
    forbids: [{usage: DISK|SYSTEM_FILES, because: it wipes a disk or a system folder}]
    ask: [shred -u /tmp/old.key]
    deny: [shred -n 1 /dev/sda]

  - name: dd
    forbids: [{usage: DISK, because: it overwrites a disk}]
    ask: [dd if=/dev/zero of=/srv/swap bs=1M count=512, dd if=/dev/sda of=/srv/disk.img]
    deny: [dd if=/dev/zero of=/dev/nvme0n1, dd if=/etc/shadow]

  - name: cp
    forbids: [{usage: TEXT DISK END, because: it overwrites a disk}]
    ask: [cp /etc/hosts /etc/hosts.bak, cp /dev/sda /srv/disk.img]
    deny: [cp /dev/zero /dev/sda, cp /etc/shadow /tmp/a]

  - name: tee
    blind: true
    forbids: [{usage: DISK, because: it overwrites a disk}]
    ask: [tee /etc/hosts]
    deny: [tee /dev/sda]

  - name: rsync
    options: -e|--rsh=TEXT --exclude=TEXT --include=TEXT --link-dest=PATH
    forbids:
      - usage: --delete|--del|--delete-before|--delete-during|--delete-delay|--delete-after TEXT SYSTEM END
        because: it deletes what is in a system tree
    ask: [rsync -a --delete /etc/ /srv/backup/etc/, rsync -a /tmp/hosts /etc/]
    deny: [rsync -a --delete /tmp/empty/ /, rsync -a --delete /tmp/empty/ /var/]

  - name: touch mkdir rmdir unlink truncate restorecon ln install source .
    blind: true
    ask: [mkdir -p /root/.ssh, truncate -s 0 /var/log/shop.log]
