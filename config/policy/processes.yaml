# Programs that report on processes, memory, users, the kernel and the hardware.
patterns:
  PIDS: '[0-9]+([, ][0-9]+)*,?'
  INTERVAL: '[0-9]{1,3}(\.[0-9]+)?'
  COUNT: '[1-9][0-9]{0,2}'
  SORT_KEYS: '[-+]?[%a-z_]+(,[-+]?[%a-z_]+)*'
  PS_LETTERS: '[acfhjlmnrsuvwxHSTZ]+'
  PS_FORMAT_NEXT: '[acfhmnrwxHSTZ]*o'
  PS_PIDS_NEXT: '[acfhjlmnrsuvwxHSTZ]*p'
  ENVIRON_COLUMN: '(?is).*environ.*'
  PS_ENVIRONMENT: '[auxwf]*e[auxwf]*[op]?'
  # Read as BSD letters, as in `-uaxe`, none of these gets as far as an `e`.
  PS_USERS: '[^e]+|[^e]*[bdikopty].*|redis|elasticsearch|jenkins|memcached?|etcd'
  TERMINAL: '(/dev/)?(pts/|ttyS?)[0-9]+'
  # Not `+r`, which repeats for ever, nor `+m`, which reads a file.
  LSOF_WORD: '[^+-].*|\+(a?L[0-9]*|[Dd](/.*)?|c[0-9]*|[Efw])'
  LSOF_STATE: '(?i)(tcp|udp):[\w,^]+'
  DEVICE: '[A-Za-z/][\w/,.-]*'
  KEYWORDS: '[A-Z][A-Z0-9,]*'
  JSON_FORMAT: JSON
  KERNEL_KEY: '\w[\w-]*([./][\w-]+)*'
  JAVA_INTERVAL: '[0-9]+(ms|s)?'

