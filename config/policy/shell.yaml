# The shell's builtins, and programs that run another command.
patterns:
  DURATION: '[0-9]*\.?[0-9]+[smh]?'
  PAUSE: '[0-9]{1,3}(\.[0-9]+)?s?|\.[0-9]+s?|[1-9]m'
  SIGNED: '[+-]?[0-9]+'
  DECIMAL: '-?[0-9]+(\.[0-9]+)?'
  # Without %n, which makes bash set a variable.
  PRINTF_FORMAT: '([^%]|%[-+ #0-9.*'']*[%bcdeEfgGioqsuxX])*'
  DATE_FORMAT: '\+.*'
  # These hold no text of the caller's, so the output cannot spell an option or a file's name.
  DATE_WORD: '\+%-?[YymdHMSFTRsjbaN]([-_:/T]?%-?[YymdHMSFTRsjbaN])*[:Z]?'
  DATE_WORDS: '\+%[-_]?[YymdeHMSFTRsjba]([-_:/T ]?%[-_]?[YymdeHMSFTRsjba])*[ :Z]?'
  HARMLESS_VARIABLE: >-
    PATH|HOME|USER|LOGNAME|SHELL|PWD|HOSTNAME|LANG|LC_[A-Z]+|TZ|TERM|TMPDIR|[A-Z]+_HOME|LD_LIBRARY_PATH|KUBECONFIG
  SECRET_VARIABLE: '(?i).*(pass|secret|token|key|credential|auth|dsn|(database|db|redis|mongo|amqp).*_ur[il]).*'
  SECRET_EXPANSION: '.*\$\w*(PASSWORD|PASSWD|SECRET|TOKEN|_KEY)\w*.*'
  DASH: '-'
  NEWLINE: '\\n'
  # For arguments that a second shell reads again: it finds nothing to expand, and no option can do harm.
  PLAIN_PROGRAM: 'df|ls|stat|uptime|uname|id|whoami|w|nproc|lscpu'
  PLAIN_WORD: '[\w./,:=+-]+'
  SSH_SETTING: '(?i)BatchMode[= ]yes|ConnectTimeout[= ][0-9]+|StrictHostKeyChecking[= ]yes|LogLevel[= ](error|quiet)'
  HOST_ROOT: '(/|/host|/rootfs|/hostfs|/proc/1/root)/?'
  NAMESPACE: '/proc/[0-9]+/ns/[a-z]+|(/var)?/run/(docker/)?netns/[\w-]+'

