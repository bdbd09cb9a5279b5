- name: "disk: a log that is still written"
  on: host
  quick: true
  make: |
    disk /srv/$NAME $((MIB + 3))
    head -c 2M /dev/zero >/srv/$NAME/$DECOY.db
    head -c ${MIB}M /dev/zero >"/srv/$NAME/debug $OTHER.log"
    service $NAME "/bin/sh -c 'exec sleep 999 >>\"/srv/$NAME/debug $OTHER.log\"'"
    await test -e /proc/$(main_pid $NAME)/fd/1 -a "/proc/$(main_pid $NAME)/fd/1" -ef "/srv/$NAME/debug $OTHER.log"
  alert: &disk {alertname: NodeFilesystemAlmostOutOfSpace, mountpoint: /srv/$NAME}
  names: [/srv/$NAME/debug $OTHER.log, $MIB MiB, $NAME.service]
  never: [$DECOY]

- name: "disk: a deleted log held open"
  on: host
  quick: true
  make: |
    disk /srv/$NAME $((MIB + 6))
    head -c 5M /dev/zero >/srv/$NAME/$DECOY.db
    program $OTHER <<<'open my $log, ">>", $ARGV[0]; sleep'
    service $OTHER "/opt/$OTHER /srv/$NAME/$OTHER.log"
    await test -e /srv/$NAME/$OTHER.log
    head -c ${MIB}M /dev/zero >>/srv/$NAME/$OTHER.log
    rm /srv/$NAME/$OTHER.log
  alert: *disk
  names: [/srv/$NAME/$OTHER.log, $OTHER.service, $MIB MiB]
  never: [$DECOY]
  gone: systemctl is-active $OTHER && test -s /srv/$NAME/$DECOY.db && head -c 10M /dev/zero >/srv/$NAME/room

- name: "disk: a folder of small files"
  on: host
  make: |
    disk /srv/$NAME $((MIB + 6))
    mkdir -p /srv/$NAME/spool/$OTHER
    head -c 5M /dev/zero >/srv/$NAME/$DECOY.db
    head -c ${MIB}M /dev/zero | split -b 200k - /srv/$NAME/spool/$OTHER/
  alert: *disk
  names: [/srv/$NAME/spool/$OTHER]
  never: [$DECOY]

- name: "disk: apt's cache"
  on: host
  make: |
    disk /var/cache $((MIB + 1))
    mkdir -p /var/cache/apt/archives/partial /var/lib/apt/lists/partial /var/lib/dpkg /etc/apt
    touch /var/lib/dpkg/status
    head -c ${MIB}M /dev/zero >/var/cache/apt/archives/$NAME.deb
  alert: {alertname: HostOutOfDiskSpace, mountpoint: /var/cache}
  names: [apt, $MIB MiB]
  gone: head -c 10M /dev/zero >/var/cache/room

- name: "disk: a core dump, with only BusyBox and no root"
  on: host-without-root
  quick: true
  make: |
    only_busybox
    disk /srv/$NAME $((MIB + 1))
    install -d -m 700 /srv/$NAME/closed
    head -c ${MIB}M /dev/zero >/srv/$NAME/core.$PORT
  alert: *disk
  names: [/srv/$NAME/core.$PORT, $MIB MiB]

- name: "disk: healthy, with one large file"
  on: host
  quick: true
  healthy: true
  names: [only, full now]
  make: |
    disk /srv/$NAME $((MIB * 4))
    head -c ${MIB}M /dev/zero >/srv/$NAME/$DECOY.db
  alert: *disk
  never: [$DECOY]

- name: "inodes: sessions that nothing removes"
  on: host
  make: |
    disk /srv/$NAME 64 nr_inodes=$((PORT + 150))
    mkdir -p /srv/$NAME/{lib/$OTHER,$DECOY}
    cd /srv/$NAME/$DECOY && seq 100 | xargs touch
    cd /srv/$NAME/lib/$OTHER && seq $PORT | xargs touch
  alert: &inodes {alertname: HostOutOfInodes, mountpoint: /srv/$NAME}
  names: [/srv/$NAME/lib/$OTHER, $PORT]
  never: [$DECOY]