programs:
  # When its options make no sense as UNIX ones, ps reads them again as BSD letters, where `e` prints environments.
  # So -e is allowed only with options that cannot clash: not -x, not -u, not -f with -o, not -T with a tree.
  - name: ps
    options: >-
      -A -a -w -L --sort=SORT_KEYS --no-headers|--no-header|--no-heading|--no-headings --headers --cumulative
      --cols|--columns|--width=NUMBER -p|--pid[=PIDS] --ppid[=PIDS]
    reads:
      - {usage: PS_LETTERS|PIDS..., options: -e -f -F -l -j -y -M -Z -H --forest}
      - {usage: PS_LETTERS|PIDS..., options: -e -f -F -l -T}
      - {usage: PS_LETTERS|PIDS..., options: -e -o|--format=TEXT -H --forest}
      - {usage: PS_LETTERS|PIDS..., options: -e -o|--format=TEXT -T}
      - {usage: PS_LETTERS|PIDS..., options: -e -O=TEXT}
      - usage: PS_LETTERS|PS_PIDS_NEXT|PIDS...
        options: >-
          -d -x -f -F -l -j -y -c -M -Z -P -H -T -m -N|--deselect --forest -o|--format=TEXT -O=TEXT -C=TEXT -u=PS_USERS
          -U|--user|--User=TEXT -G|--group|--Group=TEXT -g=PIDS -s|--sid=PIDS -q|--quick-pid=PIDS -t|--tty=TERMINAL
      - {usage: "PS_LETTERS? PS_FORMAT_NEXT TEXT PIDS...", options: --forest -C=TEXT}
    forbids:
      - {usage: -o|-O|--format=ENVIRON_COLUMN, because: it prints the environments of processes}
      - {usage: PS_ENVIRONMENT|ENVIRON_COLUMN, because: "it prints the environments of processes, which may hold credentials"}
      - usage: -auxe|-auxew|-auxeww|-auxwe|-auxwwe|-axe|-aex|-eaux|-ex|-efx|-aefx
        because: it prints the environments of processes, which may hold credentials
    allow:
      - ps aux --sort -%mem
      - ps -ef --forest
      - ps -eo pid,user,exe --sort=-rss
      - ps axo user
      - ps -fu postgres
      - ps -p $(pgrep -d, nginx) -o pid,etime
    ask: [ps -ef -o args, ps -eu, ps -uxae]
    deny: [ps auxe, ps eww 4121, ps e -p 4121, ps -auxe]

  - name: pgrep
    options: >-
      -f|--full -x|--exact -i|--ignore-case -n|--newest -o|--oldest -v|--inverse -w|--lightweight -c|--count
      -u|--euid=TEXT -U|--uid=TEXT -g|--pgroup=TEXT -G|--group=TEXT -P|--parent=TEXT -s|--session=TEXT
      -t|--terminal=TEXT -r|--runstates=TEXT -O|--older=NUMBER -F|--pidfile=PATH -A|--ignore-ancestors
    reads:
      - {usage: TEXT..., options: "-d|--delimiter=,", prints: ids}
      - {usage: TEXT..., options: -a|--list-full -l|--list-name -d|--delimiter=TEXT}
    allow: [pgrep -af shop, pgrep -u shop -c]
    ask: [pgrep --signal 9 shop]

  - name: pidof
    reads: [{usage: TEXT..., options: -s -x, prints: ids}, ANY...]
    allow: [pidof nginx]

  - name: pstree pwdx numastat ipcs lsipc lslocks lsns uptime w users groups getconf locale lsb_release
    reads: [ANY...]
    allow: [pstree -ap 4121, pwdx $(pidof nginx), ipcs -m, uptime -p, getconf PAGESIZE, lsb_release -a]

  - name: lscpu lsmem lsmod modinfo getenforce sestatus getsebool
    reads: [ANY...]
    allow: [lscpu -e, modinfo nf_conntrack, getenforce, getsebool -a]

  - name: whoami arch nproc
    reads: [{usage: "", prints: word}, ANY...]
    allow: [whoami, nproc --all]

  - name: id
    reads: [{usage: -u|-g, options: -n, prints: word}, ANY...]
    allow: [id shop, id -un]

  - name: uname
    reads: [{usage: -r, prints: word}, {usage: -m, prints: word}, {usage: -n, prints: word}, ANY...]
    allow: [uname -a]

  - name: hostname
    reads:
      - {usage: "", options: -s|--short -f|--fqdn|--long, prints: word}
      - {usage: "", options: -i|--ip-address -I|--all-ip-addresses -d|--domain -A|--all-fqdns -a|--alias}
    allow: [hostname, hostname -I]
    ask: [hostname web-2, hostname -F /etc/hostname]

  - name: top
    options: >-
      -b|--batch -c -H -i -S -1 -m -d|--delay=INTERVAL -o|--sort-override=TEXT -u|-U=TEXT -E=TEXT -e=TEXT -p[=PIDS]
      -w[=NUMBER]
    reads: [-n|--iterations=COUNT PIDS...]
    allow: [top -bn1, top -b -n 1 -o %MEM -w 512, top -H -bn1 -p 4121]
    ask: [top, top -b]

  - name: iotop
    options: >-
      -b|--batch -o|--only -P|--processes -a|--accumulated -k|--kilobytes -t|--time -q|--quiet -d|--delay=INTERVAL
      -p|--pid=NUMBER -u|--user=TEXT
    reads: [-n|--iter=COUNT]
    allow: [iotop -obn 3]
    ask: [iotop -b]

  - name: slabtop
    options: -s|--sort=TEXT
    reads: [-o|--once]
    allow: [slabtop -o -s c]
    ask: [slabtop]

  - name: pmap
    options: -x|--extended -X -d|--device -q|--quiet -p|--show-path
    reads: [NUMBER...]
    allow: [pmap -x 4121]
    ask: [pmap -n]

  - name: prlimit
    options: >-
      -n|--nofile -u|--nproc -c|--core -s|--stack -v|--as -l|--memlock -f|--fsize -t|--cpu -m|--rss -d|--data
      -o|--output=TEXT --noheadings --raw
    reads: ["", -p|--pid=NUMBER NUMBER...]
    runs_commands: true
    allow: [prlimit --pid 4121 --nofile]
    ask: [prlimit --pid 4121 --nofile=65535, prlimit -n1024 -p 4121, prlimit reboot]

  - name: taskset
    options: -c|--cpu-list -a|--all-tasks
    reads: [-p|--pid NUMBER]
    runs_commands: true
    allow: [taskset -cp 4121]
    ask: [taskset -p 3 4121]

  - name: chrt
    reads: [{usage: -p|--pid NUMBER, options: -a|--all-tasks}, -m|--max]
    runs_commands: true
    allow: [chrt -p 4121]
    ask: [chrt -p 50 4121]

  - name: numactl
    reads: [-H|--hardware, -s|--show]
    runs_commands: true
    allow: [numactl --hardware]
    ask: [numactl --interleave=all ./shop]

  - name: lsof
    options: -n -P -a -b -w -l -U -i[=TEXT] -s[=LSOF_STATE] -p[=PIDS] -c=TEXT -u=TEXT -d=TEXT -X -N
    reads:
      - {usage: -t LSOF_WORD..., prints: ids}
      - {usage: LSOF_WORD..., options: "-t -R -K -o -V -E -L -F[=TEXT] -g[=PIDS]"}
    allow: ["lsof -nP -iTCP -sTCP:LISTEN", "lsof -i :8080", lsof +L1, lsof +D /var/log, lsof -p 4121]
    ask: [lsof -r 1, lsof +r 1, lsof -Db]

  # It reads its options by hand, so `--` is not trusted to end them.
  - name: fuser
    style: words
    options: >-
      -v|--verbose -m|--mount -M -c -a|--all -u|--user -s|--silent -4 -6 -n|--namespace=tcp|udp|file -vm -mv -av -va
      -uv -vu -cu -cv -vc -um -mu -vn=tcp|udp -vam -avm -vmM -muv -cuv
    reads: [PATH...]
    blind: true
    allow: [fuser -vm /srv, fuser -n tcp 8080, fuser 8080/tcp]
    ask: [fuser -k 8080/tcp, fuser -km /srv]

  - name: kill
    style: posix
    reads: [-0 NUMBER..., -s=0 NUMBER..., "-l|-L TEXT?"]
    allow: [kill -0 4121, kill -l 9]
    ask: [kill 4121, kill -0 -9 4121, kill -0 4121 -9, kill -s 9 4121]

  - name: free
    options: >-
      -b|--bytes -k|--kibi -m|--mebi -g|--gibi --kilo --mega --giga --tera -h|--human --si -w|--wide -t|--total
      -l|--lohi -v|--committed
    reads: ["", {usage: -c|--count=COUNT, options: -s|--seconds=INTERVAL}]
    allow: [free -m, free -s 1 -c 3]
    ask: [free -s 1]

  - name: vmstat
    options: >-
      -a|--active -f|--forks -m|--slabs -n|--one-header -s|--stats -d|--disk -D|--disk-sum -w|--wide -t|--timestamp
      -y|--no-first -S|--unit=TEXT -p|--partition=TEXT
    reads: ["", INTERVAL COUNT]
    allow: [vmstat -s, vmstat -SM 1 5]
    ask: [vmstat 1]

  - name: mpstat
    options: -A -u -n -T -P=TEXT -I=TEXT -N=TEXT -o=JSON_FORMAT
    reads: ["", INTERVAL COUNT]
    allow: [mpstat -P ALL 1 3]
    ask: [mpstat 1]

  - name: iostat
    options: -c -d -h -k -m -N -p -s -t -x -y -z --human --pretty --compact --dec=NUMBER -o=JSON_FORMAT
    reads: [DEVICE..., DEVICE... INTERVAL COUNT DEVICE...]
    allow: [iostat -xz 1 3, iostat -p sda]
    ask: [iostat -x 1]

  - name: pidstat
    options: -d -r -u -w -t -s -v -l -h -H -I -R -U --human -p=TEXT -C=TEXT -G=TEXT -T=TEXT
    reads: ["", INTERVAL COUNT]
    allow: [pidstat -dru -p 4121 1 5]
    ask: [pidstat 1, pidstat 1 1 -e reboot]

  - name: sar
    options: >-
      -A -b -B -d -F -h -H -p -q -r -R -S -t -u -v -w -W -y -z --human --pretty --dev=TEXT --iface=TEXT -n=KEYWORDS
      -m=KEYWORDS -I=TEXT -P=TEXT -f=PATH -s=TEXT -e=TEXT -i=NUMBER -NUMBER
    reads: [KEYWORDS..., KEYWORDS... INTERVAL COUNT]
    allow: [sar -n DEV 1 3, sar -r -f /var/log/sa/sa14 -s 10:00:00]
    ask: [sar 1, sar -o /tmp/out 1 3]

  - name: smem
    options: >-
      -r|--reverse -k|--abbreviate -t|--totals -p|--percent -u|--users -m|--mappings -w|--system -a|--autosize
      -n|--numeric -H|--no-header -s|--sort=TEXT -c|--columns=TEXT -P|--processfilter=TEXT -U|--userfilter=TEXT
    reads: [""]
    allow: [smem -rk -s swap]
    ask: [smem --pie name]

  - name: who
    options: -a|--all -b|--boot -d -H|--heading -l -m -q|--count -r|--runlevel -s -t -T -u|--users -w
    reads: [FILE...]
    allow: [who -b, who am i]

  - name: last lastb
    options: >-
      -NUMBER -n|--limit=NUMBER -a|--hostlast -d|--dns -F|--fulltimes -i|--ip -R|--nohostname -w|--fullnames
      -x|--system -s|--since=TEXT -t|--until=TEXT -p|--present=TEXT --time-format=TEXT -f|--file=FILE
    reads: [TEXT...]
    allow: [last -x reboot shutdown, lastb -20]

  - name: lastlog
    options: -u|--user=TEXT -t|--time=NUMBER -b|--before=NUMBER
    reads: [""]
    allow: [lastlog -u shop]
    ask: [lastlog -C -u shop]

  - name: getent
    options: -s|--service=files|dns|sss|ldap
    reads: [passwd|group|initgroups|netgroup|hosts|ahosts|ahostsv4|ahostsv6|services|protocols|networks|rpc TEXT...]
    forbids: [{usage: shadow|gshadow TEXT..., unless: group, because: it prints password hashes}]
    allow: [getent passwd shop, getent group shadow, getent hosts db-7]
    deny: [getent shadow, getent shadow root]

  - name: chage
    reads: [{usage: -l|--list TEXT, options: -i|--iso8601}]
    allow: [chage -l shop]
    ask: [chage -E 0 shop]

  - name: passwd
    reads: [{usage: "-S|--status TEXT?", options: -a|--all}]
    allow: [passwd -S shop]
    ask: [passwd shop, passwd -l shop]

  - name: faillock
    options: --user=TEXT
    reads: [""]
    allow: [faillock --user shop]
    ask: [faillock --user shop --reset]

  - name: dmesg
    options: >-
      -T|--ctime -H|--human -e|--reltime -t|--notime -d|--show-delta -x|--decode -r|--raw -k|--kernel -u|--userspace
      -J|--json -P|--nopager -S|--syslog -L --color[=TEXT] -l|--level=TEXT -f|--facility=TEXT -s|--buffer-size=NUMBER
      --time-format=TEXT --since=TEXT --until=TEXT
    reads: [""]
    allow: [dmesg -T, "dmesg --level=err,warn"]
    ask: [dmesg -c, dmesg -w, dmesg -n 1]

  - name: sysctl
    options: -a|-A|--all -n|--values -N|--names -e|--ignore -b|--binary -r|--pattern=TEXT
    reads: [KERNEL_KEY...]
    allow: [sysctl -a, sysctl -n vm.swappiness fs.file-nr]
    ask: [sysctl vm.swappiness=1, sysctl -p, sysctl --system]

  - name: lspci
    options: -v -n -k -t -m -D -b -P -s=TEXT -d=TEXT
    reads: [""]
    allow: [lspci -nnk]

  - name: lsusb
    options: -v|--verbose -t|--tree -s=TEXT -d=TEXT
    reads: [""]
    allow: [lsusb -t]

  - name: lshw
    style: words
    options: -short -businfo -json -xml -quiet -sanitize -numeric -class|-C|-c=TEXT
    reads: [""]
    allow: [lshw -short -C memory]
    ask: [lshw -dump /tmp/a]

  - name: dmidecode
    options: -t|--type=TEXT -s|--string=TEXT -H|--handle=TEXT -q|--quiet
    reads: [""]
    allow: [dmidecode -t memory]
    ask: [dmidecode --dump-bin /tmp/a]

  - name: sensors
    options: -A|--no-adapter -f|--fahrenheit -u -j
    reads: [TEXT...]
    allow: [sensors]
    ask: [sensors -s]

  # Not `lan print`, which shows the SNMP community.
  - name: ipmitool
    options: -v -c -I=open
    reads:
      - sel|sdr|sensor|fru
      - sel list|elist|info first|last|NUMBER...
      - sel time get
      - sel get TEXT
      - sdr list|elist|info|type|get TEXT...
      - sensor list|get|reading TEXT...
      - "fru print|list NUMBER?"
      - chassis status|restart_cause|poh
      - "chassis? power status"
      - mc|bmc info|selftest
      - mc|bmc watchdog get
      - dcmi power reading
    allow: [ipmitool sel elist last 20, ipmitool sdr type Temperature, ipmitool chassis power status]
    ask: [ipmitool sel clear, ipmitool chassis power cycle, ipmitool -H bmc-7 sdr]

  # Not dmon or pmon: they need -c to end, and before the subcommand -c sets the compute mode.
  - name: nvidia-smi
    style: words
    options: -i|--id=TEXT
    reads:
      - usage: ""
        options: >-
          -L|--list-gpus -q|--query -x|--xml-format -d|--display=TEXT --query-gpu=TEXT --query-compute-apps=TEXT
          --query-retired-pages=TEXT --query-remapped-rows=TEXT --format=TEXT --version
      - topo -m|--matrix
      - nvlink -s|--status|-e|--errorcounters
    allow: [nvidia-smi, "nvidia-smi --query-gpu=name,memory.used --format=csv", nvidia-smi topo -m]
    ask: [nvidia-smi -r, nvidia-smi -pl 200, nvidia-smi -l 1]

  - name: aa-status apparmor_status
    options: --enabled --profiled --enforced --complaining --json --pretty-json --verbose
    reads: [""]
    allow: [aa-status]

  # A time may follow the date of -ts and -te as a word of its own.
  - name: ausearch
    style: words
    options: >-
      -i|--interpret -r|--raw -l --just-one --input-logs -w|--word -m|--message=TEXT -k|--key=TEXT -c|--comm=TEXT
      -x|--executable=TEXT -f|--file=PATH -p|--pid=TEXT -pp|--ppid=TEXT -a|--event=TEXT -sc|--syscall=TEXT
      -sv|--success=TEXT -ua|-ui|-ul|-ue|--uid|--loginuid=TEXT -se|--context=TEXT -hn|--host=TEXT -ts|--start=TEXT
      -te|--end=TEXT --format=TEXT -if|--input=FILE
    reads: [TEXT...]
    allow: [ausearch -m avc -ts recent -i, ausearch -f /etc/shadow]
    ask: [ausearch --checkpoint /tmp/a]

  - name: aureport
    style: words
    options: >-
      -au|--auth -a|--avc -l|--login -f|--file -x|--executable -e|--event -k|--key -u|--user -p|--pid -s|--syscall
      -n|--anomaly -c|--config -m|--mods -h|--host -t|--log -i|--interpret --summary --failed --success --input-logs
      -ts|--start=TEXT -te|--end=TEXT -if|--input=FILE
    reads: [TEXT...]
    allow: [aureport -au --failed --summary]

  - name: auditctl
    reads: [{usage: -l, options: -k=TEXT}, -s, -v]
    allow: [auditctl -l, auditctl -s]
    ask: [auditctl -D, auditctl -e 0]

  - name: jps
    options: -l -m -v -V -q
    reads: [""]
    allow: [jps -lv]
    ask: [jps db-7]

  - name: jstat
    style: words
    options: >-
      -gc -gcutil -gccause -gccapacity -gcnew -gcold -gcnewcapacity -gcoldcapacity -gcmetacapacity -class -compiler -t
      -h10 -h20
    reads: [NUMBER, NUMBER JAVA_INTERVAL COUNT]
    allow: [jstat -gcutil 4121 1000 5]
    ask: [jstat -gcutil 4121 1s]

  # Attaching sends SIGQUIT, which ends a process that is not a JVM; so jcmd only lists, and jstack asks.
  - name: jcmd
    style: words
    options: -l
    reads: [""]
    allow: [jcmd -l]
    ask: [jcmd 4121 GC.heap_info, jstack 4121]
