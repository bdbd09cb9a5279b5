- name: "pod: a rollout that crashes"
  on: cluster
  make: |
    deploy $NAME && rolled_out $NAME
    deploy $NAME "echo FATAL: no column $OTHER; exit $COUNT" 'readinessProbe: {exec: {command: ["false"]}}'
    await says pods "exitCode: $COUNT"
    newest_pod
  alert: &crash {alertname: KubePodCrashLooping, pod: $POD}
  names: [revision 2, $OTHER]
  gone: rolled_out $NAME 1s

- name: "pod: its memory limit is too low"
  on: cluster
  make: |
    deploy $NAME "dd if=/dev/zero of=/dev/null bs=$((MIB * 5 / 4))M count=1 || exit; $SERVES" "resources: {limits: {memory: ${MIB}Mi}}"
    await says pods OOMKilled
    await says pods 'restartCount: [2-9]'
    newest_pod
    echo LIMIT=${MIB}Mi
  alert: *crash
  names: [memory, $LIMIT]
  gone: rolled_out $NAME 1s && ! says deployments "memory:.${MIB}Mi"

- name: "pod: its liveness probe has the wrong port"
  on: cluster
  make: |
    deploy $NAME "echo error in $DECOY, ignored; httpd -p $PORT; $SERVES" \
      "livenessProbe: {httpGet: {path: /, port: $OTHER_PORT}, periodSeconds: 1, failureThreshold: 1}"
    await says pods 'restartCount: [2-9]'
    newest_pod
  alert: *crash
  names: [liveness, $OTHER_PORT]
  never: [$DECOY]

- name: "pod: its readiness probe has the wrong path"
  on: cluster
  quick: true
  make: |
    deploy $NAME "httpd -p $PORT; $SERVES" "readinessProbe: {httpGet: {path: /$OTHER, port: $PORT}, periodSeconds: 1}"
    await says events 'statuscode: 404'
    newest_pod
  alert: &unready {alertname: KubePodNotReady, pod: $POD}
  names: [readiness, /$OTHER]

- name: "pod: its ConfigMap is missing"
  on: cluster
  quick: true
  make: |
    kubectl create configmap $DECOY >&2
    deploy $NAME '' "envFrom: [{configMapRef: {name: $DECOY}}, {configMapRef: {name: $OTHER}}]"
    await says pods CreateContainerConfigError
    newest_pod
  alert: *unready
  names: [ConfigMap, $OTHER]
  never: [$DECOY]

- name: "pod: the Secret that it mounts is missing"
  on: cluster
  make: |
    deploy $NAME '' 'volumeMounts: [{name: v, mountPath: /etc/v}]' "volumes: [{name: v, secret: {secretName: $OTHER}}]"
    await says events FailedMount
    newest_pod
  alert: *unready
  names: [Secret, $OTHER]

- name: "pod: its Secret lacks a key"
  on: cluster
  make: |
    kubectl create secret generic $OTHER --from-literal $DECOY=1 >&2
    deploy $NAME '' "env: [{name: A, valueFrom: {secretKeyRef: {name: $OTHER, key: $NAME}}}]"
    await says pods CreateContainerConfigError
    newest_pod
  alert: *unready
  names: [$OTHER, key $NAME]

- name: "pod: it asks for more than any node has"
  on: cluster
  make: |
    deploy $NAME '' "resources: {requests: {cpu: $PORT}}"
    await says pods Unschedulable
    newest_pod
    echo ASKS=$(kubectl get pods -o 'jsonpath={..requests.cpu}')
  alert: *unready
  names: [cpu, $ASKS]

- name: "pod: healthy"
  on: cluster
  quick: true
  healthy: true
  names: [none is crashing]
  make: |
    deploy $NAME && rolled_out $NAME
    deploy $NAME "echo error in $DECOY, ignored; $SERVES" && rolled_out $NAME
    await eval '(($(kubectl get pods -o name | wc -l) == 1))'
    newest_pod
  alert: *crash
  never: [$DECOY]

- name: "deployment: a tag that does not exist"
  on: cluster
  quick: true
  make: |
    deploy $NAME && rolled_out $NAME
    IMAGE=localhost/$OTHER:$COUNT deploy $NAME
    await says pods 'ErrImagePull\|ImagePullBackOff'
  alert: &mismatch {alertname: KubeDeploymentReplicasMismatch, deployment: $NAME}
  names: ["localhost/$OTHER:$COUNT"]
  gone: rolled_out $NAME 1s

