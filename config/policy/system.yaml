# The programs that run without asking. docs/policy.md explains the notation.
patterns:
  SIGNED: '[+-]?[0-9]+[a-zA-Z]*'
  SECONDS: '[0-9.]+[sm]?'
  SORT_KEYS: '[-+%a-z_,]+'
  PS_LETTERS: '[auxwfr]+'
  UNIT: '[^/]+'

programs:
  - name: uptime uname df ls stat id nproc echo true false
    reads: [ANY...]
    allow: [uptime, df -h /var, ls -l /etc/shadow]
    ask: [echo 1 > /proc/sys/vm/drop_caches]

  - name: free
    options: -b -k -m -g -h -w -t
    reads: [""]
    allow: [free -m]
    ask: [free -s 1]

  - name: cat
    options: -n
    reads: [FILE...]
    allow: [cat /proc/loadavg, cat /var/log/*.log]
    ask: [cat /etc/*, cat /dev/sda]
    deny: [cat /etc/shadow, cat ~/.ssh/id_rsa, cat /proc/1/environ]

  - name: head tail
    options: -NUMBER -n|--lines=SIGNED -c|--bytes=SIGNED -q -v
    reads: [FILE...]
    allow: [tail -n 50 /var/log/syslog, ls | head -5]
    ask: [tail -f /var/log/syslog]

  - name: grep
    options: -i -v -E -F -c -q -x -o -n -h -w -s -A=NUMBER -B=NUMBER -C=NUMBER -m=NUMBER
    reads: [TEXT FILE...]
    allow: [grep -i error /var/log/syslog]
    ask: [grep -r password /etc]

  - name: sort
    options: -r -n -h -u -k=TEXT -t=TEXT
    reads: [FILE...]
    allow: [sort -rn]
    ask: [sort -o /etc/hosts]

  - name: wc
    options: -l -c -w
    reads: [PATH...]
    allow: [wc -l /var/log/syslog]

  - name: du
    options: -x -s -h -k -m -c -d|--max-depth=NUMBER
    reads: [PATH...]
    allow: [du -xsh /var/*]

  - name: find
    style: words
    options: -xdev -type=TEXT -size=TEXT -name=TEXT -mmin=TEXT -mtime=TEXT -maxdepth=NUMBER -printf=TEXT
    reads: [PATH...]
    allow: [find /var -xdev -size +1M]
    ask: [find /var -delete]

  - name: ps
    options: -e -A -f -o=TEXT -p=TEXT --sort=SORT_KEYS
    reads: [PS_LETTERS?]
    allow: [ps aux, "ps -eo pid,rss,comm --sort=-rss"]
    ask: [ps auxe]

  - name: kill
    style: posix
    reads: [-0 NUMBER]
    allow: [kill -0 4121]
    ask: [kill 4121, kill -0 -9 4121]

  - name: systemctl
    options: -p|--property=TEXT -q|--quiet --no-pager --no-legend --plain --failed --value
    reads: [status|show|is-active|is-failed|is-enabled|list-units UNIT..., ""]
    allow: [systemctl is-active shop, systemctl --failed]
    ask: [systemctl restart shop]

  - name: journalctl
    options: -u|--unit=TEXT -n|--lines=NUMBER -p|--priority=TEXT -S|--since=TEXT -o|--output=TEXT -k -q --no-pager --no-hostname
    reads: [""]
    allow: [journalctl -u shop -n 200 --no-pager]
    ask: [journalctl --vacuum-size=1M, journalctl -f]

  - name: curl
    options: -f -s -S -I -m|--max-time=SECONDS
    reads: [URL...]
    allow: ["curl -fsS http://127.0.0.1:8080/health"]
    ask: ["curl http://example.com", "curl -X DELETE localhost/a"]

  - name: timeout
    reads: [SECONDS COMMAND]
    allow: [timeout 5 uptime]
    ask: [timeout 5 reboot]

  - name: sudo
    options: -n
    reads: [COMMAND]
    allow: [sudo -n uptime]
    deny: [sudo -i cat /etc/shadow]
