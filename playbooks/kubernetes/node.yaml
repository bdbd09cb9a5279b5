name: node
target: node

probes:
  state: {kubernetes_get: {}}

values:
  state: probes.state.stdout
  unready: state | rows('condition Ready=(?<status>\\w+) (?<text>.*) \\(since (?<since>.*)\\)') | first
  pressure: state | rows('condition (?<kind>\\w+Pressure|NetworkUnavailable)=True .*\\(since (?<since>.*)\\)') | first
  largest: state | rows('user of requests.memory. (?<name>\\S+) pods=\\d+ takes=(?<amount>.*)') | first
  most_pods: state | rows('user of pods. (?<name>\\S+) pods=(?<pods>\\d+)') | first

findings:
  - when: probes.state.status != 0
    say: "The cluster has no node called {{ target.name }}."

  - when: unready
    say: "{{ target.name }} {{ 'has not been heard from' if unready.status == 'Unknown' else 'is not ready' }}, since {{ unready.since }}."
    quote: "{{ unready.text }}"
    next: Look at the machine and its kubelet. With the node under `hosts`, stanch can do that over SSH.

  - when: pressure
    say: >-
      {{ target.name }} reports {{ pressure.kind }}, since {{ pressure.since }}.
      {% if state | grep(' reason=Evicted') %}It has evicted {{ state | extract('^(pod/\\S+) .* reason=Evicted') }}.
      {% elif largest and pressure.kind == 'MemoryPressure' %}Of the pods that stanch may see, {{ largest.name }} asks for most: {{ largest.amount }}.{% endif %}
    quote: "{{ state | extract(' reason=Evicted.*? ago: (.*)') }}"
    next: Look for a pod that uses far more than it asks for, and give it a limit.

  - when: "'Pod' in labels.alertname and 'Latency' not in labels.alertname and most_pods"
    say: >-
      {{ target.name }} takes at most {{ state | extract(' max_pods=(\\d+)') }} pods. Of those that stanch may see, {{ most_pods.name }}
      has most: {{ most_pods.pods }}.

  - when: "' cordoned=true' in state"
    say: "{{ target.name }} is cordoned, so it gets no new pods."

  - when: not found and state | grep('^node/\\S+ ready=true')
    say: "{{ target.name }} is ready, and reports no pressure."

prompt: >-
  You can see the node only through the cluster's API. Never uncordon a node that someone may be working on.

tests:
  - probes:
      state: |
        node/node-1 ready=true cpu=4 memory=16Gi max_pods=110, made 9days ago
          condition MemoryPressure=True KubeletHasInsufficientMemory: kubelet has insufficient memory available (since 4m ago)
        pod/web-1 ready=false phase=Failed reason=Evicted node=node-1, made 2h ago: The node was low on resource: memory. Container app was using 9Gi
    findings: MemoryPressure, since 4m ago. It has evicted pod/web-1. The node was low on resource
  - probes: {state: "node/node-1 ready=false\n  condition Ready=Unknown NodeStatusUnknown: Kubelet stopped posting node status. (since 9m ago)"}
    findings: has not been heard from, since 9m ago
  - probes: {state: "node/node-1 ready=true cpu=4, made 9days ago"}
    findings: reports no pressure
