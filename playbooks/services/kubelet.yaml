# For a node that is listed under `hosts`. One that only its cluster knows gets `node`.
name: kubelet
target: host
extends: service
replaces: [service_name, unit_names, answers, named_unit]

probes:
  disks: df -P -k / /var/lib/kubelet /var/lib/containerd 2>/dev/null
  memory: grep -E '^Mem(Total|Available):' /proc/meminfo
  kubelet_log: >-
    journalctl -u kubelet -u k3s -u k3s-agent -u rke2-server -u rke2-agent --since=-10min -n 1000 -o cat --no-pager
    | grep -E '^E[0-9]{4} |eviction_manager.*(reclaim|evicted)' | cut -c 1-400 | tail -n 20
  certificate: >-
    {% if 'Certificate' in labels.alertname %}{{ sudo }} openssl x509 -noout -enddate
    -in /var/lib/kubelet/pki/kubelet-{% if 'Server' in labels.alertname %}server{% else %}client{% endif %}-current.pem{% endif %}

values:
  service_name: "'the kubelet'"
  unit_names: "['kubelet.service', 'k3s', 'rke2-', 'containerd.service', 'crio.service']"
  stopped: units | selectattr('state', 'in', ['failed', 'activating']) | sort(attribute='name') | list
  answers: not stopped and running | map(attribute='name') | join(' ') | grep('kubelet|k3s|rke2')
  # The kubelet fails without its runtime, and the runtime comes first by name.
  named_unit: (stopped | first or units | rejectattr('state', 'eq', 'active') | first or {}).name
  disk: probes.disks.stdout | rows(' (?<free>\\d+) +(?<percent>\\d+)% (?<path>.*)') | sort(attribute='percent') | last
  memory: probes.memory.stdout | fields
  errors: probes.kubelet_log.stdout

findings:
  - when: answers and probes.certificate.status == 0
    say: The kubelet's certificate runs until {{ probes.certificate.stdout | extract('=(.*)') }}.
    quote: "{{ errors | grep('(?i)certificate') | last or '' }}"
    next: Look for a certificate signing request that nobody has approved, with `kubectl get csr`.

  - when: not found and answers and errors | grep('PLEG is not healthy|container runtime is down')
    say: The kubelet's container runtime is slow or hangs.
    quote: "{{ errors | grep('PLEG is not healthy|container runtime is down') | last }}"

  - when: not found and answers and errors | grep('NetworkPluginNotReady')
    say: The node's network plugin is not ready.
    quote: "{{ errors | grep('NetworkPluginNotReady') | last }}"
    next: Look at the pod of your CNI on this node.

  - when: not found and answers and errors | grep('(?i)(updating node status|update lease|ensure lease|register node)')
    say: The kubelet runs, and cannot report to the API server.
    quote: "{{ errors | grep('(?i)(updating node status|update lease|ensure lease|register node)') | last | extract('err=.*|.*$') }}"

  - when: answers and disk and disk.percent >= 85
    say: "{{ disk.path }} is {{ disk.percent }}% full, with {{ (disk.free * 1024) | size }} left. By default the kubelet evicts pods from 85% to 90% on."
    quote: "{{ errors | grep('eviction_manager') | last or '' }}"
    next: "`stanch try disk-full {{ host }} mountpoint={{ disk.path }}` says what takes the space."

  - when: answers and memory.MemAvailable and memory.MemAvailable * 20 < memory.MemTotal
    say: Only {{ memory.MemAvailable | size }} of the node's {{ memory.MemTotal | size }} of memory is available.
    quote: "{{ errors | grep('eviction_manager') | last or '' }}"
    next: "`stanch try memory {{ host }}` says what holds it."

  - when: not found and answers
    say: The kubelet runs, and neither its disk nor its memory is short.
    quote: "{{ errors | lines | last or '' }}"

prompt: Look at the kubelet, its runtime, and its way to the API server. Restarting the runtime can end every pod here.

tests:
  - probes:
      units: "containerd.service failed\nkubelet.service activating"
      state: "ActiveState=failed\nResult=signal\nExecMainCode=2\nExecMainStatus=9"
      log: ""
    findings: containerd.service was killed by SIGKILL
    remedy: restart
  - probes: {units: &up "containerd.service active\nkubelet.service active", disks: /dev/vda 1000 930 1024 93% /var, kubelet_log: ""}
    findings: /var is 93% full
  - probes: {units: *up, kubelet_log: 'E0102 03:11:00 7 kubelet.go:2] "Error updating node status, will retry" err="dial tcp 192.0.2.9:6443: i/o timeout"'}
    findings: 192.0.2.9:6443
  - labels: {alertname: KubeletClientCertificateExpiration}
    probes: {units: *up, certificate: "notAfter=Jan  5 03:11:00 2027 GMT", kubelet_log: ""}
    findings: runs until Jan 5
  - probes: {units: *up, disks: /dev/vda 1000 130 870 13% /, kubelet_log: ""}
    findings: neither its disk nor its memory
