# The built-in rules for clusters.
rules:
  - name: built-in-autoscaler
    match: ['alertname=~"Kube(rnetes)?Hpa.*"', 'horizontalpodautoscaler!=""']
    playbook: autoscaler

  - name: built-in-quota
    match: ['alertname=~"KubeQuota.*"', 'resourcequota!=""']
    playbook: quota

  - name: built-in-volume-full
    match:
      - alertname=~"KubePersistentVolume(Inodes)?FillingUp|KubernetesVolume(OutOfDiskSpace|FullInFourDays)"
      - persistentvolumeclaim!=""
    playbook: volume-full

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
    match: ['alertname=~"KubePodNotReady|KubernetesPodNotHealthy|KubeContainerWaiting|KubernetesStatefulsetDown|KubeDaemonSetNotScheduled|KubernetesPersistentvolumeclaimPending|Kube.*ReplicasMismatch"']
    playbook: pending-pod

  - name: built-in-stuck-rollout
    match: ['alertname=~"Kube.*(RolloutStuck|UpdateNotRolledOut|GenerationMismatch)"']
    playbook: stuck-rollout

  - name: built-in-failed-job
    match: ['alertname=~"Kube(rnetes)?JobFailed"']
    playbook: failed-job

  - name: built-in-slow-job
    match: ['alertname=~"KubeJobNotCompleted|Kubernetes(JobNotStarting|JobSlowCompletion|CronjobTooLong)"']
    playbook: slow-job

  - name: built-in-cpu-throttling
    match: ['alertname=~"CPUThrottlingHigh|ContainerHighThrottleRate"']
    playbook: cpu-throttling

  - name: built-in-monitoring
    match: ['alertname=~"(Prometheus|Alertmanager|ConfigReloader).*"']
    playbook: monitoring

  - name: built-in-workload
    match: []
    playbook: workload

  - name: built-in-node
    match: []
    playbook: node
