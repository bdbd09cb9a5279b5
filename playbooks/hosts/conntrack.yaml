name: conntrack
target: host
title: "The connection tracking table of {{ host }} is filling up"

probes:
  table: >-
    cd /proc/sys/net/netfilter && grep . nf_conntrack_count nf_conntrack_max && grep MemAvailable /proc/meminfo
  # The commonest sources and destinations among the first 20,000 entries.
  flows: >-
    {% if is_full %}{ {{ sudo }} cat /proc/net/nf_conntrack || {{ sudo }} conntrack -L; } | head -n 20000
    | awk '{split("", first); for (i = NF; i; i--) if (split($i, pair, "=") == 2) first[pair[1]] = pair[2];
    n["from " first["src"]]++; n["to " first["dst"] " port " first["dport"]]++}
    END {for (flow in n) print int(100 * n[flow] / NR), flow}' | sort -rn | head -n 4{% endif %}

values:
  table: probes.table.stdout | replace('nf_conntrack_', '') | fields
  is_full: table.max and table.count * 10 >= table.max * 7
  flows: probes.flows.stdout | table('percent name') | selectattr('percent', 'ge', 40) | list

findings:
  # An entry takes some 320 bytes, and the larger table may take a tenth of the free memory.
  - when: is_full and table.max * 3200 < table.MemAvailable
    say: &full >-
      The table holds {{ table.count }} of {{ table.max }} connections, and the kernel drops new ones once it is full.
      {% for flow in flows or [] %}{{ flow.percent }}% are {{ flow.name }}. {% endfor %}
    next: A larger table lasts until the next boot, unless it is written under /etc/sysctl.d. It does not stop a flood.
    remedy: double_the_table

  - when: not found and is_full
    say: *full
    next: There is too little memory for a larger table. Stop the source, or exempt it from tracking.

  - when: not found and table.max
    say: The table holds only {{ table.count }} of {{ table.max }} connections now.

prompt: Tell ordinary growth from a flood or a client that leaks connections. Never flush the table.

remedies:
  double_the_table:
    run: sysctl -w net.netfilter.nf_conntrack_max={{ table.max * 2 }}
    verify: >-
      cat /proc/sys/net/netfilter/nf_conntrack_count /proc/sys/net/netfilter/nf_conntrack_max
      | awk 'NR == 1 {count = $1} END {exit count >= 0.7 * $1}'
    undo: sysctl -w net.netfilter.nf_conntrack_max={{ table.max }}
    settle: 10s

tests:
  - probes:
      table: "nf_conntrack_count:65000\nnf_conntrack_max:65536\nMemAvailable: 4000000 kB"
      flows: "91 to 192.0.2.9 port 53\n12 from 192.0.2.1"
    findings: 91% are to 192.0.2.9 port 53
    remedy: double_the_table
    runs: net.netfilter.nf_conntrack_max=131072
  - probes: {table: "nf_conntrack_count:65000\nnf_conntrack_max:65536\nMemAvailable: 90000 kB"}
    findings: too little memory
  - probes: {table: "nf_conntrack_count:90\nnf_conntrack_max:65536\nMemAvailable: 90000 kB"}
    findings: only 90 of 65536