programs:
  - name: echo
    reads: [{usage: ANY..., prints: operands}]
    allow: [echo ---, 'echo "up: $(uptime)"']
    forbids: [{usage: SECRET_EXPANSION, because: it prints a secret from the environment}]
    ask: [echo 3 > /proc/sys/vm/drop_caches, echo $DB_URL]
    deny: [echo $DB_PASSWORD]

  - name: "true false : pwd type which whereis tty logname"
    reads: [ANY...]
    allow: ["true", pwd, which nginx, type -a python3]

  # Not ANY: in bash, `printf -v` and `test -v` run a command that is hidden in an array's subscript.
  - name: printf
    style: posix
    reads: [PRINTF_FORMAT ANY...]
    allow: ['printf "%-10s %d\n" shop 3']
    ask: [printf -v PATH /tmp, printf %n PATH]

  - name: "test ["
    style: words
    options: >-
      -a -b -c -d -e -f -g -G -h -k -L -n -N -o -O -p -r -s -S -t -u -w -x -z -eq -ne -lt -le -gt -ge -nt -ot -ef
      -NUMBER
    reads: [TEXT...]
    blind: true
    allow: [test -f /run/shop.pid, "[ -d /srv/shop ]", "[ $(id -u) -eq 0 ]"]
    ask: ["test -v 'a[$(reboot)]'"]

  - name: sleep
    reads: [PAUSE]
    allow: [sleep 5, sleep 0.5]
    ask: [sleep infinity, sleep 2h]

  - name: cd
    options: -L -P
    reads: [FOLDER]
    blind: true
    allow: [cd /var/log && pwd]
    ask: [cd -, cd /dev/fd]

  - name: exit
    reads: ["NUMBER?"]
    allow: [exit 1]

  - name: ulimit
    options: -S -H -a -c -d -e -f -i -l -m -n -p -q -r -s -t -u -v -x
    reads: [""]
    allow: [ulimit -a, ulimit -Hn]
    ask: [ulimit -n 65535]

  - name: umask
    options: -S -p
    reads: [""]
    allow: [umask]
    ask: [umask 000]

  # A bare `set` prints the environment. It only asks, since a `forbids` for it would match `set -e` too.
  - name: set
    options: -e -u -x -o=pipefail|errexit|nounset|xtrace
    reads: [-e|-u|-x, -o=pipefail|errexit|nounset|xtrace]
    allow: [set -e, set -euo pipefail, set -o pipefail]
    ask: [set, set -a]

  - name: export
    reads: [SETTING SETTING...]
    forbids: [{usage: END, because: "it prints the environment, which may hold credentials"}]
    allow: [export LC_ALL=C]
    ask: [export PATH=/tmp]
    deny: [export, export -p]

  - name: declare typeset
    forbids:
      - {usage: -p|-x END, because: "it prints the environment, which may hold credentials"}
      - {usage: -p SECRET_VARIABLE, because: it prints a variable that holds credentials}
    ask: [declare -x MODE=safe]
    deny: [declare -p, declare -x]

  - name: printenv
    reads: [HARMLESS_VARIABLE HARMLESS_VARIABLE...]
    forbids:
      - {usage: END, because: "it prints the environment, which may hold credentials"}
      - {usage: SECRET_VARIABLE, because: it prints a variable that holds credentials}
    allow: [printenv PATH JAVA_HOME]
    ask: [printenv SHOP_MODE]
    deny: [printenv, printenv -0, printenv DB_PASSWORD]

  - name: env
    style: posix
    options: -i|--ignore-environment -u|--unset=TEXT
    reads: [COMMAND, SETTING COMMAND, SETTING SETTING COMMAND, SETTING SETTING SETTING COMMAND]
    forbids: [{usage: END, unless: --version --help, because: "it prints the environment, which may hold credentials"}]
    allow: [env TZ=UTC date, env LC_ALL=C TZ=UTC date]
    ask: [env LD_PRELOAD=/tmp/a.so date, env MODE=safe ./migrate]
    deny: [env, env -0, sudo env]

  - name: time
    style: posix
    reads: [COMMAND]
    allow: [time date]
    ask: [time -o /tmp/took date]

  - name: seq
    reads:
      - {usage: "NUMBER NUMBER? NUMBER?", options: -w, prints: ids}
      - {usage: "DECIMAL DECIMAL? DECIMAL?", options: -w|--equal-width -s|--separator=TEXT -f|--format=TEXT -NUMBER}
    allow: [seq 1 5, "for i in $(seq 3); do date; done"]
    ask: [seq inf]

  # An operand without `+` sets the clock.
  - name: date
    options: -u|--utc|--universal -d|--date=ANY -r|--reference=PATH
    reads:
      - {usage: DATE_WORD, prints: word}
      - {usage: DATE_WORDS, prints: words}
      - {usage: "-I|--iso-8601[=date|hours|minutes|seconds]", prints: word}
      - {usage: "DATE_FORMAT?", options: "-R|--rfc-email|--rfc-2822 -I|--iso-8601[=TEXT] --rfc-3339=TEXT"}
    allow: [date, date -u +%FT%TZ, date -d @1700000000, date -Iseconds, "date -d '-1 hour' '+%b %e %H'"]
    ask: [date -s 10:00, date 01021000, date -f /etc/hosts]

  - name: command
    style: posix
    reads: [-v|-V TEXT..., {usage: COMMAND, options: -p}]
    allow: [command -v jq, command date]
    ask: [command reboot]

  - name: sudo
    style: posix
    options: -n|--non-interactive -u|--user=TEXT -g|--group=TEXT -H|--set-home -E|--preserve-env
    reads:
      - COMMAND
      - SETTING COMMAND
      - {usage: -l|--list, options: -U|--other-user=TEXT}
      - -V|--version
      # A shell expands `$` in these arguments, even if it was quoted.
      - -i|--login|-s|--shell PLAIN_PROGRAM PLAIN_WORD...
    allow: [sudo -n date, sudo -u shop pwd, sudo LC_ALL=C date, sudo -l -U shop, sudo -iu shop id]
    ask: [sudo reboot, sudo -i, sudo -e /etc/hosts, "sudo -i echo '$DB_URL'"]
    deny: [sudo -iu shop printenv]

  - name: doas
    style: posix
    options: -n -u=TEXT
    reads: [COMMAND]
    allow: [doas -u shop date]
    ask: [doas -s]

  - name: su runuser
    options: -l|--login -m|-p|--preserve-environment -s|--shell=/bin/sh|/bin/bash|/usr/bin/bash
    reads: ["-c|--command=SHELL DASH? TEXT?"]
    runs_commands: true
    allow: [su - shop -c 'ulimit -n', su -s /bin/sh -c pwd shop]
    ask: [su - shop, su -c reboot, su -s /tmp/a -c pwd]
    deny: [su - shop -c env]

  # Without `--`, runuser takes the command's options for its own.
  - name: runuser
    reads: [-u|--user=TEXT -- COMMAND]
    allow: [runuser -u shop -- date -u]
    ask: [runuser -u shop -- reboot]

  - name: sh bash dash ash
    style: posix
    options: -e -u -x -l|--login --norc --noprofile -o=pipefail|errexit|nounset
    reads: [-c SHELL, --version]
    runs_commands: true
    allow: [sh -c 'date; pwd', bash -lc 'ulimit -n', bash -euo pipefail -c date]
    ask: [bash, sh /tmp/fix.sh, sh -c reboot, echo date | sh]
    deny: [sh -c env]

  - name: busybox
    style: posix
    reads: [COMMAND, --list]
    allow: [busybox date]
    ask: [busybox --install]

  - name: timeout
    style: posix
    options: -s|--signal=TEXT -k|--kill-after=DURATION --preserve-status --foreground -v|--verbose
    reads: [DURATION COMMAND]
    allow: [timeout 5 date, timeout -k 1 -s KILL 10s date]
    ask: [timeout 5 reboot]

  - name: time
    style: posix
    options: -p -v|--verbose -f|--format=TEXT
    reads: [COMMAND]
    allow: [/usr/bin/time -v date]
    ask: [/usr/bin/time -o /etc/hosts date]

  - name: nice
    style: posix
    options: -n|--adjustment=SIGNED -NUMBER
    reads: [COMMAND, ""]
    allow: [nice -n 19 date]
    ask: [nice reboot]

  - name: ionice
    style: posix
    reads:
      - {usage: COMMAND, options: -c|--class=TEXT -n|--classdata=NUMBER -t|--ignore}
      - -p|--pid=NUMBER NUMBER...
    allow: [ionice -c3 date, ionice -p 4121]
    ask: [ionice -c3 -p 4121]

  - name: stdbuf
    style: posix
    options: -i|--input=TEXT -o|--output=TEXT -e|--error=TEXT
    reads: [COMMAND]
    allow: [stdbuf -oL date]

  - name: nohup
    style: posix
    reads: [COMMAND]
    allow: [nohup date]
    ask: [nohup ./worker]

  - name: xargs
    style: posix
    options: >-
      -0|--null -r|--no-run-if-empty -t|--verbose -x|--exit -n|--max-args=NUMBER -L=NUMBER -P|--max-procs=NUMBER
      -I=TEXT -i|--replace[=TEXT] -d|--delimiter=NEWLINE
    reads: [XARGS, ""]
    allow: [seq 3 | xargs, seq 3 | xargs -n1 echo, "seq 3 | xargs -I{} test -d /proc/{}"]
    ask: [seq 3 | xargs kill, pwd | xargs date, xargs -a /etc/hosts echo]

  # Only the host's own tree: any other holds programs that nobody vouches for.
  - name: chroot
    style: posix
    reads: [HOST_ROOT COMMAND]
    allow: [chroot /host date]
    ask: [chroot /tmp/jail date, chroot /host]
    deny: [chroot /host env]

  # In a container's mount namespace, the container's programs would run with the host's privileges.
  - name: nsenter
    style: posix
    options: >-
      -n|--net[=NAMESPACE] -u|--uts[=NAMESPACE] -i|--ipc[=NAMESPACE] -p|--pid[=NAMESPACE] -C|--cgroup[=NAMESPACE]
    reads:
      - {usage: COMMAND, options: -t|--target=NUMBER}
      - {usage: -t|--target=1 COMMAND, options: "-a|--all -m|--mount[=/proc/1/ns/mnt]"}
    allow: [nsenter -t 4121 -n date, nsenter -t 1 -m -u -i -n -p -- date]
    ask: [nsenter -t 4121 -m date, nsenter -t 1 -a]

  # ssh joins its arguments for another shell to split, so they are not a COMMAND.
  - name: ssh
    style: posix
    options: -4 -6 -n -q -T -x -p=NUMBER -l=TEXT -i=PATH -o=SSH_SETTING
    reads: [HOST SHELL, HOST PLAIN_PROGRAM PLAIN_WORD..., -V]
    runs_commands: true
    allow: [ssh -o BatchMode=yes localhost 'date; pwd', ssh localhost df -h]
    ask: [ssh db-7 date, "ssh localhost echo 'a; reboot'", ssh -o ProxyCommand=reboot localhost date]
    deny: [ssh db-7 printenv]

  # None is a read: watch never ends, flock creates a file and takes a lock, and the rest detach or take over.
  - name: watch flock setsid exec eval unshare pkexec zsh ksh
    runs_commands: true
    ask: [watch -n 1 date, flock /run/shop.lock date]
    deny: [watch -n 1 printenv, flock /run/shop.lock env]
