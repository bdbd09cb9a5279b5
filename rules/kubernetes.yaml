# The built-in rules for clusters. Each applies only to a target that its playbook is for.
rules:
  - name: built-in-crash-loop
    match: ['alertname=~"Kube(rnetes)?PodCrashLooping"']
    playbook: crash-loop

  - name: built-in-out-of-memory
    match: ['alertname=~"(?i).*(OomKill|OutOfMemory).*"']
    playbook: out-of-memory

  - name: built-in-image-pull
    match: ['alertname="KubeContainerWaiting"', 'reason=~"ImagePullBackOff|ErrImage.*|InvalidImageName"']
    playbook: image-pull

  - name: built-in-pending-pod
    match: ['alertname=~"KubePodNotReady|KubernetesPodNotHealthy|KubeContainerWaiting|KubernetesStatefulsetDown|Kube.*ReplicasMismatch"']
    playbook: pending-pod

  - name: built-in-stuck-rollout
    match: ['alertname=~"Kube.*(RolloutStuck|UpdateNotRolledOut|GenerationMismatch)"']
    playbook: stuck-rollout

  - name: built-in-failed-job
    match: ['alertname=~"Kube(rnetes)?JobFailed"']
    playbook: failed-job

  - name: built-in-workload
    match: []
    playbook: workload

  - name: built-in-node
    match: []
    playbook: node
