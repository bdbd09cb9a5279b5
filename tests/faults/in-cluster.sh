# shellcheck shell=bash
# For scripts whose `kubectl` is the administrator's, in a namespace of their own. They come after this.

SERVES='trap exit TERM; echo serving; while :; do sleep 1; done'

# Waits until a command succeeds.
await() { until "$@" >/dev/null 2>&1; do sleep 0.2; done; }
# says OBJECTS WORDS holds if their YAML has them.
says() { kubectl get "$1" -o yaml | grep -q "$2"; }

# pod_spec SCRIPT [MORE OF THE CONTAINER] [MORE OF THE POD], in YAML's flow style. An empty script serves.
pod_spec() {
  echo "{terminationGracePeriodSeconds: 1, ${3:+$3,} containers: [{name: app, image: '${IMAGE:-localhost/busybox:1}',
    command: [sh, -c, '${1:-$SERVES}'], ${2:-}}]}"
}

# deploy NAME, and the arguments of pod_spec. It makes ${REPLICAS:-1} pods of ${IMAGE:-localhost/busybox:1}.
deploy() {
  kubectl apply -f - >&2 <<<"# YAML
{apiVersion: apps/v1, kind: Deployment, metadata: {name: $1}, spec: {replicas: ${REPLICAS:-1},
  selector: {matchLabels: {app: $1}}, template: {metadata: {labels: {app: $1}}, spec: $(pod_spec "${@:2}")}}}"
}
rolled_out() { kubectl rollout status "deployment/$1" --timeout "${2:-100s}" >&2; }

# job NAME, and the arguments of pod_spec.
job() {
  kubectl apply -f - >&2 <<<"# YAML
{apiVersion: batch/v1, kind: Job, metadata: {name: $1}, spec: {backoffLimit: 0,
  template: {spec: $(pod_spec "$2" "${3:-}" 'restartPolicy: Never')}}}"
}

# Prints POD=NAME for the newest pod, for an alert to use.
newest_pod() { echo "POD=$(kubectl get pods --sort-by .metadata.creationTimestamp -o name | tail -n 1 | cut -d / -f 2)"; }

# small_claim NAME MIB [MOUNT OPTIONS] makes a claim on a volume that really is that small.
small_claim() {
  local path=/run/volumes/$NAMESPACE
  kubectl apply -f - >&2 <<YAML
apiVersion: v1
kind: Pod
metadata: {name: mounter}
spec: $(pod_spec "mkdir /volume/disk && mount -t tmpfs -o size=${2}m${3:+,$3} tmpfs /volume/disk" \
    'securityContext: {privileged: true}, volumeMounts: [{name: v, mountPath: /volume, mountPropagation: Bidirectional}]' \
    "restartPolicy: Never, volumes: [{name: v, hostPath: {path: $path, type: DirectoryOrCreate}}]")
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NAMESPACE}
spec: {capacity: {storage: ${2}Mi}, accessModes: [ReadWriteOnce], storageClassName: $NAMESPACE, hostPath: {path: $path/disk}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: $1}
spec: {resources: {requests: {storage: ${2}Mi}}, accessModes: [ReadWriteOnce], storageClassName: $NAMESPACE, volumeName: $NAMESPACE}
YAML
  await says pod/mounter 'phase: Succeeded'
}