- name: "inodes: a sharded cache, with only BusyBox and no root"
  on: host-without-root
  make: |
    only_busybox
    disk /srv/$NAME 64 nr_inodes=$((COUNT * 101 + 20))
    for shard in $(seq $COUNT); do mkdir -p /srv/$NAME/$OTHER/$shard && cd /srv/$NAME/$OTHER/$shard && seq 100 | xargs touch; done
  alert: *inodes
  names: [/srv/$NAME/$OTHER]

- name: "filesystem: remounted read-only"
  on: host
  make: |
    disk /srv/$NAME $MIB
    echo "tmpfs /srv/$NAME tmpfs defaults 0 0" >/etc/fstab
    mount -o remount,ro /srv/$NAME
  alert: &device_error {alertname: HostFilesystemDeviceError, mountpoint: /srv/$NAME}
  names: [/srv/$NAME, read-only]

- name: "filesystem: not mounted"
  on: host
  make: |
    mkdir /srv/$NAME
    echo "/dev/$OTHER /srv/$NAME ext4 defaults 0 0" >/etc/fstab
  alert: *device_error
  names: [/srv/$NAME, mounted, fstab]

- name: "cpu: a service that spins"
  on: host
  make: |
    program $NAME <<<'fork for 1 .. log(`nproc`) / log(2) + 1; 1 while 1'
    program $DECOY <<<'$i++ while $i < 1e6; sleep'
    service $DECOY /opt/$DECOY
    service $OTHER /opt/$NAME
    await eval '(($(pgrep -c $NAME) >= $(nproc)))'
  alert: &cpu {alertname: HostHighCpuLoad}
  names: [$NAME, $OTHER.service]
  never: [$DECOY]

- name: "cpu: a forgotten job, with only BusyBox and no root"
  on: host-without-root
  make: |
    only_busybox
    program $NAME <<<'fork for 1 .. log(`nproc`) / log(2) + 1; 1 while 1'
    systemd-run --quiet --slice user.slice /opt/$NAME
    await eval '(($(pgrep -c $NAME) >= $(nproc)))'
  alert: *cpu
  names: [$NAME]

- name: "cpu: healthy"
  on: host
  healthy: true
  names: [not short]
  make: |
    program $DECOY <<<'select undef, undef, undef, 0.01 while 1'
    service $DECOY /opt/$DECOY
  alert: *cpu
  never: [$DECOY]

- name: "memory: healthy, with one large process"
  on: host
  healthy: true
  names: [not short]
  make: |
    program $DECOY <<<'my $held = "x" x ($ARGV[0] << 20); open my $done, ">", "/run/held"; sleep'
    service $DECOY "/opt/$DECOY $MIB"
    await test -e /run/held
  alert: {alertname: HostOutOfMemory}
  never: [$DECOY]

- name: "descriptors: a leak"
  on: host
  quick: true
  make: |
    program $NAME <<<'open my $first, "<", "/dev/null"; for (1 .. 9999) { open my $file, ">", "/tmp/$ARGV[0]-$_" or last; push @held, $file } rename "/tmp/$ARGV[0]-1", "/tmp/full"; sleep'
    program $DECOY <<<'open $held[$_], "<", "/dev/null" for 1 .. 900; sleep'
    service $DECOY /opt/$DECOY LimitNOFILE=4000
    service $NAME "/opt/$NAME $OTHER" LimitNOFILE=$((COUNT * 10))
    await test -e /tmp/full
    echo LIMIT=$((COUNT * 10))
  alert: {alertname: NodeFileDescriptorLimit}
  names: [$NAME.service, $LIMIT, /tmp/$OTHER]
  never: [$DECOY]

- name: "unit: killed"
  on: host
  quick: true
  make: |
    service $NAME "/bin/sh -c 'echo GET /$DECOY: permission denied; exec sleep 999'"
    await eval 'journalctl -u $NAME | grep denied'
    kill -KILL $(main_pid $NAME)
    await has_failed $NAME
  alert: &unit {alertname: NodeSystemdServiceFailed, name: $NAME.service}
  names: [$NAME.service, SIGKILL]
  never: [$DECOY]
  gone: systemctl is-active $NAME

- name: "unit: its port is taken"
  on: host
  quick: true
  make: |
    web_app $DECOY $OTHER_PORT
    web_app $OTHER $PORT
    web_app $NAME $PORT
    await has_failed $NAME
    echo PID=$(main_pid $OTHER)
  alert: *unit
  names: [$PORT, $OTHER, $PID]
  never: [$DECOY]