- name: "deployment: a quota refuses its pods"
  on: cluster
  make: |
    kubectl create quota $OTHER --hard requests.memory=${MIB}Mi >&2
    await says quota used:
    REPLICAS=2 deploy $NAME '' "resources: {requests: {memory: $((MIB - 5))Mi}}"
    await says deployments ReplicaFailure
    echo LIMIT=${MIB}Mi
  alert: *mismatch
  names: [quota $OTHER, $LIMIT]

- name: "quota: one workload takes most"
  on: cluster
  quick: true
  make: |
    kubectl create quota $OTHER --hard requests.cpu=$((COUNT * 2 + 6))m,pods=20 >&2
    await says quota used:
    REPLICAS=2 deploy $NAME '' "resources: {requests: {cpu: ${COUNT}m}}"
    REPLICAS=3 deploy $DECOY '' 'resources: {requests: {cpu: 1m}}'
    await eval '(($(kubectl get pods -o name | wc -l) == 5))'
    echo TAKES=$((COUNT * 2))m
  alert: {alertname: KubeQuotaAlmostFull, resourcequota: $OTHER, resource: requests.cpu}
  names: [deployment/$NAME, $TAKES]
  never: [$DECOY]

- name: "autoscaler: it has no metrics"
  on: cluster
  make: |
    deploy $NAME && rolled_out $NAME
    kubectl autoscale deployment $NAME --name $OTHER --max $COUNT >&2
    await says hpa ScalingActive
  alert: {alertname: KubernetesHpaMetricsUnavailability, horizontalpodautoscaler: $OTHER}
  names: [$NAME, metrics]

- name: "volume: one file fills it"
  on: cluster
  make: |
    small_claim $NAME $((MIB + 3))
    deploy $OTHER "mkdir /data/tmp; head -c ${MIB}m /dev/zero >/data/tmp/$OTHER.dump; head -c 2m /dev/zero >/data/$DECOY; $SERVES" \
      "volumeMounts: [{name: v, mountPath: /data}], readinessProbe: {exec: {command: [test, -s, /data/$DECOY]}, periodSeconds: 1}" \
      "volumes: [{name: v, persistentVolumeClaim: {claimName: $NAME}}]"
    rolled_out $OTHER
  alert: {alertname: KubePersistentVolumeFillingUp, job: kubelet, persistentvolumeclaim: $NAME}
  names: [/data/tmp/$OTHER.dump, $MIB MiB]
  never: [$DECOY]

- name: "claim: its class does not exist"
  on: cluster
  make: |
    kubectl apply -f - >&2 <<YAML
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: $NAME}
    spec: {resources: {requests: {storage: 1Mi}}, accessModes: [ReadWriteOnce], storageClassName: $OTHER}
    YAML
    await says events ProvisioningFailed
  alert: {alertname: KubernetesPersistentvolumeclaimPending, persistentvolumeclaim: $NAME}
  names: [$OTHER]

- name: "job: it fails"
  on: cluster
  make: |
    job $NAME "echo ERROR: no table $OTHER; echo cleaning up; exit $COUNT"
    await says jobs BackoffLimitExceeded
  alert: {alertname: KubeJobFailed, job_name: $NAME}
  names: [$OTHER, $COUNT]

- name: "job: it hangs"
  on: cluster
  make: |
    job $NAME "echo waiting for $OTHER; sleep 999"
    await says jobs 'ready: 1'
  alert: {alertname: KubeJobNotCompleted, job_name: $NAME}
  names: [waiting for $OTHER]

- name: "container: throttled"
  on: cluster
  make: |
    deploy $NAME 'trap exit TERM; while :; do :; done' "resources: {limits: {cpu: $((COUNT * 4))m}}" && rolled_out $NAME
    await eval 'kubectl exec deployment/$NAME -- grep -s "nr_throttled .." /sys/fs/cgroup/cpu/cpu.stat /sys/fs/cgroup/cpu.stat | grep .'
    newest_pod
    echo LIMIT=$((COUNT * 4))m
  alert: {alertname: CPUThrottlingHigh, job: kubelet, pod: $POD, container: app}
  names: [$LIMIT]
