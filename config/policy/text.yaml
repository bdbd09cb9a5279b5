# Programs that show, search and reshape text, and the versions of language runtimes.
patterns:
  AMOUNT: '[+-]?[0-9]+[a-zA-Z]{0,3}'
  OPTIONS_FILE: '@.*'
  # Paths, comparisons and a few functions. One of the two programs called yq can load files and the environment.
  YQ_FILTER: >-
    (\.[A-Za-z_]\w*|\.[ \[]|"[^"\\]*"|[\[\](){}|,:=!<>? 0-9]|select|keys|length|has|and|or|not|true|false|null)*\.?
  DOT_FILE: '\.(env|env\.(local|prod\w*)|netrc|pgpass|my\.cnf|mylogin\.cnf|npmrc|pypirc|s3cfg|erlang\.cookie)'

# These treat what they read as data, so `<(…)` may stand for a file. To another program it could be a config.
stream_readers: [cat, diff, cmp, comm, join, paste, sort, uniq, grep, head, tail, wc, awk, jq]

programs:
  - name: cat
    options: -n|--number -b|--number-nonblank -s|--squeeze-blank -A|--show-all -v|--show-nonprinting -e -E -t -T -u
    reads: [FILE...]
    allow: [cat /proc/loadavg, cat /proc/net/dev, cat -n /var/log/*.log]
    ask: [cat /etc/*, cat /dev/sda]
    deny: [cat /etc/shadow, cat ~/.ssh/id_rsa, cat /proc/1/environ]

  - name: tac rev
    reads: [FILE...]
    allow: [tac /var/log/syslog]

  - name: head tail
    options: -NUMBER -n|--lines=AMOUNT
    reads:
      - {usage: "", prints: lines}
      - {usage: FILE..., options: -c|--bytes=AMOUNT -q|--quiet|--silent -v|--verbose -z|--zero-terminated}
    allow: [tail -n 50 /var/log/syslog, head -5, tail -n +2, head -c 1M /var/log/syslog]
    ask: [tail -f /var/log/syslog, tail -100f /var/log/syslog]

  # With no terminal, they act as cat.
  - name: less more
    options: -N -S -R -r -F -X -i -n -f
    reads: [FILE...]
    allow: [less -S /var/log/syslog]
    ask: [less -o /etc/hosts]

  - name: grep egrep fgrep
    reads:
      - {usage: TEXT, options: -v -i -E -F -P -w -x -m=NUMBER, prints: lines}
      - {usage: -c TEXT, options: -v -i -E -F -P -w -x, prints: word}
    allow: [grep -v 1, grep -c error]

  - name: grep egrep fgrep zgrep zegrep zfgrep xzgrep bzgrep zstdgrep
    options: >-
      -E|--extended-regexp -F|--fixed-strings -G|--basic-regexp -P|--perl-regexp -i|--ignore-case -v|--invert-match
      -w|--word-regexp -x|--line-regexp -c|--count -l|--files-with-matches -L|--files-without-match -o|--only-matching
      -q|--quiet|--silent -s|--no-messages -n|--line-number -b|--byte-offset -H|--with-filename -h|--no-filename
      -a|--text -I -U|--binary -z|--null-data -Z|--null -T|--initial-tab --line-buffered --binary-files=TEXT
      -m|--max-count=NUMBER -A|--after-context=NUMBER -B|--before-context=NUMBER -C|--context=NUMBER -NUMBER
      --color|--colour[=TEXT] --no-group-separator --group-separator=TEXT --include=TEXT --exclude=TEXT
      --exclude-dir=TEXT
    reads:
      - TEXT FILE...
      - -e|--regexp=ANY FILE...
      - -f|--file=FILE FILE...
      # A folder must be named: with none, it searches the current one.
      - -r|-R|--recursive TEXT TREE TREE...
      - -r|-R|--recursive -e|--regexp=ANY TREE TREE...
    allow:
      - grep -iE 'error|fatal' /var/log/syslog
      - grep -e a -e b /etc/hosts
      - grep -rn timeout /var/log/shop
      - zgrep -c error /var/log/syslog.*.gz
      - grep /etc/shadow /var/log/audit/audit.log
    ask: [grep -r password /etc, grep -r password, grep -d recurse password /etc]
    deny: [grep root /etc/shadow, grep -e root /etc/shadow, grep -r BEGIN /root/.ssh]

  # Unless its input is a pipe, rg with no operand searches the current folder.
  - name: rg
    options: >-
      -i|--ignore-case -S|--smart-case -s|--case-sensitive -F|--fixed-strings -P|--pcre2 -v|--invert-match
      -w|--word-regexp -x|--line-regexp -c|--count --count-matches -l|--files-with-matches -o|--only-matching
      -n|--line-number -N|--no-line-number -H|--with-filename -I|--no-filename -q|--quiet -a|--text -U|--multiline
      -z|--search-zip -u --hidden --no-ignore --no-heading --no-messages --json --stats --color=TEXT
      -m|--max-count=NUMBER -A|--after-context=NUMBER -B|--before-context=NUMBER -C|--context=NUMBER
      -M|--max-columns=NUMBER --max-depth=NUMBER -g|--glob=TEXT -t|--type=TEXT -r|--replace=TEXT
    reads: [TEXT TREE TREE..., -e|--regexp=ANY TREE TREE...]
    allow: [rg -n error /var/log/shop]
    ask: [rg password, rg --pre reboot error /var/log]

  - name: sed
    options: -n|--quiet|--silent -E|-r|--regexp-extended -s|--separate -u|--unbuffered -z|--null-data --posix
    blind_with: -i --in-place
    reads: [SED FILE..., -e|--expression=SED FILE...]
    allow: ["sed -n '10,20p' /etc/hosts", "sed -e '/^#/d' -e 's/a/b/' /etc/hosts"]
    ask: [sed -i s/a/b/ /srv/shop/.env, "sed 'w /etc/hosts'", sed -f edit.sed /etc/hosts]
    deny: [sed -n 1p /etc/shadow]

  - name: awk gawk mawk nawk
    style: posix
    options: -F|--field-separator=TEXT -v|--assign=TEXT
    reads: [AWK FILE...]
    allow: ["awk -F: '$3 >= 1000 {print $1}' /etc/passwd", "awk -v n=5 'NR <= n'"]
    ask: ['awk ''BEGIN {system("reboot")}''', awk -f report.awk, gawk -i inplace 1 /etc/hosts]
    deny: [awk 1 /etc/shadow]

  - name: jq
    options: >-
      -r|--raw-output -j|--join-output -c|--compact-output -s|--slurp -R|--raw-input -n|--null-input -S|--sort-keys
      -e|--exit-status -M|--monochrome-output -C|--color-output -a|--ascii-output --tab --indent=NUMBER --stream --seq
      --unbuffered
    reads: [JQ FILE..., ""]
    allow: ["jq -r '.items[].name' /srv/shop/state.json", jq]
    ask: [jq -n env, jq -f filter.jq]
    deny: [jq . /root/.docker/config.json]

  - name: yq
    options: -r -P|--prettyPrint -M|--no-colors -N|--no-doc -y -o|--output-format=json|yaml|j|y
    reads: ["e|eval? YQ_FILTER FILE..."]
    forbids: [{usage: DOT_FILE, because: "where a file of credentials has that name, yq prints it"}]
    allow: [yq . /etc/netplan/main.yaml, "yq e '.jobs[] | select(.name == \"a\")' /srv/jobs.yaml"]
    ask: [yq -i .a=1 /srv/jobs.yaml, "yq 'load(\"/etc/hosts\")'", "yq '.[\"env\"] = env(A)' /srv/jobs.yaml"]
    deny: [yq .pgpass]

  - name: sort
    options: >-
      -r|--reverse -n|--numeric-sort -h|--human-numeric-sort -g|--general-numeric-sort -V|--version-sort -M|--month-sort
      -u|--unique -f|--ignore-case -b|--ignore-leading-blanks -d|--dictionary-order -s|--stable -R|--random-sort
      -k|--key=TEXT -t|--field-separator=TEXT -S|--buffer-size=TEXT --parallel=NUMBER
    reads: [{usage: FILE..., prints: lines}, {usage: FILE..., options: -z|--zero-terminated -c|--check}]
    allow: [sort -rn, "sort -t: -k3,3n /etc/passwd"]
    ask: [sort -o /etc/hosts, sort --compress-program=reboot]

  # The second operand of uniq, xxd and json.tool is a file to write.
  - name: uniq
    options: >-
      -d|--repeated -D -u|--unique -i|--ignore-case -f|--skip-fields=NUMBER -s|--skip-chars=NUMBER
      -w|--check-chars=NUMBER
    reads: [{usage: "", prints: lines}, {usage: "FILE?", options: -c|--count}]
    allow: [uniq -c, uniq -d /etc/hosts]
    ask: [uniq /tmp/a /etc/hosts]

  - name: xxd
    style: words
    options: -p -ps -u -b -a -e -r -l=TEXT -s=TEXT -c=NUMBER -g=NUMBER
    reads: ["FILE?"]
    allow: [xxd -l 64 /srv/shop/data.bin]
    ask: [xxd -r /tmp/a /etc/hosts]

  - name: python python2 python3
    style: posix
    reads: [{usage: "-m=json.tool FILE?", options: --sort-keys --json-lines --compact --indent=NUMBER}]
    allow: [python3 -m json.tool, python3 -mjson.tool /srv/shop/state.json]
    ask: [python3 -m json.tool a.json b.json, python3 fix.py -m json.tool, python3 -m http.server]

  - name: wc
    reads:
      - {usage: -l|--lines, prints: word}
      - {usage: PATH..., options: -l|--lines -c|--bytes -w|--words -m|--chars -L|--max-line-length}
    allow: [wc -l, wc -c /var/log/*.log]
    ask: [wc --files0-from=/etc/hosts]

  - name: cut
    options: >-
      -d|--delimiter=TEXT -f|--fields=TEXT -c|--characters=TEXT -b|--bytes=TEXT -s|--only-delimited --complement
      --output-delimiter=TEXT -z|--zero-terminated
    reads: [FILE...]
    allow: ["cut -d: -f1 /etc/passwd", cut -c -120]
    deny: ["cut -d: -f2 /etc/shadow"]

  # They open no file.
  - name: tr numfmt expr
    reads: [ANY...]
    allow: [tr -s ' ', numfmt --to=iec 1048576, expr 6 / 2]

  - name: bc
    options: -l|--mathlib -q|--quiet
    reads: [""]
    allow: [bc -l]

  - name: column
    options: >-
      -t|--table -x|--fillrows -J|--json -s|--separator=TEXT -o|--output-separator=TEXT -c|--output-width=NUMBER
      -N|--table-columns=TEXT -R|--table-right=TEXT
    reads: [FILE...]
    allow: [column -t /etc/fstab]

  - name: paste
    options: -s|--serial -d|--delimiters=TEXT
    reads: [FILE...]
    allow: [paste -sd+, paste - -]

  - name: nl
    options: -b|--body-numbering=TEXT -n|--number-format=TEXT -w|--number-width=NUMBER -s=TEXT -v=NUMBER
    reads: [FILE...]
    allow: [nl -ba /etc/hosts]

  - name: fold fmt
    options: -w|--width=NUMBER -s -NUMBER
    reads: [FILE...]
    allow: [fold -sw 120]

  - name: expand unexpand
    options: -t|--tabs=TEXT
    reads: [FILE...]
    allow: [expand -t 4 /etc/hosts]

  - name: comm
    options: -1 -2 -3 --nocheck-order --total
    reads: [FILE FILE]
    allow: [comm -23 /tmp/before /tmp/after]

  - name: join
    options: -1=NUMBER -2=NUMBER -j=NUMBER -a=NUMBER -v=NUMBER -t=TEXT -o=TEXT -e=TEXT -i --header --nocheck-order
    reads: [FILE FILE]
    allow: [join -j 1 /tmp/before /tmp/after]

  - name: strings
    options: -a|--all -f|--print-file-name -n|--bytes=NUMBER -t|--radix=TEXT -e|--encoding=TEXT -NUMBER
    reads: [FILE...]
    forbids: [{usage: OPTIONS_FILE, because: "it takes its arguments from a file, and shows them in its errors"}]
    allow: [strings -n 8 /usr/bin/shop]
    deny: [strings /proc/4121/environ, strings @.pgpass]

  - name: od
    options: >-
      -a -b -c -d -o -x -v -A|--address-radix=TEXT -t|--format=TEXT -N|--read-bytes=TEXT -j|--skip-bytes=TEXT
      -w|--width[=NUMBER]
    reads: [FILE...]
    allow: [od -An -tx1 -N16 /srv/shop/data.bin]

  - name: hexdump hd
    options: -C|--canonical -b -c -d -o -x -v -n|--length=TEXT -s|--skip=TEXT -e|--format=TEXT
    reads: [FILE...]
    allow: [hexdump -C -n 64 /srv/shop/data.bin]

  - name: base64 base32
    options: -d|--decode -i|--ignore-garbage -w|--wrap=NUMBER
    reads: ["FILE?"]
    allow: [base64 -d]
    deny: [base64 /etc/shadow]

  - name: tee
    options: -a|--append
    reads: [/dev/null|/dev/stderr...]
    allow: [tee /dev/stderr]
    ask: [tee /tmp/out]

  - name: python python2 python3 node nodejs ruby perl php java javac rustc gcc dotnet jq yq awk gawk sed grep tar rsync
    reads: [--version]
    allow: [python3 --version, node --version]
    ask: [node app.js --version]

  - name: python python2 python3
    reads: [-V]
    allow: [python3 -V]
    ask: [python3 -v]

  - name: node nodejs ruby perl php
    reads: [-v]
    allow: [node -v]

  - name: java javac
    style: words
    reads: [-version]
    allow: [java -version]
    ask: [java -jar shop.jar -version]

  - name: go
    reads: [version]
    allow: [go version]
