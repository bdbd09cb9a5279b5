name: node
target: node

probes:
  state: {kubernetes_get: {}}

findings:
  - when: probes.state.status != 0
    say: "The cluster has no node called {{ target.name }}."

  - when: "'condition Ready=' in probes.state.stdout"
    say: "{{ target.name }} is not ready."
    quote: "{{ probes.state.stdout | extract('condition Ready=(.*)') }}"
    next: Look at the machine and its kubelet. With the node under `hosts`, stanch can do that over SSH.

  - when: probes.state.stdout | grep('condition \\w+Pressure=True')
    say: "{{ target.name }} reports {{ probes.state.stdout | extract('condition (\\\\w+Pressure)=True') }}, and may evict pods."

  - when: "' cordoned=true' in probes.state.stdout"
    say: "{{ target.name }} is cordoned, so it gets no new pods."

prompt: >-
  You can see the node only through the cluster's API. Never uncordon a node that someone may be working on.