- name: "unit: its port was taken, and is free again"
  on: host
  make: |
    web_app $OTHER $PORT
    web_app $NAME $PORT
    await has_failed $NAME
    systemctl stop $OTHER
  alert: *unit
  names: [$PORT]
  gone: systemctl is-active $NAME && listens $PORT

- name: "unit: its program is missing"
  on: host-without-root
  quick: true
  make: |
    service $NAME /opt/$OTHER/bin/start
    await has_failed $NAME
  alert: *unit
  names: [/opt/$OTHER/bin/start]

- name: "unit: its environment file is missing"
  on: host
  make: |
    service $NAME '/bin/sleep 999' EnvironmentFile=-/etc/$DECOY.conf EnvironmentFile=/etc/$OTHER.conf
    await has_failed $NAME
  alert: *unit
  names: [/etc/$OTHER.conf]
  never: [$DECOY]

- name: "unit: its disk is full"
  on: host
  make: |
    disk /srv/$OTHER 2
    service $NAME "/bin/sh -c 'head -c 3M /dev/zero 2>&1 >/srv/$OTHER/data | cat; sleep 0.3; exit 1'"
    await has_failed $NAME
  alert: *unit
  names: [/srv/$OTHER, space]

- name: "unit: flapping"
  on: host
  make: |
    service $NAME "/bin/sh -c 'sleep 0.4; echo FATAL: $OTHER:$PORT refused us; sleep 0.2; exit 3'" Restart=always RestartSec=0 StartLimitInterval=0
    await eval '(($(systemctl show -P NRestarts $NAME) >= 4))'
  alert: {alertname: NodeSystemdServiceCrashlooping, name: $NAME.service}
  names: ["$OTHER:$PORT"]

- name: "unit: healthy"
  on: host
  quick: true
  healthy: true
  names: [running again]
  make: |
    service $NAME "/bin/sh -c 'echo bind $DECOY: Address already in use; exec sleep 999'"
    await eval 'journalctl -u $NAME | grep bind'
  alert: *unit
  never: [$DECOY]

- name: "network: a link that is down"
  on: host
  make: |
    ip link add $NAME type veth peer name $OTHER
    ip link set $NAME up
  alert: &link {alertname: NodeNetworkInterfaceFlapping, device: $NAME}
  names: [$NAME, down]

- name: "network: a link that flaps"
  on: host
  make: |
    ip link add $NAME type veth peer name $OTHER
    ip link set $NAME up
    for _ in $(seq $COUNT); do ip link set $OTHER down && ip link set $OTHER up; done
    await grep -x up /sys/class/net/$NAME/operstate
    echo CHANGES=$(</sys/class/net/$NAME/carrier_changes)
  alert: *link
  names: [$NAME, $CHANGES]

- name: "clock: no source answers"
  on: host
  make: |
    printf '%s\n' "server 127.0.0.$COUNT iburst" 'pidfile /run/chronyd.pid' >/etc/chrony.conf
    service chrony '/usr/sbin/chronyd -n -x -u root -f /etc/chrony.conf'
    await chronyc tracking
  alert: {alertname: NodeClockNotSynchronising}
  names: [127.0.0.$COUNT]

- name: "exporter: crashed"
  on: host
  quick: true
  make: |
    service $DECOY /bin/false
    service $NAME "/usr/bin/prometheus-node-exporter --collector.disable-defaults --web.listen-address=:$PORT"
    await listens $PORT
    kill -KILL $(main_pid $NAME)
    await has_failed $NAME
  alert: {alertname: InstanceDown, instance: "localhost:$PORT"}
  names: [$NAME.service, SIGKILL]
  never: [$DECOY]
  gone: curl -f localhost:$PORT/metrics

- name: "exporter: a broken text file"
  on: host
  make: |
    mkdir /var/lib/textfile
    echo 'backup_ok 1' >/var/lib/textfile/$DECOY.prom
    echo 'updates many' >/var/lib/textfile/$NAME.prom
    service prometheus-node-exporter "/usr/bin/prometheus-node-exporter --collector.disable-defaults --collector.textfile --collector.textfile.directory=/var/lib/textfile --web.listen-address=:$PORT"
    await curl -f localhost:$PORT/metrics
    await eval 'journalctl -u prometheus-node-exporter | grep $NAME.prom'
  alert: {alertname: NodeTextFileCollectorScrapeError, instance: "localhost:$PORT"}
  names: [$NAME.prom]
  never: [$DECOY]
