# Disks, volumes and file systems, local and networked.
patterns:
  # A logical volume, as in /dev/data/home. Files under /dev/shm are left out.
  VOLUME: '/dev/(root|([^s/][^/]*|s[^h/][^/]*)/[^/]+)'
  UNKNOWN: '\*|\$.+|/dev/[*$].*'
  PARTED_UNIT: '(?i)s|b|[kmgt]i?b|%|cyl|chs|compact'
  SORT_KEYS: '[-+]?[a-z_]{2,}(,[-+]?[a-z_]+)*'
  # With a comma, some of smartctl's logs are set or reset.
  SMART_LOG: 'x?error(,[0-9]+)?|x?selftest|selective|directory|background|scttemp(sts|hist)?|scterc|devstat|ssd|sataphy'
  QUOTA_REPORT: '(report|quota|df|free|state|print)( +-[ugpbirhnNav]+| +\w[\w.-]*)*'
  # It starts with a letter, so it cannot be an interval.
  POOL: '[A-Za-z][\w.:-]*'
  COUNT: '[1-9][0-9]{0,2}'
  GROUP_ID: '[0-9]+\.[0-9a-f]+'

programs:
  - name: df
    reads: [ANY...]
    allow: [df -hT /var, df -i, df -x tmpfs --output=pcent]

  - name: lsblk
    options: >-
      -a|--all -A|--noempty -b|--bytes -d|--nodeps -D|--discard -f|--fs -i|--ascii -J|--json -l|--list -m|--perms
      -M|--merge -n|--noheadings -N|--nvme -O|--output-all -p|--paths -P|--pairs -r|--raw -s|--inverse -S|--scsi
      -t|--topology -T|--tree[=TEXT] -z|--zoned -o|--output=TEXT -e|--exclude=TEXT -I|--include=TEXT -x|--sort=TEXT
      -E|--dedup=TEXT -w|--width=NUMBER -V|--version
    reads: [PATH...]
    allow: [lsblk -f, "lsblk -dno NAME,SIZE /dev/sda"]

  - name: blkid
    options: >-
      -o|--output=TEXT -s|--match-tag=TEXT -t|--match-token=TEXT -L|--label=TEXT -U|--uuid=TEXT -l|--list-one
      -p|--probe -i|--info -k -d -c=/dev/null
    reads: [PATH...]
    allow: [blkid, blkid -s UUID -o value /dev/sdb1]
    ask: [blkid -g, blkid -c /etc/hosts]

  - name: findmnt
    options: >-
      -s|--fstab -m|--mtab -k|--kernel -A|--all -a|--ascii -b|--bytes -c|--canonicalize -D|--df -e|--evaluate
      -f|--first-only -i|--invert -J|--json -l|--list -n|--noheadings -P|--pairs -R|--submounts -r|--raw -U|--uniq
      -u|--notruncate -v|--nofsroot -x|--verify --verbose --real --pseudo --tree --output-all -N|--task=NUMBER
      -O|--options=TEXT -o|--output=TEXT -S|--source=PATH -T|--target=PATH -M|--mountpoint=PATH -t|--types=TEXT
    reads: [PATH...]
    allow: [findmnt -no OPTIONS -T /var/lib, findmnt --verify]
    ask: [findmnt --poll]

  - name: mount
    blind: true
    options: -l|--show-labels -v|--verbose -t|--types=TEXT
    reads: [""]
    allow: [mount, mount -t nfs4]
    ask: [mount -a, mount /data, "mount -o remount,rw /"]

  - name: mountpoint
    options: -q|--quiet -d|--fs-devno -x|--devno --nofollow
    reads: [PATH]
    allow: [mountpoint -q /data]

  - name: swapon
    options: -s|--summary --show[=TEXT] --noheadings --raw --bytes -v|--verbose
    reads: [""]
    allow: [swapon --show, swapon -s]
    ask: [swapon -a, swapon /swapfile]

  - name: losetup
    options: -a|--all -l|--list -J|--json -n|--noheadings --raw -O|--output=TEXT -j|--associated=PATH
    reads: [""]
    allow: [losetup -a]
    ask: [losetup -D, losetup /dev/loop0 disk.img]

  - name: fdisk
    options: -u|--units[=sectors|cylinders] -o|--output=TEXT --bytes
    reads: [-l|--list|-x|--list-details PATH...]
    allow: [fdisk -l, fdisk -lu /dev/sda]
    ask: [fdisk /dev/sda]

  - name: sfdisk
    options: -o|--output=TEXT -q|--quiet --bytes
    reads: [-l|--list|-d|--dump|-J|--json|-F|--list-free|-s|--show-size|-V|--verify PATH...]
    forbids: [{usage: --delete DISK, because: it deletes partitions}]
    allow: [sfdisk -d /dev/sda]
    ask: [sfdisk /dev/sda]
    deny: [sfdisk --delete /dev/sda 1]

  - name: parted
    options: -s|--script -m|--machine -j|--json
    reads:
      - -l|--list PATH?
      - PATH print|p free|all|list|devices|NUMBER?
      - PATH unit|u PARTED_UNIT print|p free|all|list?
      - PATH align-check opt|optimal|min|minimal NUMBER
    forbids: [{usage: DISK mklabel|mktable|rm, because: it deletes partitions}]
    allow: [parted -l, parted -s /dev/sda unit GiB print free]
    ask: [parted /dev/sda, parted /dev/sda resizepart 1 100%, parted /dev/sda print set 1 boot on]
    deny: [parted -s /dev/sdb mklabel gpt, parted /dev/sda rm 2]

  - name: gdisk
    reads: [-l PATH]
    allow: [gdisk -l /dev/sda]
    ask: [gdisk /dev/sda]

  - name: sgdisk
    options: -p|--print -v|--verify -i|--info=NUMBER
    reads: [PATH]
    forbids: [{usage: -z|--zap|-Z|--zap-all|-o|--clear|-d|--delete DISK, because: it deletes partitions}]
    allow: [sgdisk -p /dev/sda]
    ask: [sgdisk -e /dev/sda]
    deny: [sgdisk --zap-all /dev/sdb]

  - name: mkfs mke2fs mkdosfs mkntfs mkswap
    forbids: [{usage: DISK|VOLUME|UNKNOWN, because: it formats a disk}]
    ask: [mkswap /swapfile, mkfs.ext4 /tmp/scratch.img, mkswap /dev/zram0]
    deny: [mkfs.ext4 -F /dev/sdb1, mkfs -t xfs /dev/data/home, mkswap /dev/nvme0n1p2]

  - name: wipefs
    options: -J|--json -i|--noheadings -p|--parsable -O|--output=TEXT -n|--no-act
    reads: [PATH...]
    forbids: [{usage: -a|--all|-o|--offset DISK|VOLUME|UNKNOWN, unless: -n --no-act, because: it erases a disk's signatures}]
    allow: [wipefs /dev/sdb]
    ask: [wipefs -a /tmp/scratch.img]
    deny: [wipefs -af /dev/sdb]

  - name: blkdiscard
    forbids: [{usage: DISK|VOLUME|UNKNOWN, because: it discards everything on a disk}]
    deny: [blkdiscard -f /dev/nvme1n1]

  - name: badblocks
    forbids: [{usage: -w DISK|VOLUME, because: it overwrites a disk}]
    ask: [badblocks -sv /dev/sdb]
    deny: [badblocks -wsv /dev/sdb]

  - name: lvs vgs pvs
    options: &lvm_report >-
      -a|--all -v|--verbose -q|--quiet -o|--options=TEXT -O|--sort=SORT_KEYS -S|--select=TEXT --units=TEXT --noheadings
      --nosuffix --separator=TEXT --segments --reportformat=TEXT --readonly --nameprefixes --aligned --rows --unquoted
    reads: [TEXT...]
    allow: [lvs -a -o +devices, vgs --units g --noheadings data]
    ask: [lvs --config log/file=/etc/hosts]

  - name: lvdisplay vgdisplay pvdisplay
    options: -a|--all -v|--verbose -m|--maps -c|--colon -C|--columns -s|--short --units=TEXT -o|--options=TEXT
    reads: [TEXT...]
    allow: [lvdisplay -m /dev/data/home]

  - name: lvscan vgscan pvscan lvmdiskscan
    options: -v|--verbose
    reads: [""]
    allow: [pvscan]
    ask: [pvscan --cache -aay]

  - name: lvm
    options: *lvm_report
    reads: [lvs|vgs|pvs|lvdisplay|vgdisplay|pvdisplay|version TEXT...]
    forbids: [{usage: pvcreate|pvremove|vgremove, because: it destroys what LVM keeps on a disk}]
    allow: [lvm lvs]
    ask: [lvm lvextend -L +5G data/home]
    deny: [lvm vgremove data]

  - name: pvremove vgremove
    forbids: [{usage: TEXT, because: it destroys what LVM keeps on a disk}]
    ask: [lvremove data/snap, vgextend data /dev/sdc]
    deny: [vgremove -f data]

  # Unless it is forced, it refuses a disk that is in use.
  - name: pvcreate
    forbids: [{usage: -f|--force|-y|--yes, because: it destroys what is on a disk}]
    ask: [pvcreate /dev/sdc]
    deny: [pvcreate -ff /dev/sdb]

  - name: dmsetup
    options: -c|-C|--columns --tree --noheadings -o|--options=TEXT --target=TEXT --separator=TEXT -v|--verbose
    reads: [ls|info|status|table|deps|targets|version TEXT...]
    forbids: [{usage: --showkeys, because: it prints encryption keys}]
    allow: [dmsetup ls --tree, dmsetup status]
    ask: [dmsetup remove data-home]
    deny: [dmsetup table --showkeys]

  - name: mdadm
    options: -s|--scan -v|--verbose -b|--brief -Y|--export -t|--test
    reads: [-D|--detail|-E|--examine|-Q|--query|-X|--examine-bitmap|--detail-platform PATH...]
    forbids: [{usage: --zero-superblock|-C|--create, because: it overwrites an array's metadata}]
    allow: [mdadm --detail /dev/md0, mdadm -Ds]
    ask: [mdadm /dev/md0 --add /dev/sdc1, mdadm --assemble --scan]
    deny: [mdadm --zero-superblock /dev/sdb1, mdadm --create /dev/md0 -l1 -n2 /dev/sdb /dev/sdc]

  - name: smartctl
    options: >-
      -a|--all -x|--xall -H|--health -i|--info -A|--attributes -c|--capabilities -l|--log=SMART_LOG -d|--device=TEXT
      -n|--nocheck=TEXT -q|--quietmode=TEXT -f|--format=TEXT -g|--get=TEXT -T|--tolerance=TEXT -j --json[=TEXT] --scan
      --scan-open -V|--version
    reads: [PATH...]
    allow: [smartctl -H -A /dev/sda, smartctl -l selftest /dev/sda, "smartctl -a -d megaraid,0 /dev/sda"]
    ask: [smartctl -t long /dev/sda, "smartctl -l scterc,70,70 /dev/sda"]

  - name: nvme
    options: -o|--output-format=normal|json -H|--human-readable -v|--verbose -n|--namespace-id=TEXT -e=NUMBER
    reads:
      - list|list-subsys|list-ns|id-ctrl|id-ns|show-regs|version PATH...
      - smart-log|error-log|fw-log|self-test-log|sanitize-log PATH...
    forbids: [{usage: format|sanitize|delete-ns|write-zeroes|write-uncor|write, because: it erases a disk}]
    allow: [nvme list, nvme smart-log /dev/nvme0 -o json]
    ask: [nvme reset /dev/nvme0]
    deny: [nvme format /dev/nvme0n1 --ses=1]

  - name: hdparm
    options: -I -i -C -g
    reads: [PATH...]
    forbids:
      - usage: >-
          --security-erase|--security-erase-enhanced|--sanitize-block-erase|--sanitize-crypto-scramble
        because: it erases a disk
      - usage: --sanitize-overwrite|--trim-sector-ranges|--trim-sector-ranges-stdin|--write-sector|--make-bad-sector
        because: it erases sectors of a disk
    allow: [hdparm -I /dev/sda]
    ask: [hdparm -W0 /dev/sda]
    deny: [hdparm --user-master u --security-erase x /dev/sda]

  - name: blockdev
    options: >-
      --report --getsz --getsize --getsize64 --getro --getss --getpbsz --getbsz --getra --getfra --getiomin --getioopt
      --getalignoff --getmaxsect --getdiscardzeroes -q -v
    reads: [PATH...]
    allow: [blockdev --getsize64 /dev/sda]
    ask: [blockdev --setrw /dev/sda]

  - name: tune2fs
    reads: [-l PATH]
    allow: [tune2fs -l /dev/sda1]
    ask: [tune2fs -m 1 /dev/sda1]

  - name: dumpe2fs
    options: -h -b -g -x
    reads: [PATH]
    allow: [dumpe2fs -h /dev/sda1]

  - name: xfs_info e2freefrag e2label
    reads: [PATH]
    allow: [xfs_info /data]
    ask: [e2label /dev/sda1 data]

  - name: xfs_quota
    options: -x
    reads: [-c=QUOTA_REPORT PATH...]
    allow: [xfs_quota -x -c 'report -h' /data]
    ask: [xfs_quota -x -c 'limit bhard=1g web' /data, xfs_quota -x -c 'report -f /etc/hosts' /data]

  - name: btrfs
    options: -h|--human-readable -H -b|--raw -k|--kbytes -m|--mbytes -g|--gbytes --si --iec -T -v --format=json|text
    reads:
      - {usage: filesystem|fi|fs|f show|sh|df|usage|us|du PATH..., options: -s|--summarize -d|--all-devices}
      - {usage: device|dev|d stats|stat|usage PATH, options: -c|--check}
      - {usage: subvolume|subvol|sub|su list|show|get-default PATH, options: -a -p -s -t -o -r -u -q -c --sort=TEXT}
      - {usage: scrub|balance|quota status PATH, options: -d -R}
      - {usage: qgroup show PATH, options: -p -c -r -e -f -F --sort=TEXT}
      - property get|list TEXT...
    allow: [btrfs fi usage /, btrfs device stats /data, btrfs subvolume list -t /]
    ask: [btrfs device stats -z /data, btrfs balance start /data, btrfs replace status /data]

  - name: zfs
    options: -H -p -r -j -d=NUMBER -o=TEXT -s=TEXT -S=TEXT -t=TEXT
    reads: [list|get|holds|userspace|groupspace|version TEXT..., mount]
    forbids: [{usage: destroy -r|-R POOL, because: it destroys every dataset in a pool}]
    allow: [zfs list -t snapshot -o name -s used, zfs get all tank/db]
    ask: [zfs destroy -r tank/db@monday, zfs set quota=1T tank/db, zfs mount tank/db]
    deny: [zfs destroy -r tank]

  - name: zpool
    options: -H -p -P -L -g -v -j -T=d|u
    reads:
      - {usage: status POOL..., options: -x -s -t -D -e -i}
      - {usage: list POOL..., options: -o=TEXT}
      - {usage: get TEXT..., options: -o=TEXT}
      - {usage: iostat POOL..., options: -l -q -r -w -y}
      - {usage: iostat POOL... COUNT COUNT, options: -l -q -r -w -y}
      - {usage: history|events|version POOL..., options: -i -l}
    forbids: [{usage: destroy|labelclear, because: it destroys a pool}]
    allow: [zpool status -xv, zpool iostat -v tank 1 3]
    ask: [zpool iostat 1, zpool status -c smart, zpool scrub tank, zpool events -c]
    deny: [zpool destroy -f tank]

  - name: quota repquota
    options: -a|--all -u|--user -g|--group -P|--project -s|--human-readable -v|--verbose -n -p -w -l -q -t
    reads: [TEXT...]
    allow: [repquota -as, quota -u web]

  - name: multipath
    options: -v=NUMBER
    reads: [-l TEXT?, -t|-T]
    allow: [multipath -ll]
    ask: [multipath, multipath -F]

  - name: multipathd
    reads: [show|list paths|maps|multipaths|topology|config|status|daemon|devices status|stats|topology?]
    allow: [multipathd show paths]
    ask: [multipathd reconfigure]

  - name: iscsiadm
    options: -P|--print=NUMBER
    reads: [-m|--mode=session|node|host|iface]
    forbids: [{usage: -S|--show, because: it prints CHAP passwords}]
    allow: [iscsiadm -m session -P 3]
    ask: [iscsiadm -m node --logout, iscsiadm -m session --rescan]
    deny: [iscsiadm -m node -o show --show]

  - name: nfsstat
    options: -c|--client -s|--server -m|--mounts -n|--nfs -r|--rpc -l|--list -v|--verbose -2 -3 -4 -o=TEXT
    reads: [""]
    allow: [nfsstat -m, nfsstat -rc]
    ask: [nfsstat -Z]

  - name: nfsiostat
    options: -a|--attr -d|--dir -p|--page -s|--sort
    reads: ["", COUNT COUNT PATH...]
    allow: [nfsiostat 1 3 /mnt/share]
    ask: [nfsiostat 1]

  - name: showmount
    options: -e|--exports -a|--all -d|--directories --no-headers
    reads: [HOST?]
    allow: [showmount -e localhost]
    ask: [showmount -e files.example.com]

  - name: rpcinfo
    reads: [-p|-s HOST?, ""]
    allow: [rpcinfo -p]

  - name: exportfs
    options: -v -s
    reads: [""]
    allow: [exportfs -v]
    ask: [exportfs -ra]

  - name: ceph
    options: -f|--format=TEXT --connect-timeout=NUMBER
    reads:
      - -s|--status|-v|--version
      - status|version|versions|quorum_status|fsid|progress|time-sync-status
      - health|df detail?
      - osd status|stat|tree|df|dump|perf|ls|lspools|versions|blocked-by|utilization|find|metadata|info|map TEXT...
      - osd ok-to-stop|safe-to-destroy TEXT...
      - osd pool ls|stats|get|get-quota|autoscale-status TEXT...
      - osd crush tree|dump
      - osd crush rule ls|dump TEXT?
      - pg stat|dump|dump_stuck|ls|ls-by-osd|ls-by-pool|ls-by-primary|map TEXT...
      - pg GROUP_ID query|list_unfound
      - mon|mgr|mds stat|dump|versions|metadata|services
      - mgr module ls
      - fs status|ls|dump|get TEXT?
      - crash ls|ls-new|stat|info TEXT?
      - orch ps|ls|status TEXT?
      - orch host|device ls
      - balancer status
      - device ls
      - log last NUMBER? debug|info|sec|warn|error? cluster|audit|cephadm?
    forbids:
      - usage: auth ls|list|get|get-key|print-key|print_key|export|get-or-create|get-or-create-key
        because: it prints Ceph's keys
      - {usage: config-key dump|get, because: it prints Ceph's stored secrets}
    allow: [ceph -s, ceph health detail, ceph osd df tree, ceph pg 2.1f query]
    ask: [ceph, ceph -w, ceph osd out 3, ceph health mute OSD_DOWN, ceph auth del client.old]
    deny: [ceph auth get client.admin]

  - name: ceph-volume
    forbids: [{usage: zap, because: it wipes a disk}]
    ask: [ceph-volume lvm activate --all]
    deny: [ceph-volume lvm zap /dev/sdb --destroy]

  - name: rados rbd
    options: -p|--pool=TEXT --format=TEXT -l|--long
    reads: [df|lspools|showmapped, ls|info|du|status TEXT?]
    allow: [rados df, rbd info images/web]
    ask: [rbd rm images/web]

  - name: gluster
    options: --xml
    reads:
      - peer status
      - pool list
      - volume|vol|v info|status|list|get TEXT...
      - volume|vol|v heal TEXT info summary|split-brain?
      - volume|vol|v rebalance TEXT status
    allow: [gluster peer status, gluster volume heal media info]
    ask: [gluster volume heal media, gluster volume stop media]

  - name: cryptsetup
    blind: true
    options: -v|--verbose
    reads: [status|luksDump|isLuks|luksUUID PATH]
    forbids:
      - {usage: luksFormat|erase|luksErase, because: it makes an encrypted disk unreadable}
      - {usage: --dump-master-key|--dump-volume-key, because: it prints a disk's key}
    allow: [cryptsetup status data, cryptsetup luksDump /dev/sdb1]
    ask: [cryptsetup open /dev/sdb1 data, cryptsetup luksAddKey /dev/sdb1 /root/data.key]
    deny: [cryptsetup luksFormat /dev/sdb1, cryptsetup luksDump --dump-master-key /dev/sdb1]
