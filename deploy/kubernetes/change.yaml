# What stanch needs to make changes. Without it, set `changes: false` on the cluster.
# Whoever may edit a workload or enter a pod can reach that namespace's Secrets, so bind
# stanch-change only where you want fixes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stanch-change
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [update]
  # A WebSocket opens with GET, and newer servers ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
# Only for `change_nodes: true`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stanch-change-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [update]
