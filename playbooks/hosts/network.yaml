name: network
target: host
extends: kernel-log
replaces: [pid, kernel_words]
title: "The network link {{ labels.master or labels.device }} of {{ host }} is in trouble"

probes:
  link: >-
    cd /sys/class/net/{{ device }} && grep -s . operstate carrier_changes speed duplex
    && grep -v '^0$' /sys/class/net/{{ device }}/statistics/*_errors | cut -d / -f 7
  # In a second: bytes and errors in, and out.
  rates: >-
    { cat /proc/net/dev; sleep 0.5; cat /proc/net/dev; } | tr : ' ' | awk '$1 == "{{ device }}" && !seen++ {split($0, was); next}
    $1 == "{{ device }}" {printf "%.0f %d %.0f %d\n", 2 * ($2 - was[2]), 2 * ($4 - was[4]), 2 * ($10 - was[10]), 2 * ($12 - was[12])}'
  bond: "{% if labels.master %}grep -E '^(Slave Interface|MII Status|Link Failure)' /proc/net/bonding/{{ device }}{% endif %}"
  # The TCP connections that have carried most: bytes, peer, and PID.
  connections: >-
    {% if about_traffic %}{{ sudo }} ss -Htinp | awk '/^[A-Z]/ {peer = $5; pid = match($0, /pid=[0-9]+/) ? substr($0, RSTART + 4, RLENGTH - 4) : 0}
    peer !~ /^127/ && match($0, /bytes_{% if is_outward %}acked{% else %}received{% endif %}:[0-9]+/) {print substr($0, RSTART, RLENGTH), peer, pid}'
    | cut -d : -f 2- | sort -rn | head -n 3{% endif %}

values:
  device: labels.master or labels.device
  link: probes.link.stdout | fields
  rate: probes.rates.stdout | table('bytes_in errors_in bytes_out errors_out') | first
  about_traffic: "'Throughput' in labels.alertname or 'Saturat' in labels.alertname"
  is_outward: "'Out' in labels.alertname or 'Transmit' in labels.alertname"
  side: "'tx' if is_outward else 'rx'"
  connection: probes.connections.stdout | table('bytes peer pid') | first
  pid: connection and connection.pid
  down_members: probes.bond.stdout | rows('Interface. (?<name>\\S+)\\nMII Status. down') | map(attribute='name') | list
  kernel_words: "'link (is |status )|definitely down|NETDEV WATCHDOG'"
  kernel_said: kernel_lines | map(attribute='text') | join('\n') | grep('\\b' ~ device | extract('[\\w-]+') ~ '\\b') | last or ''
  commonest: probes.link.stdout | rows(side ~ '_(?<kind>[a-z]+)_errors:(?<count>\\d+)') | sort(attribute='count') | last
  meanings: >-
    {'crc': 'the cable, the transceiver or the switch port', 'frame': 'the cable, or a duplex mismatch',
    'carrier': 'the cable or the link', 'length': 'an MTU that differs from its neighbours',
    'missed': 'a receive ring that is too small', 'fifo': 'a ring that is too small', 'over': 'a receive ring that is too small'}

findings:
  - when: not link.operstate and probes.link.stderr
    say: This host has no link called {{ device }} now.

  - when: down_members
    say: "The bond {{ device }} has lost {{ down_members | join(' and ') }}."
    quote: "{{ kernel_said }}"
    next: Check that cable and its switch port.

  - when: not found and link.operstate and link.operstate in ['down', 'lowerlayerdown', 'notpresent']
    say: "{{ device }} is down{% if link.carrier_changes | default(0) > 4 %}, and its carrier has come or gone {{ link.carrier_changes }} times{% endif %}."
    quote: "{{ kernel_said }}"
    next: Check its cable and its switch port, unless someone took it down.

  - when: not found and 'Flap' in labels.alertname and link.carrier_changes | default(0) > 4
    say: "{{ device }} is up now, and its carrier has come or gone {{ link.carrier_changes }} times."
    quote: "{{ kernel_said }}"
    next: Check its cable, its transceiver and its switch port.

  - when: not found and about_traffic and rate
    say: >-
      {{ device }} receives {{ rate.bytes_in | size }}/s and sends {{ rate.bytes_out | size }}/s
      {%- if link.speed | default(0) > 0 %}, of {{ link.speed }} Mbit/s{% endif %}.
      {% if connection %}Of the open connections, that with {{ connection.peer }} has carried most,
      {{ connection.bytes | size }}{% if pid %}, and belongs to {{ culprit }}{% endif %}.{% endif %}

  - when: not found and 'Err' in labels.alertname and link[side ~ '_errors'] and rate
    say: >-
      {{ device }} has had {{ link[side ~ '_errors'] }} errors {{ 'sending' if is_outward else 'receiving' }}, now
      {{ rate.errors_out if is_outward else rate.errors_in }} a second{% if link.duplex | default('') == 'half' %}, at half duplex{% endif %}.
      {% if commonest %}{{ commonest.count }} are {{ commonest.kind }} errors
      {%- if meanings[commonest.kind] %}, which point to {{ meanings[commonest.kind] }}{% endif %}.{% endif %}
    next: "`ethtool -S {{ device }}` has the driver's own counts."

  - when: not found and link.operstate
    say: "{{ device }} is up, and stanch sees nothing wrong with it now."

prompt: Never take down or reconfigure the link that you are connected through.

tests:
  - labels: {alertname: NodeNetworkReceiveErrs, device: eth0}
    probes: {link: "operstate:up\nrx_crc_errors:880\nrx_errors:900\nrx_length_errors:20", rates: 9000 6 900 0}
    findings: 900 errors receiving, now 6 a second. 880 are crc errors, which point to the cable
  - labels: {alertname: NodeBondingDegraded, master: bond0}
    probes: {bond: "MII Status: up\nSlave Interface: eth0\nMII Status: up\nSlave Interface: eth1\nMII Status: down"}
    findings: bond0 has lost eth1
  - labels: {alertname: HostUnusualNetworkThroughputOut, device: eth0}
    probes: {link: "operstate:up\nspeed:1000", rates: 0 0 115343360 0, connections: "53687091200 192.0.2.9:873 0"}
    findings: sends 110 MiB/s, of 1000 Mbit/s. Of the open connections, that with 192.0.2.9:873
  - labels: {alertname: NodeNetworkInterfaceFlapping, device: eth0}
    probes: {link: "operstate:up\ncarrier_changes:31", kernel: "9.0 1.0\n[ 8.0] e1000e eth0: NIC Link is Down"}
    findings: 31 times. e1000e eth0 NIC Link is Down
  - labels: {alertname: NodeNetworkReceiveErrs, device: eth0}
    probes: {link: "operstate:up\ncarrier_changes:2", rates: 9 0 9 0}
    findings: nothing wrong
